/* What a recording's blocks hold. Checksums would turn away every mutation, so the input is bare
 * blocks, which are framed here. Each is the word BLOCK, a byte for its kind, and its content. */
#include <string.h>
#include <zstd.h>

#include "base/clock.h"
#include "fuzz.h"
#include "store/frame.h"

static const char separator[] = {'B', 'L', 'O', 'C', 'K'};

static void add_block(struct buffer *file, uint32_t sequence, const uint8_t *bytes, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    uint8_t *at = (uint8_t *)buffer_reserve(file, FRAME_LABEL_SIZE + room);
    size_t packed = ZSTD_compress(at + FRAME_LABEL_SIZE, room, bytes + 1, size - 1, -1);

    frame_put_label(at, &(struct block_label){*bytes % 8, sequence, (uint32_t)packed, 0, TIME_MAX});
    file->size += FRAME_LABEL_SIZE + packed;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct buffer file = {0};
    uint32_t sequence = 0;

    frame_put_header((uint8_t *)buffer_reserve(&file, FRAME_HEADER_SIZE));
    file.size = FRAME_HEADER_SIZE;
    for (const uint8_t *at = bytes, *end = bytes + size; at < end;) {
        const uint8_t *next = memmem(at, (size_t)(end - at), separator, sizeof separator);
        if (next != at) {
            /* The top bit begins another recording, and the next one follows a lost block. */
            sequence = *at & 128 ? 0 : sequence + (*at >> 6);
            add_block(&file, sequence++, at, (size_t)((next ? next : end) - at));
        }
        at = next ? next + sizeof separator : end;
    }
    fuzz_open(file.data, file.size, (unsigned)size);
    buffer_free(&file);
    return 0;
}
