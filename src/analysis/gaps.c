#include "analysis/gaps.h"

static int64_t length(struct interval span)
{
    return span.end - span.start;
}

/* One that ended longer ago than it lasted cannot fill half of any gap that is yet to end. */
static void drop_stale(struct doings *doings, int64_t now)
{
    size_t kept = 0;

    for (const struct doing *doing = doings->at; doing < doings->at + doings->count; doing++) {
        if (now - doing->span.end <= length(doing->span))
            doings->at[kept++] = *doing;
    }
    doings->count = kept;
}

void doings_add(struct doings *doings, struct doing doing)
{
    drop_stale(doings, doing.span.start);

    struct doing *place = &doings->at[MIN(doings->count, DOINGS_MAX - 1)];

    for (size_t i = 0; doings->count == DOINGS_MAX && i < DOINGS_MAX; i++)
        place = doings->at[i].span.end < place->span.end ? &doings->at[i] : place;
    doings->count = MIN(doings->count + 1, DOINGS_MAX);
    *place = doing;
}

void doings_close(struct doings *doings, struct doing doing)
{
    for (struct doing *open = doings->at; open < doings->at + doings->count; open++) {
        if (open->row == doing.row && open->span.start == doing.span.start)
            open->span.end = doing.span.end;
    }
}

void gaps_add(struct gaps *gaps, struct interval gap, struct doings *doings, int pid)
{
    const struct doing *briefest = NULL;

    if (length(gap) < GAP_LONG) {
        gaps->short_count++;
        tally_grow(&gaps->short_time, length(gap));
        return;
    }
    gaps->long_count++;
    tally_grow(&gaps->long_time, length(gap));
    gaps->longest = length(gap) > length(gaps->longest) ? gap : gaps->longest;
    for (const struct doing *doing = doings->at; doing < doings->at + doings->count; doing++) {
        int64_t overlap = MIN(doing->span.end, gap.end) - MAX(doing->span.start, gap.start);
        if (doing->pid == pid && overlap >= length(gap) / 2 &&
            (!briefest || length(doing->span) <= length(briefest->span)))
            briefest = doing;
    }
    if (briefest)
        tally_grow(&briefest->row->gap_time, length(gap));
}
