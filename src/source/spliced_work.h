/* Which GPU operations a splice keeps, and so which launches it must keep with them.
 *
 * A gap is judged by the work that ends it, and that work by its launch. Either may lie outside the
 * spans. So the next operation after each span, and each kept operation's launch, are kept all the
 * same, with no length (event_is_outside()). */
#pragma once

#include "base/map.h"
#include "model/event.h"

struct nearest {
    int64_t start;
    uint64_t key; /* of its correlation, in the sets */
    int64_t bit;
};

/* Zero it. */
struct spliced_work {
    struct map correlations, kept_correlations; /* sets of 64 to an entry, by process */
    struct map neighbours; /* by GPU and place: the number in `nearest`, plus one */
    ARRAY(struct nearest) nearest;
};

/* `place` is -1 if the operation is at least partly in a span, and otherwise the number of spans
 * before it. */
void spliced_work_add(struct spliced_work *work, const struct event *operation, int64_t place);
void spliced_work_finish(struct spliced_work *work);

/* Whether an operation outside the spans is the first after one, or its stream's last before them
 * all. */
bool spliced_work_is_neighbour(const struct spliced_work *work, const struct event *operation,
                               int64_t place);

enum launched { LAUNCHED_NOTHING, LAUNCHED_DROPPED_WORK, LAUNCHED_KEPT_WORK };

enum launched spliced_work_of_call(const struct spliced_work *work, const struct event *call);

void spliced_work_free(struct spliced_work *work);
