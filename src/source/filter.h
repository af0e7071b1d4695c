/* What the sinks that stand between a file and its consumer have in common. */
#pragma once

#include "model/sink.h"

/* An implementation embeds this as its first member. */
struct filter {
    struct sink sink;
    struct sink *out;
    ARRAY(struct event) kept; /* of the batch that is being filtered */
};

/* Whatever `callbacks` leaves out is passed to `out` unchanged. */
struct filter filter_new(struct sink callbacks, struct sink *out);

/* Passes on the events in `kept`, with the tables of `batch`, and empties `kept`. */
void filter_pass_kept(struct filter *filter, const struct events *batch);

void filter_free(struct filter *filter);
