#include "store/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <zstd.h>

#include "base/clock.h"
#include "store/decoder.h"

enum { READ_AHEAD = 4096, WAITING_MAX = 1 << 16 };

struct store_reader {
    const char *name;
    struct store_scope scope;
    struct decoder decoder;
    ZSTD_DCtx *zstd;
    struct buffer payload;

    const struct storage *storage;
    struct buffer cache; /* the bytes from `cache_offset` on */
    uint64_t cache_offset;
    int failure; /* the first errno */

    uint64_t offset; /* from which to look for the next label */
    uint32_t next_sequence;

    /* A lost block may have held definitions, so the blocks after it wait for the next ones. */
    bool defined;
    ARRAY(struct store_block) waiting;

    int64_t lost_blocks;
    uint64_t first_loss_offset;
};

bool store_recognise(const void *head, size_t size)
{
    struct block_label label;
    return frame_has_signature(head, size) || frame_find_label(head, size, &label);
}

struct store_reader *store_reader_new(const char *name, const struct store_scope *scope,
                                      struct sink *sink)
{
    struct store_reader *reader = memory_new(sizeof *reader);

    reader->name = name;
    reader->scope = *scope;
    reader->offset = scope->start;
    reader->decoder.sink = sink;
    reader->decoder.part = scope->part;
    reader->decoder.only_definitions = scope->content == STORE_EVENTS;
    reader->zstd = memory_checked(ZSTD_createDCtx());
    return reader;
}

/* Returns the bytes at `offset`, valid until the next call, or NULL if there are fewer than `size`.
 */
static const uint8_t *fetch(struct store_reader *reader, uint64_t offset, size_t size)
{
    struct buffer *cache = &reader->cache;

    if (offset < reader->cache_offset || offset + size > reader->cache_offset + cache->size) {
        size_t wanted = MAX(size + FRAME_LABEL_SIZE, READ_AHEAD);
        cache->size = 0;
        ssize_t got = storage_read(reader->storage, offset, buffer_reserve(cache, wanted), wanted);
        if (got < 0 && !reader->failure)
            reader->failure = errno;
        reader->cache_offset = offset;
        cache->size = (size_t)MAX(got, 0);
    }
    offset -= reader->cache_offset;
    return offset + size <= cache->size ? (const uint8_t *)cache->data + offset : NULL;
}

static uint64_t block_end(const struct store_block *block)
{
    return block->offset + FRAME_LABEL_SIZE + block->label.size;
}

/* Moves to the next label, if there is one. */
static bool find_block(struct store_reader *reader, struct store_block *block)
{
    for (const uint8_t *bytes; (bytes = fetch(reader, reader->offset, FRAME_LABEL_SIZE));) {
        size_t size = reader->cache_offset + reader->cache.size - reader->offset;
        const uint8_t *found = frame_find_label(bytes, size, &block->label);
        reader->offset += found ? (size_t)(found - bytes) : size - FRAME_LABEL_SIZE + 1;
        if (found) {
            block->offset = reader->offset;
            block->label.first = MIN(MAX(block->label.first, 0), TIME_MAX - 1);
            block->label.last = MIN(MAX(block->label.last, 0), TIME_MAX - 1);
            return true;
        }
    }
    return false;
}

static bool decompress(struct store_reader *reader, const struct store_block *block)
{
    size_t size = block->label.size;
    const uint8_t *frame = fetch(reader, block->offset + FRAME_LABEL_SIZE, size);
    unsigned long long expected = frame ? ZSTD_getFrameContentSize(frame, size) : ULLONG_MAX;

    if (expected > BLOCK_MAX_SIZE)
        return false;
    reader->payload.size = 0;
    char *room = buffer_reserve(&reader->payload, expected);
    if (ZSTD_decompressDCtx(reader->zstd, room, expected, frame, size) != expected)
        return false;
    reader->payload.size = expected;
    return true;
}

/* After a short write, the next block starts inside this one's stated size. What follows the block
 * nearly always rules that out, without reading it. */
static bool has_its_stated_size(struct store_reader *reader, const struct store_block *block)
{
    const uint8_t *next = fetch(reader, block_end(block), FRAME_LABEL_SIZE);
    struct block_label label;

    if (next && frame_find_label(next, FRAME_LABEL_SIZE, &label) &&
        label.sequence == block->label.sequence + 1)
        return true;
    return decompress(reader, block);
}

static void count_lost(struct store_reader *reader, int64_t blocks, uint64_t offset,
                       bool within_events)
{
    reader->defined = false;
    if (reader->scope.content == STORE_EVENTS && !within_events)
        return;
    if (reader->lost_blocks == 0)
        reader->first_loss_offset = offset;
    reader->lost_blocks += blocks;
}

