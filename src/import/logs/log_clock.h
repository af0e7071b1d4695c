/* From the timestamps that a log states to times on the timeline. */
#pragma once

#include <stddef.h>

#include "import/logs/log_notes.h"
#include "import/logs/timestamp.h"

/* The evidence in a log's dates of whether 05/03 is in May or in March. It starts zeroed. */
struct date_evidence {
    enum date_order shown; /* by a date that can only be read one way */
    int64_t day_first;     /* votes for day first, less those against, from the dates around each
                              midnight */
    size_t first_doubt;    /* the line of the first date that can be read both ways, or 0 */
    bool needed;           /* some date could be in either order */
    size_t first_local;    /* the line of the first date that has no time zone, or 0 */
    struct timestamp previous;
};

void date_evidence_add(struct date_evidence *evidence, const struct timestamp *timestamp,
                       size_t line);
enum date_order date_evidence_order(const struct date_evidence *evidence);

/* Adds notes on what may be wrong with the dates. `used` is the order in which the first dates were
 * read. */
void date_evidence_note_doubts(const struct date_evidence *evidence, enum date_order used,
                               struct log_notes *notes);

/* The clock of one process that writes to a log. It starts zeroed. */
struct log_clock {
    bool running;
    struct timestamp timestamp; /* the last one parsed */
    bool day_first;             /* the date order that was applied to it */
    int64_t now;                /* its time, before `offset` is added */
    int64_t offset;             /* keeps the timeline continuous where timestamps wrap */
};

/* Returns the timestamp's time on the timeline. A change of `order` since the last call causes no
 * jump in that time. */
int64_t log_clock_read(struct log_clock *clock, const struct timestamp *timestamp,
                       enum date_order order);
