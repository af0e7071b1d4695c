/* The numbers that a page has asked for, as JSON. docs/live.md gives the form. */
#pragma once

#include "live/window.h"

struct subscription {
    struct metric_set metrics, histories; /* those with a present value, and with their past too */
    char host[sizeof((struct device *)0)->host]; /* empty for all */
    bool cores;
    enum window_span span;
    /* What the page already has: this grid, and the slots before this time. */
    int generation;
    int64_t step, since;
};

/* Appends what the page lacks, and notes that it now has it. */
void readings_add(const struct window *window, struct subscription *subscription,
                  struct buffer *out);
