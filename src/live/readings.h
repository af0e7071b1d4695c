/* The readings and histories that a page has subscribed to, as JSON. docs/live.md gives the form.
 */
#pragma once

#include "live/window.h"

struct subscription {
    struct metric_set metrics;                   /* whose latest value is wanted */
    struct metric_set histories;                 /* whose history is wanted too */
    char host[sizeof((struct device *)0)->host]; /* empty for all */
    bool cores;
    enum window_span span;
    /* What the page already has: slots `step` long, of this generation of the window, up to the
     * time `since`. */
    int generation;
    int64_t step, since;
};

/* Whether the page has a history to add to, and so needs no whole one. */
bool readings_continue(const struct window *window, const struct subscription *subscription);

/* Appends what the page lacks, and notes that it now has it. */
void readings_add(const struct window *window, struct subscription *subscription,
                  struct buffer *out);
