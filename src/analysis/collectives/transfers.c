#include "analysis/collectives/transfers.h"

#define SLOW_RATIO 2.5
#define SLOW_SHARE 0.2 /* of a group's calls */

enum { FEWEST_SLOW = 4, FEWEST_FOR_REFERENCE = 4 };

void transfers_add(struct transfers *transfers, const struct paired_collective *collective)
{
    const struct collective_call *call = &collective->last->call;

    if (call->bytes >= LARGE_TRANSFER && collective->count == (size_t)call->ranks)
        ARRAY_PUSH(transfers->list, *collective);
}

static int compare_numbers(const int64_t *x, const int64_t *y, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    }
    return 0;
}

/* The first of a transfer's keys say which are alike, and one more which group it is of. */
enum { ALIKE_KEYS = 4, GROUP_KEYS, KEYS = GROUP_KEYS + 2 };

struct keys {
    int64_t at[KEYS];
};

static struct keys keys_of(const struct paired_collective *collective)
{
    const struct arrival *last = collective->last;

    return (struct keys){{last->is_mpi, last->call.operation, last->call.ranks, last->call.bytes,
                          (int64_t)map_mix(last->call.group, (uint64_t)last->run),
                          arrival_time(last), last->span.start}};
}

static int compare_transfers(const void *a, const void *b)
{
    return compare_numbers(keys_of(a).at, keys_of(b).at, KEYS);
}

static const struct paired_collective *end_of(const struct paired_collective *from,
                                              const struct paired_collective *end, size_t keys)
{
    const struct paired_collective *next = from;

    while (next < end && compare_numbers(keys_of(from).at, keys_of(next).at, keys) == 0)
        next++;
    return next;
}

/* The lower quartile of the group for which that is least; or NULL. */
static const struct paired_collective *find_reference(const struct paired_collective *from,
                                                      const struct paired_collective *end)
{
    const struct paired_collective *best = NULL;

    for (const struct paired_collective *next; from < end; from = next) {
        next = end_of(from, end, GROUP_KEYS);
        const struct paired_collective *quartile = from + (next - from) / 4;
        if (next - from >= FEWEST_FOR_REFERENCE &&
            (!best || arrival_time(quartile->last) < arrival_time(best->last)))
            best = quartile;
    }
    return best;
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void list_ranks(struct slow_collective *slow, const struct paired_collective *collective)
{
    size_t kept = 0;

    for (size_t i = 0; i < collective->count; i++)
        ARRAY_PUSH(slow->ranks, collective->arrivals[i].rank);
    if (slow->ranks.at)
        qsort(slow->ranks.at, slow->ranks.count, sizeof(int), compare_ranks);
    FOR_EACH(rank, slow->ranks) {
        if (kept == 0 || *rank != slow->ranks.at[kept - 1])
            slow->ranks.at[kept++] = *rank;
    }
    slow->ranks.count = kept;
}

/* The excess goes by the median, so that a first call's set-up does not count. */
static void judge_group(const struct paired_collective *from, const struct paired_collective *end,
                        const struct paired_collective *reference, struct slow_collective *slowest)
{
    const struct paired_collective *slow = from;
    int64_t usual = arrival_time(reference->last);

    while (slow < end && (double)arrival_time(slow->last) < SLOW_RATIO * (double)MAX(usual, 1))
        slow++;
    int64_t count = end - slow;
    if (count < FEWEST_SLOW || (double)count < SLOW_SHARE * (double)(end - from))
        return;
    const struct arrival *median = slow[count / 2].last;
    int64_t excess = (int64_t)MIN((double)(arrival_time(median) - usual) * (double)count, 4e18);
    if (excess <= slowest->excess)
        return;
    free(slowest->ranks.at);
    *slowest = (struct slow_collective){
        {median->call.operation, median->is_mpi, median->call.ranks, .bytes = median->call.bytes},
        count,
        end - from,
        arrival_time(median),
        usual,
        excess,
        reference < from || reference >= end,
        .when = median->span};
    list_ranks(slowest, slow);
    for (; slow < end; slow++)
        slowest->when = (struct interval){MIN(slowest->when.start, slow->last->span.start),
                                          MAX(slowest->when.end, slow->last->span.end)};
}

struct slow_collective transfers_find_slowest(struct transfers *transfers)
{
    struct slow_collective slowest = {0};

    if (transfers->list.count == 0)
        return slowest;
    qsort(transfers->list.at, transfers->list.count, sizeof *transfers->list.at, compare_transfers);
    const struct paired_collective *from = transfers->list.at, *end = from + transfers->list.count;
    while (from < end) {
        const struct paired_collective *alike_end = end_of(from, end, ALIKE_KEYS);
        const struct paired_collective *reference = find_reference(from, alike_end);
        for (const struct paired_collective *next; from < alike_end; from = next) {
            next = end_of(from, alike_end, GROUP_KEYS);
            if (reference)
                judge_group(from, next, reference, &slowest);
        }
    }
    free(transfers->list.at);
    return slowest;
}
