/* LEB128 varints, from which columns and events are built. Arithmetic on them is unsigned, so that
 * it wraps and any int64_t is decoded exactly. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum { NUMBER_MAX_BYTES = 10 };

/* Reading past the end, or anything malformed, sets `failed` and gives zeros. */
struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline uint8_t *number_put(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static inline void number_add(struct buffer *out, uint64_t number)
{
    if (out->capacity - out->size <= NUMBER_MAX_BYTES)
        buffer_reserve(out, NUMBER_MAX_BYTES);
    uint8_t *data = (uint8_t *)out->data;
    out->size = (size_t)(number_put(data + out->size, number) - data);
}

static inline uint64_t number_get(struct cursor *in)
{
    uint64_t number = 0;

    if (in->at < in->end && *in->at < 0x80)
        return *in->at++;
    if (in->end - in->at >= 2 && in->at[1] < 0x80) {
        in->at += 2;
        return (in->at[-2] & 0x7fU) | (uint64_t)in->at[-1] << 7;
    }
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    in->failed = true;
    return 0;
}

/* Appends the stream's size and then its bytes, and empties the stream. */
static inline void stream_add(struct buffer *out, struct buffer *stream)
{
    number_add(out, stream->size);
    buffer_add(out, buffer_text(stream), stream->size);
    stream->size = 0;
}

/* Takes the next `count` streams from `all`. False if they are not all there. */
static inline bool streams_split(struct cursor *all, struct cursor *streams, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t size = number_get(all);
        if (all->failed || size > (uint64_t)(all->end - all->at))
            return false;
        streams[i] = (struct cursor){all->at, all->at + size, false};
        all->at += size;
    }
    return true;
}

static inline uint64_t number_zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static inline uint64_t number_unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}
