#include "import/log_clock.h"

#include "base/clock.h"
#include "base/memory.h"
#include "import/zone.h"

/* How far a row may lag behind the one before it, and still belong to the same day or hour. */
#define LAG_MAX MINUTE

void date_evidence_add(struct date_evidence *evidence, const struct stamp *stamp, size_t line)
{
    if (stamp->wrap)
        return;
    int64_t by_month = llabs(stamp->time - evidence->previous.time);
    int64_t by_day = llabs(stamp->day_first - evidence->previous.day_first);

    evidence->needed |= stamp->either_order;
    if (!evidence->shown)
        evidence->shown = stamp->order;
    if (!evidence->first_doubt && stamp->time != stamp->day_first)
        evidence->first_doubt = line;
    /* The two orders differ by at least 27 days, if at all. */
    if (MIN(by_month, by_day) < 7 * DAY)
        evidence->day_first += (by_day < by_month) - (by_month < by_day);
    evidence->previous = *stamp;
}

enum date_order date_evidence_order(const struct date_evidence *evidence)
{
    if (evidence->shown || evidence->day_first == 0)
        return evidence->shown;
    return evidence->day_first > 0 ? DATE_DAY_FIRST : DATE_MONTH_FIRST;
}

/* In the hour that is repeated, a time is the earlier one unless that has passed. */
static int64_t unix_time(const struct stamp *stamp, bool day_first, int64_t now)
{
    int64_t earlier = day_first ? stamp->day_first : stamp->time, later = earlier;

    if (stamp->local)
        zone_find_times(earlier, &earlier, &later);
    return earlier < now - LAG_MAX && later >= now - LAG_MAX ? later : earlier;
}

int64_t log_clock_read(struct log_clock *clock, const struct stamp *stamp, enum date_order order)
{
    bool day_first = order == DATE_DAY_FIRST;

    if (clock->running && day_first != clock->day_first) {
        int64_t now = unix_time(&clock->stamp, day_first, 0);
        clock->offset += clock->now - now;
        clock->now = now;
    }
    int64_t time = unix_time(stamp, day_first, clock->now);
    if (clock->running && stamp->wrap != clock->stamp.wrap)
        clock->offset += clock->now - time;
    else if (clock->running && time < clock->now - stamp->wrap / 2)
        clock->offset += stamp->wrap;
    else if (clock->running && time > clock->now + stamp->wrap - LAG_MAX)
        clock->offset -= stamp->wrap;

    clock->offset = MIN(MAX(clock->offset, -TIME_MAX / 4), TIME_MAX / 4);
    clock->running = true;
    clock->stamp = *stamp;
    clock->day_first = day_first;
    clock->now = time;
    return MIN(MAX(time + clock->offset, 0), TIME_MAX - 1);
}
