#include "store/reader.h"

#include <inttypes.h>
#include <zstd.h>

#include "store/decoder.h"
#include "store/frame.h"

enum { WAITING_MAX_SIZE = 64 << 20 };

struct store_reader {
    const char *name;
    struct decoder decoder;
    ZSTD_DCtx *zstd;
    struct buffer unread;
    struct buffer payload;
    uint64_t offset; /* of unread.data in the file */
    bool past_header;
    uint32_t next_sequence;

    /* A lost block may have held definitions. The blocks after it wait here for the next ones. */
    bool defined;
    struct buffer waiting;

    int64_t lost_blocks;
    uint64_t first_loss_offset;
};

bool store_recognise(const void *head, size_t size)
{
    struct block_label label;
    return frame_has_signature(head, size) || frame_find_label(head, size, &label);
}

struct store_reader *store_reader_new(const char *name, struct sink *sink)
{
    struct store_reader *reader = memory_new(sizeof *reader);
    reader->name = name;
    reader->decoder.sink = sink;
    reader->zstd = memory_checked(ZSTD_createDCtx());
    return reader;
}

static void count_lost(struct store_reader *reader, int64_t blocks, uint64_t offset)
{
    if (reader->lost_blocks == 0)
        reader->first_loss_offset = offset;
    reader->lost_blocks += blocks;
    reader->defined = false;
}

static bool decompress(struct store_reader *reader, const uint8_t *block, size_t size)
{
    const uint8_t *frame = block + FRAME_LABEL_SIZE;
    unsigned long long expected = ZSTD_getFrameContentSize(frame, size);

    if (expected > BLOCK_MAX_SIZE)
        return false;
    reader->payload.size = 0;
    char *room = buffer_reserve(&reader->payload, expected);
    if (ZSTD_decompressDCtx(reader->zstd, room, expected, frame, size) != expected)
        return false;
    reader->payload.size = expected;
    return true;
}

static void deliver_waiting(struct store_reader *reader)
{
    struct block_label label;

    for (size_t at = 0; at < reader->waiting.size; at += FRAME_LABEL_SIZE + label.size) {
        const uint8_t *block = (const uint8_t *)reader->waiting.data + at;
        frame_find_label(block, FRAME_LABEL_SIZE, &label);
        if (!decompress(reader, block, label.size) ||
            !decoder_block(&reader->decoder, label.kind, &reader->payload))
            count_lost(reader, 1, reader->offset);
    }
    reader->waiting.size = 0;
    reader->defined = true;
}

/* Returns false if the block's contents are damaged. */
static bool take_block(struct store_reader *reader, const uint8_t *block,
                       const struct block_label *label, uint64_t offset)
{
    if (label->sequence == 0 && reader->next_sequence > 0) {
        deliver_waiting(reader);
        decoder_begin_part(&reader->decoder);
    }
    if (label->sequence > reader->next_sequence)
        count_lost(reader, label->sequence - reader->next_sequence, offset);
    reader->next_sequence = label->sequence + 1;

    if (!decoder_wants(&reader->decoder, label->kind))
        return true;
    if (!decompress(reader, block, label->size)) {
        count_lost(reader, 1, offset);
        return false;
    }
    if (!reader->defined && label->kind != BLOCK_DEFINITIONS)
        buffer_add(&reader->waiting, block, FRAME_LABEL_SIZE + label->size);
    else if (!decoder_block(&reader->decoder, label->kind, &reader->payload))
        count_lost(reader, 1, offset);
    if (label->kind == BLOCK_DEFINITIONS || reader->waiting.size > WAITING_MAX_SIZE)
        deliver_waiting(reader);
    return true;
}

/* Takes each whole block in `unread`, and keeps the rest for when more bytes come. */
static void take_blocks(struct store_reader *reader, bool at_end)
{
    const uint8_t *start = (const uint8_t *)buffer_text(&reader->unread);
    const uint8_t *end = start + reader->unread.size;
    const uint8_t *at = start;

    for (struct block_label label;;) {
        const uint8_t *block = frame_find_label(at, (size_t)(end - at), &label);
        if (!block) {
            at = end - MIN(end - at, FRAME_LABEL_SIZE);
            break;
        }
        bool whole = label.size <= (size_t)(end - block) - FRAME_LABEL_SIZE;
        if (!whole && !at_end) {
            at = block;
            break;
        }
        /* After a short write the next block starts inside this one's stated size. */
        at = block + FRAME_LABEL_SIZE;
        if (whole && take_block(reader, block, &label, reader->offset + (uint64_t)(block - start)))
            at += label.size;
    }
    reader->offset += (uint64_t)(at - start);
    buffer_drop_front(&reader->unread, (size_t)(at - start));
}

bool store_reader_feed(struct store_reader *reader, const void *bytes, size_t size,
                       struct error *error)
{
    buffer_add(&reader->unread, bytes, size);
    if (!reader->past_header) {
        const uint8_t *header = (const uint8_t *)reader->unread.data;
        if (reader->unread.size < FRAME_HEADER_SIZE)
            return true;
        reader->past_header = true;
        if (frame_has_signature(header, FRAME_HEADER_SIZE) &&
            frame_version(header) > FRAME_VERSION) {
            reader->unread.size = 0;
            return FAIL(error,
                        "%s: recording format %" PRIu32 " needs a newer gpuwhy; this one reads %d",
                        reader->name, frame_version(header), FRAME_VERSION);
        }
    }
    take_blocks(reader, false);
    return reader->decoder.devices <= PART_MAX_DEVICES ||
           FAIL(error, "%s: the recording names more than %d devices", reader->name,
                PART_MAX_DEVICES);
}

void store_reader_close(struct store_reader *reader)
{
    struct sink *sink = reader->decoder.sink;

    take_blocks(reader, true);
    deliver_waiting(reader);
    decoder_ensure_job(&reader->decoder);
    sink_loss(sink, (struct loss){.blocks = reader->lost_blocks});
    if (reader->lost_blocks)
        sink_note(sink, "damaged", "%s is damaged near byte %" PRIu64 "; the rest was read.",
                  reader->name, reader->first_loss_offset);

    decoder_free(&reader->decoder);
    ZSTD_freeDCtx(reader->zstd);
    buffer_free(&reader->unread);
    buffer_free(&reader->payload);
    buffer_free(&reader->waiting);
    free(reader);
}
