#include "analysis/account/rank_work.h"

#include "analysis/account/host_stacks.h"
#include "analysis/stats/sums.h"

void rank_work_add(struct rank_work *work, const struct hosts *hosts, const struct tracks *tracks,
                   const uint32_t *of_contexts)
{
    for (size_t track = 0; track < hosts->threads.count; track++) {
        const struct stacked_thread *thread = hosts->threads.at[track].stacked;
        int rank = thread && thread->last_call ? tracks->list.at[track].id.rank : -1;
        uint64_t context;
        int64_t time;
        for (size_t at = 0; rank >= 0 && map_next(&thread->work_times, &at, &context, &time);)
            add_saturating(
                map_get_or_add(&work->times, map_key(rank, (int32_t)of_contexts[context])), time);
    }
}

/* Of several, the lowest. */
static int find_busiest(const struct rank_work *work, size_t *ranks)
{
    struct map totals = {0};
    uint64_t key, busiest = 0;
    int64_t time, most = -1;

    for (size_t at = 0; map_next(&work->times, &at, &key, &time);)
        add_saturating(map_get_or_add(&totals, key >> 32), time);
    for (size_t at = 0; map_next(&totals, &at, &key, &time);) {
        busiest = time > most || (time == most && key < busiest) ? key : busiest;
        most = MAX(most, time);
    }
    *ranks = totals.count;
    map_free(&totals);
    return (int)busiest;
}

/* A site's excess may be negative, so that the chance differences within a function cancel. */
int rank_work_tally(const struct rank_work *work, struct site_tallies *tallies)
{
    size_t ranks;
    int busiest = find_busiest(work, &ranks);
    uint64_t key;
    int64_t time;

    for (size_t at = 0; ranks > 1 && map_next(&work->times, &at, &key, &time);) {
        int64_t *excess = &site_tallies_of(tallies, (uint32_t)key)[TALLY_RANK_EXCESS];
        *excess += (int)(key >> 32) == busiest ? time / 2 : -time / 2 / (int64_t)(ranks - 1);
    }
    return ranks > 1 ? busiest : -1;
}

void rank_work_free(struct rank_work *work)
{
    map_free(&work->times);
}
