/* Works through numbered items on several threads, and combines their results in the items' order,
 * so that the outcome does not depend on the number of threads. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { PARALLEL_THREADS_MAX = 16 };

struct parallel_job {
    size_t items;
    size_t threads; /* including the caller's; fewer are used if no more can be started */
    void *context;
    /* Runs for several items at once. */
    bool (*work)(void *context, size_t item, struct error *error);
    /* Runs for one item at a time, in order, on the thread that has just done the item's work. That
     * thread takes no new item meanwhile, so at most `threads` results wait. May be NULL. */
    bool (*combine)(void *context, size_t item, struct error *error);
};

/* After a failure no more items are begun or combined. The error is the earliest failed item's. */
bool parallel_run(const struct parallel_job *job, struct error *error);

/* The cores that this process may use, up to PARALLEL_THREADS_MAX. */
size_t parallel_default_threads(void);