static bool is_wanted(const struct store_reader *reader, const struct store_block *block)
{
    const struct store_scope *scope = &reader->scope;
    uint32_t kind = block->label.kind;

    if (kind == BLOCK_DEFINITIONS)
        return true;
    if (scope->content == STORE_FIRST_JOB ||
        (scope->content == STORE_EVENTS && kind != BLOCK_EVENTS))
        return false;
    return (kind != BLOCK_SAMPLES && kind != BLOCK_EVENTS) || !scope->wants ||
           scope->wants(scope->context, block);
}

static void deliver(struct store_reader *reader, const struct store_block *block)
{
    if (is_wanted(reader, block) &&
        !(decompress(reader, block) &&
          decoder_block(&reader->decoder, block->label.kind, &reader->payload)))
        count_lost(reader, 1, block->offset, block->label.kind == BLOCK_EVENTS);
}

static void deliver_waiting(struct store_reader *reader)
{
    FOR_EACH(block, reader->waiting)
        deliver(reader, block);
    reader->waiting.count = 0;
    reader->defined = true;
}

static void end_part(struct store_reader *reader)
{
    deliver_waiting(reader);
    decoder_ensure_job(&reader->decoder);
}

static void check_sequence(struct store_reader *reader, const struct store_block *block)
{
    uint32_t sequence = block->label.sequence;

    if (sequence == 0 && reader->next_sequence > 0) {
        end_part(reader);
        decoder_begin_part(&reader->decoder);
        reader->defined = false;
        if (reader->scope.begin_part)
            reader->scope.begin_part(reader->scope.context, block->offset);
    }
    if (sequence > reader->next_sequence)
        count_lost(reader, sequence - reader->next_sequence, block->offset, false);
    reader->next_sequence = sequence + 1;
}

static void take_block(struct store_reader *reader, struct store_block *block)
{
    check_sequence(reader, block);
    block->part = reader->decoder.part;
    if (!has_its_stated_size(reader, block)) {
        count_lost(reader, 1, block->offset, false);
        return;
    }
    reader->offset = block_end(block);
    if (block->label.kind == BLOCK_DEFINITIONS)
        reader->defined = true; /* unless it proves to be damaged */
    if (reader->defined)
        deliver(reader, block);
    else
        ARRAY_PUSH(reader->waiting, *block);
    if (reader->waiting.count > 0 && (reader->defined || reader->waiting.count == WAITING_MAX))
        deliver_waiting(reader);
}

static bool check_version(struct store_reader *reader, struct error *error)
{
    const uint8_t *header = reader->offset == 0 ? fetch(reader, 0, FRAME_HEADER_SIZE) : NULL;

    return !header || !frame_has_signature(header, FRAME_HEADER_SIZE) ||
           frame_version(header) <= FRAME_VERSION ||
           FAIL(error, "%s: recording format %" PRIu32 " needs a newer gpuwhy; this one reads %d",
                reader->name, frame_version(header), FRAME_VERSION);
}

static bool read_blocks(struct store_reader *reader, const struct storage *storage, uint64_t until,
                        bool may_grow, struct error *error)
{
    reader->storage = storage;
    if (!check_version(reader, error))
        return false;
    for (struct store_block block; find_block(reader, &block) && block.offset < until;) {
        bool whole = block_end(&block) <= storage->size;
        if (!whole && may_grow)
            break;
        reader->offset += FRAME_LABEL_SIZE;
        if (whole)
            take_block(reader, &block);
        if (reader->decoder.devices > PART_MAX_DEVICES)
            return FAIL(error, "%s: the recording names more than %d devices", reader->name,
                        PART_MAX_DEVICES);
        if (reader->scope.content == STORE_FIRST_JOB && reader->decoder.has_job)
            break;
    }
    if (!may_grow)
        end_part(reader);
    return !reader->failure || FAIL(error, "%s: %s", reader->name, strerror(reader->failure));
}

bool store_reader_advance(struct store_reader *reader, const struct storage *storage,
                          uint64_t until, struct error *error)
{
    return read_blocks(reader, storage, until, true, error);
}

bool store_reader_finish(struct store_reader *reader, const struct storage *storage,
                         struct error *error)
{
    struct sink *sink = reader->decoder.sink;

    if (!read_blocks(reader, storage, reader->scope.end ? reader->scope.end : UINT64_MAX, false,
                     error))
        return false;
    sink_loss(sink, (struct loss){.blocks = reader->lost_blocks});
    if (reader->lost_blocks)
        sink_note(sink, "damaged", "%s is damaged near byte %" PRIu64 "; the rest was read.",
                  reader->name, reader->first_loss_offset);
    return true;
}

uint64_t store_reader_offset(const struct store_reader *reader)
{
    return reader->offset;
}

void store_reader_free(struct store_reader *reader)
{
    decoder_free(&reader->decoder);
    ZSTD_freeDCtx(reader->zstd);
    buffer_free(&reader->cache);
    buffer_free(&reader->payload);
    free(reader->waiting.at);
    free(reader);
}
