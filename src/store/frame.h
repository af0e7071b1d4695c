/* The framing of a recording, which docs/recording-format.md specifies. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FRAME_VERSION = 1,
    FRAME_SIGNATURE_SIZE = 16,
    FRAME_HEADER_SIZE = FRAME_SIGNATURE_SIZE + 4,
    FRAME_LABEL_SIZE = 40,
    BLOCK_MAX_SIZE = 64 << 20, /* compressed or not */
    TABLE_MAX_ROWS = 1 << 16,
    BLOCK_MAX_ROWS = 1 << 23, /* needed since a constant table of any length takes a few bytes */
    PART_MAX_DEVICES = 1 << 14,
};

enum block_kind {
    BLOCK_DEFINITIONS = 1, /* all metric names, the job and all devices so far */
    BLOCK_FACTS = 2,
    BLOCK_SAMPLES = 3,
    BLOCK_EVENTS = 4,
};

/* What stands before each block, so that it can be found, counted and skipped. */
struct block_label {
    uint32_t kind;
    uint32_t sequence;
    uint32_t size; /* of the zstd frame that follows */
    int64_t first; /* the span of time that it covers */
    int64_t last;
};

void frame_put_header(uint8_t out[FRAME_HEADER_SIZE]);

/* Whether these bytes are the header's signature, or as much of it as `size` holds. */
bool frame_has_signature(const uint8_t *bytes, size_t size);
uint32_t frame_version(const uint8_t header[FRAME_HEADER_SIZE]);

void frame_put_label(uint8_t out[FRAME_LABEL_SIZE], const struct block_label *label);

/* Finds the first whole and undamaged label, or returns NULL. */
const uint8_t *frame_find_label(const uint8_t *bytes, size_t size, struct block_label *label);
