/* The coding of events' arguments and call stacks, which docs/recording-format.md specifies. They
 * follow a block's other streams, and only if some event has any. A reader that does not know of
 * them stops before them. */
#pragma once

#include "model/arguments.h"
#include "model/event.h"
#include "model/stacks.h"
#include "store/number.h"

enum extras_stream {
    EXTRAS_TEXTS,
    EXTRAS_LISTS,
    EXTRAS_FRAMES,
    EXTRAS_EVENT_LIST,
    EXTRAS_EVENT_STACK,
    EXTRAS_STREAMS,
};

/* Working memory for either direction. Zero it. */
struct extras_coder {
    struct argument_table arguments; /* the block's own */
    struct stack_table stacks;
    ARRAY(uint32_t) list_numbers, stack_numbers; /* from the input's numbers to those tables' */
    struct names texts;                          /* written so far */
    ARRAY(const char *) read_texts;
    struct buffer streams[EXTRAS_STREAMS];
};

/* Appends the streams. Lists and stacks that no event refers to are left out. */
void event_extras_encode(struct extras_coder *coder, const struct events *events,
                         struct buffer *out);

/* Reads what is left of a block, which may be nothing, and points the events into the coder's
 * tables. False if the streams are malformed. */
bool event_extras_decode(struct extras_coder *coder, struct cursor *rest, struct event *events,
                         size_t count);

void extras_coder_free(struct extras_coder *coder);
