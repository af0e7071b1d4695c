/* The coding of a batch of events, which docs/recording-format.md specifies. A series is the events
 * of one kind on one track. Each event is coded as its differences from the previous event of its
 * series and the previous event with its name, in streams of similar numbers that zstd compresses
 * well. A block depends on no other, except for the devices' definitions. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "model/event.h"
#include "store/event_extras.h"
#include "store/number.h"

enum event_stream {
    STREAM_NAMES, /* "texts" in docs/recording-format.md */
    STREAM_SERIES,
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
    ARRAY(struct event) last_of_series;
    ARRAY(struct event) last_of_name;
    struct map series_by_hash;
    ARRAY(uint32_t) renumbered;
    ARRAY(char *) names;
    ARRAY(struct event) events;
    struct extras_coder extras;
};

/* Appends the block's content, and sets the span of time that it covers. */
void event_block_encode(struct event_coder *coder, const struct events *events, struct buffer *out,
                        int64_t *first, int64_t *last);

/* False if the block is malformed. `out` points into the coder and the payload. */
bool event_block_decode(struct event_coder *coder, struct buffer *payload, struct events *out);

void event_coder_free(struct event_coder *coder);
