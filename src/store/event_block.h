/* The coding of a batch of events, which docs/recording-format.md specifies. Each event is told as
 * its differences from the last on its lane and the last of its name, with like numbers kept
 * together for zstd. A block needs no other, except for the devices. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "model/event.h"
#include "store/number.h"

enum event_stream {
    STREAM_NAMES,
    STREAM_LANE,
    STREAM_NAME,
    STREAM_GAP,
    STREAM_DURATION,
    STREAM_LINK,
    STREAM_CHANGED,
    STREAM_VALUES,
    STREAM_COUNT,
};

/* Working memory for either direction. Zero it. */
struct event_coder {
    struct buffer streams[STREAM_COUNT];
    ARRAY(struct event) last_on_lane;
    ARRAY(struct event) last_of_name;
    struct map lanes_by_hash;
    ARRAY(uint32_t) renumbered;
    ARRAY(char *) names;
    ARRAY(struct event) events;
};

/* Appends the block's content, and sets the span of time that it covers. */
void event_block_encode(struct event_coder *coder, const struct events *events, struct buffer *out,
                        int64_t *first, int64_t *last);

/* False if it is malformed. `out` points into the coder and the payload. */
bool event_block_decode(struct event_coder *coder, struct buffer *payload, struct events *out);

void event_coder_free(struct event_coder *coder);
