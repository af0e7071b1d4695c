#include "analysis/meetings.h"

#include "analysis/tally.h"

enum { PAGES_MAX = 1 << 14, ATTENDANCES_MAX = 1 << 22 };

static int64_t find_page(struct meetings *meetings, const struct event *event)
{
    /* Communicators' numbers are hashes already, so the run is hashed into them. */
    uint32_t communicator = (uint32_t)event->mpi.communicator + meetings->run * 0x9e3779b9U;
    uint64_t key = map_key((int32_t)communicator, (int32_t)(event_link(event) / MEETINGS_PER_PAGE));
    const int64_t *place = map_find(&meetings->page_places, key);

    if (place || meetings->pages.count == PAGES_MAX)
        return place ? *place : -1;
    ARRAY_PUSH(meetings->pages, memory_new(MEETINGS_PER_PAGE * sizeof(struct meeting)));
    return *map_reach(&meetings->page_places, key) = (int64_t)meetings->pages.count - 1;
}

static struct attendance *find_attendance(struct meetings *meetings, int rank, int64_t page,
                                          unsigned number)
{
    int64_t *place = map_reach(&meetings->open, map_key(rank, (int32_t)page));
    struct attendance *latest = *place ? &meetings->attendances.at[*place - 1] : NULL;

    if (latest && latest->first + latest->count == number)
        return latest;
    if (meetings->attendances.count == ATTENDANCES_MAX)
        return NULL;
    ARRAY_PUSH(meetings->attendances,
               (struct attendance){rank, (uint16_t)number, 0, meetings->pages.at[page], 0});
    *place = (int64_t)meetings->attendances.count;
    return &meetings->attendances.at[*place - 1];
}

void meetings_add(struct meetings *meetings, const struct event *event, int rank)
{
    unsigned number = event_link(event) % MEETINGS_PER_PAGE;
    int64_t page = find_page(meetings, event);
    struct attendance *attendance = page < 0 ? NULL : find_attendance(meetings, rank, page, number);

    meetings->overflowed |= !attendance;
    if (!attendance)
        return;
    struct meeting *meeting = &attendance->page[number];
    if (meeting->count++ == 0)
        meeting->first_seen = event->start;
    int64_t arrival = event->start - meeting->first_seen;
    if (meeting->count == 1 || arrival > meeting->latest) {
        meeting->latest = arrival;
        meeting->last_rank = rank;
    }
    meeting->sum += (double)arrival;
    attendance->sum += (double)arrival;
    attendance->count++;
}

static int64_t to_time(double sum)
{
    return (int64_t)MIN(MAX(sum, 0), 4e18);
}

void meetings_settle(const struct meetings *meetings, struct ranks *ranks)
{
    FOR_EACH(attendance, meetings->attendances) {
        double wait = -attendance->sum;
        for (unsigned i = 0; i < attendance->count; i++)
            wait += (double)attendance->page[attendance->first + i].latest;
        tally_grow(&ranks_reach(ranks, attendance->rank)->collective_wait, to_time(wait));
    }
    FOR_EACH(page, meetings->pages) {
        for (const struct meeting *meeting = *page; meeting < *page + MEETINGS_PER_PAGE;
             meeting++) {
            if (meeting->count > 1)
                tally_grow(&ranks_reach(ranks, meeting->last_rank)->caused_wait,
                           to_time((double)meeting->latest * meeting->count - meeting->sum));
        }
    }
}

void meetings_end_file(struct meetings *meetings)
{
    map_clear(&meetings->open);
}

void meetings_free(struct meetings *meetings)
{
    FOR_EACH(page, meetings->pages)
        free(*page);
    free((void *)meetings->pages.at);
    free(meetings->attendances.at);
    map_free(&meetings->page_places);
    map_free(&meetings->open);
}
