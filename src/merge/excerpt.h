/* A sink that passes on a part of a job: the samples within a span of time, and the events that
 * begin in it. Times count from the start of the first file. */
#pragma once

#include "model/sink.h"

struct excerpt_options {
    int64_t from;
    int64_t to; /* 0 for the end */
};

struct excerpt {
    struct sink sink;
    struct sink *out;
    struct excerpt_options options;
    int64_t from, to; /* on the timeline */
    bool placed;
    ARRAY(struct event) events;
};

/* Returns the sink to use, which is `out` if the options leave nothing out. */
struct sink *excerpt_init(struct excerpt *excerpt, struct excerpt_options options,
                          struct sink *out);
void excerpt_free(struct excerpt *excerpt);
