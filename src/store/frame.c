#include "store/frame.h"

#include <string.h>

#include "base/memory.h"

/* Both are zstd skippable frames: a magic number from 0x184D2A50 up, then the size of the rest. */
static const uint8_t signature[FRAME_SIGNATURE_SIZE] = {
    0x57, 0x2a, 0x4d, 0x18, 12, 0, 0, 0, 'G', 'P', 'U', 'W', 'H', 'Y', '\r', '\n'};
static const uint8_t label_start[] = {0x58, 0x2a, 0x4d, 0x18, FRAME_LABEL_SIZE - 8, 0, 0, 0};

enum { AT_KIND = 8, AT_SEQUENCE = 12, AT_SIZE = 16, AT_FIRST = 20, AT_LAST = 28, AT_CHECK = 36 };

static void put_little(uint8_t *at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

static uint64_t get_little(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)at[i] << 8 * i;
    return value;
}

static uint32_t fnv1a(const uint8_t *bytes, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 16777619U;
    return hash;
}

void frame_put_header(uint8_t out[FRAME_HEADER_SIZE])
{
    memcpy(out, signature, sizeof signature);
    put_little(out + sizeof signature, FRAME_VERSION, 4);
}

bool frame_has_signature(const uint8_t *bytes, size_t size)
{
    return size > 0 && memcmp(bytes, signature, MIN(size, sizeof signature)) == 0;
}

uint32_t frame_version(const uint8_t header[FRAME_HEADER_SIZE])
{
    return (uint32_t)get_little(header + sizeof signature, 4);
}

void frame_put_label(uint8_t out[FRAME_LABEL_SIZE], const struct block_label *label)
{
    memcpy(out, label_start, sizeof label_start);
    put_little(out + AT_KIND, label->kind, 4);
    put_little(out + AT_SEQUENCE, label->sequence, 4);
    put_little(out + AT_SIZE, label->size, 4);
    put_little(out + AT_FIRST, (uint64_t)label->first, 8);
    put_little(out + AT_LAST, (uint64_t)label->last, 8);
    put_little(out + AT_CHECK, fnv1a(out, AT_CHECK), 4);
}

const uint8_t *frame_find_label(const uint8_t *bytes, size_t size, struct block_label *label)
{
    const uint8_t *end = bytes + size;

    for (const uint8_t *at = bytes;; at++) {
        at = memmem(at, (size_t)(end - at), label_start, sizeof label_start);
        if (!at || end - at < FRAME_LABEL_SIZE)
            return NULL;
        *label = (struct block_label){
            .kind = (uint32_t)get_little(at + AT_KIND, 4),
            .sequence = (uint32_t)get_little(at + AT_SEQUENCE, 4),
            .size = (uint32_t)get_little(at + AT_SIZE, 4),
            .first = (int64_t)get_little(at + AT_FIRST, 8),
            .last = (int64_t)get_little(at + AT_LAST, 8),
        };
        if (get_little(at + AT_CHECK, 4) == fnv1a(at, AT_CHECK) && label->size <= BLOCK_MAX_SIZE)
            return at;
    }
}
