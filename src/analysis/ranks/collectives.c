#include "analysis/ranks/collectives.h"

#include "analysis/stats/sums.h"

enum { PAGES_MAX = 1 << 14, RANK_ARRIVALS_MAX = 1 << 22, COMPLETIONS_MAX = 1 << 22 };

static int64_t find_page(struct collectives *collectives, const struct mpi_record *record,
                         uint32_t run)
{
    /* Communicators' numbers are hashes already, so the run is hashed into them. */
    uint32_t communicator = (uint32_t)record->communicator + run * 0x9e3779b9U;
    uint64_t key = map_key((int32_t)communicator,
                           (int32_t)((uint32_t)MAX(record->sequence, 0) / COLLECTIVES_PER_PAGE));
    const int64_t *place = map_find(&collectives->pages_by_key, key);

    if (place || collectives->pages.count == PAGES_MAX)
        return place ? *place : -1;
    ARRAY_PUSH(collectives->pages, memory_new(COLLECTIVES_PER_PAGE * sizeof(struct collective)));
    return *map_get_or_add(&collectives->pages_by_key, key) = (int64_t)collectives->pages.count - 1;
}

static struct rank_arrivals *find_arrivals(struct collectives *collectives, int rank, int64_t page,
                                           unsigned number)
{
    int64_t *place = map_get_or_add(&collectives->latest_arrivals, map_key(rank, (int32_t)page));
    struct rank_arrivals *latest = *place ? &collectives->arrivals.at[*place - 1] : NULL;

    if (latest && latest->first + latest->count == number)
        return latest;
    if (collectives->arrivals.count == RANK_ARRIVALS_MAX)
        return NULL;
    ARRAY_PUSH(collectives->arrivals,
               (struct rank_arrivals){rank, (uint16_t)number, 0, collectives->pages.at[page], 0});
    *place = (int64_t)collectives->arrivals.count;
    return &collectives->arrivals.at[*place - 1];
}

/* Only the last start matters, so that is kept as the collective's one arrival. */
static void add_persistent(struct collectives *collectives, struct collective *collective,
                           const struct mpi_record *record, int rank)
{
    if (record->sends && (collective->count == 0 || record->start > collective->first_seen))
        *collective = (struct collective){record->start, .count = 1, .last_rank = rank};
    else if (!record->sends && collectives->completions.count == COMPLETIONS_MAX)
        collectives->overflowed = true;
    else if (!record->sends)
        ARRAY_PUSH(collectives->completions,
                   (struct completion){record->start, record->end, collective, rank});
}

void collectives_add(struct collectives *collectives, const struct mpi_record *record, int rank,
                     uint32_t run)
{
    unsigned number = (uint32_t)MAX(record->sequence, 0) % COLLECTIVES_PER_PAGE;
    int64_t page = find_page(collectives, record, run);

    if (page >= 0 && record->shares_call) {
        add_persistent(collectives, &collectives->pages.at[page][number], record, rank);
        return;
    }
    struct rank_arrivals *its = page < 0 ? NULL : find_arrivals(collectives, rank, page, number);

    collectives->overflowed |= !its;
    if (!its)
        return;
    struct collective *collective = &its->page[number];
    if (collective->count++ == 0) {
        collective->first_seen = record->start;
        collective->operation = record->operation;
        collective->communicator = record->communicator;
    }
    int64_t arrival = record->start - collective->first_seen;
    if (collective->count == 1 || arrival > collective->latest) {
        collective->latest = arrival;
        collective->last_rank = rank;
    }
    collective->sum += (double)arrival;
    its->sum += (double)arrival;
    its->count++;
}

static int64_t to_time(double sum)
{
    return (int64_t)MIN(MAX(sum, 0), 4e18);
}

/* A call that completes several waits only for the one that started last. */
static void add_completions(const struct collectives *collectives, struct rank_table *ranks)
{
    int64_t waited_until = 0;

    FOR_EACH(call, collectives->completions) {
        if (call == collectives->completions.at || call[-1].rank != call->rank ||
            call[-1].start != call->start)
            waited_until = call->start;
        int64_t until = MIN(call->collective->first_seen, call->end);
        if (call->collective->count == 0 || until <= waited_until)
            continue;
        add_saturating(&rank_table_get(ranks, call->rank)->collective_wait, until - waited_until);
        add_saturating(&rank_table_get(ranks, call->collective->last_rank)->caused_wait,
                       until - waited_until);
        waited_until = until;
    }
}

static int64_t wait_at(const struct collective *collective)
{
    return to_time((double)collective->latest * collective->count - collective->sum);
}

void collectives_list_waits(const struct collectives *collectives, struct ranks *ranks)
{
    FOR_EACH(page, collectives->pages) {
        struct collective_waits by_operation[COMMUNICATIONS] = {0};
        for (const struct collective *each = *page; each < *page + COLLECTIVES_PER_PAGE; each++) {
            if (each->count < 2)
                continue;
            struct collective_waits *waits = &by_operation[each->operation];
            *waits = (struct collective_waits){each->operation, each->communicator, waits->time};
            add_saturating(&waits->time, wait_at(each));
        }
        for (size_t i = 0; i < COMMUNICATIONS; i++) {
            if (by_operation[i].operation != COMMUNICATION_NONE)
                ARRAY_PUSH(ranks->collective_waits, by_operation[i]);
        }
    }
}

void collectives_add_waits(const struct collectives *collectives, struct rank_table *ranks)
{
    add_completions(collectives, ranks);
    FOR_EACH(its, collectives->arrivals) {
        double wait = -its->sum;
        for (unsigned i = 0; i < its->count; i++)
            wait += (double)its->page[its->first + i].latest;
        add_saturating(&rank_table_get(ranks, its->rank)->collective_wait, to_time(wait));
    }
    FOR_EACH(page, collectives->pages) {
        for (const struct collective *collective = *page; collective < *page + COLLECTIVES_PER_PAGE;
             collective++) {
            if (collective->count > 1)
                add_saturating(&rank_table_get(ranks, collective->last_rank)->caused_wait,
                               wait_at(collective));
        }
    }
}

void collectives_end_ranks(struct collectives *collectives)
{
    map_clear(&collectives->latest_arrivals);
}

void collectives_free(struct collectives *collectives)
{
    FOR_EACH(page, collectives->pages)
        free(*page);
    free((void *)collectives->pages.at);
    free(collectives->arrivals.at);
    free(collectives->completions.at);
    map_free(&collectives->pages_by_key);
    map_free(&collectives->latest_arrivals);
}
