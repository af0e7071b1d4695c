#include "import/logs/log_clock.h"

#include "base/clock.h"
#include "base/memory.h"
#include "import/logs/zone.h"

/* How far a row may lag behind the one before it, and still belong to the same day or hour. */
#define LAG_MAX MINUTE

void date_evidence_add(struct date_evidence *evidence, const struct timestamp *timestamp,
                       size_t line)
{
    if (timestamp->wrap)
        return;
    int64_t by_month = llabs(timestamp->time - evidence->previous.time);
    int64_t by_day = llabs(timestamp->day_first - evidence->previous.day_first);

    evidence->needed |= timestamp->either_order;
    if (!evidence->shown)
        evidence->shown = timestamp->order;
    if (!evidence->first_doubt && timestamp->time != timestamp->day_first)
        evidence->first_doubt = line;
    if (!evidence->first_local && timestamp->local)
        evidence->first_local = line;
    /* The two orders differ by at least 27 days, if at all. */
    if (MIN(by_month, by_day) < 7 * DAY)
        evidence->day_first += (by_day < by_month) - (by_month < by_day);
    evidence->previous = *timestamp;
}

enum date_order date_evidence_order(const struct date_evidence *evidence)
{
    if (evidence->shown || evidence->day_first == 0)
        return evidence->shown;
    return evidence->day_first > 0 ? DATE_DAY_FIRST : DATE_MONTH_FIRST;
}

void date_evidence_note_doubts(const struct date_evidence *evidence, enum date_order used,
                               struct log_notes *notes)
{
    enum date_order order = date_evidence_order(evidence);

    if (evidence->first_local && zone_unknown())
        log_notes_add(notes, evidence->first_local, "unknown-time-zone",
                      "TZ=%.80s is not a time zone that this machine knows, so local times were "
                      "read as UTC. Use a name such as TZ=America/New_York.",
                      zone_unknown());
    if (evidence->first_doubt && !order)
        log_notes_add(notes, evidence->first_doubt, "ambiguous-date",
                      "this date is ambiguous: its day or its month may come first. It was read "
                      "month first. Write the year first, as nvidia-smi does, to be sure.");
    else if (evidence->first_doubt && (order == DATE_DAY_FIRST) != (used == DATE_DAY_FIRST))
        log_notes_add(notes, evidence->first_doubt, "ambiguous-date",
                      "only later rows showed that this date has its %s first, so the report's "
                      "dates are wrong and its durations right. Read the log from a file, not a "
                      "pipe.",
                      order == DATE_DAY_FIRST ? "day" : "month");
}

/* In the hour that is repeated, a time is the earlier one unless that has passed. */
static int64_t unix_time(const struct timestamp *timestamp, bool day_first, int64_t now)
{
    int64_t earlier = day_first ? timestamp->day_first : timestamp->time, later = earlier;

    if (timestamp->local)
        zone_find_times(earlier, &earlier, &later);
    return earlier < now - LAG_MAX && later >= now - LAG_MAX ? later : earlier;
}

int64_t log_clock_read(struct log_clock *clock, const struct timestamp *timestamp,
                       enum date_order order)
{
    bool day_first = order == DATE_DAY_FIRST;

    if (clock->running && day_first != clock->day_first) {
        int64_t now = unix_time(&clock->timestamp, day_first, 0);
        clock->offset += clock->now - now;
        clock->now = now;
    }
    int64_t time = unix_time(timestamp, day_first, clock->now);
    if (clock->running && timestamp->wrap != clock->timestamp.wrap)
        clock->offset += clock->now - time;
    else if (clock->running && time < clock->now - timestamp->wrap / 2)
        clock->offset += timestamp->wrap;
    else if (clock->running && time > clock->now + timestamp->wrap - LAG_MAX)
        clock->offset -= timestamp->wrap;

    clock->offset = MIN(MAX(clock->offset, -TIME_MAX / 4), TIME_MAX / 4);
    clock->running = true;
    clock->timestamp = *timestamp;
    clock->day_first = day_first;
    clock->now = time;
    return MIN(MAX(time + clock->offset, 0), TIME_MAX - 1);
}
