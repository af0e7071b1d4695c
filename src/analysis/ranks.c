#include "analysis/ranks.h"

enum { RUNS_NAMED_MAX = 8 };

struct rank_summary *ranks_find_or_add(struct ranks *ranks, int rank)
{
    int64_t *place = map_reach(&ranks->places, (uint64_t)rank);

    if (*place == 0) {
        ARRAY_PUSH(ranks->list, (struct rank_summary){.rank = rank, .pid = -1});
        *place = (int64_t)ranks->list.count;
    }
    ranks->last = (size_t)*place - 1;
    return &ranks->list.at[ranks->last];
}

static int compare_ranks(const void *a, const void *b)
{
    return ((const struct rank_summary *)a)->rank - ((const struct rank_summary *)b)->rank;
}

void ranks_sort(struct ranks *ranks)
{
    if (ranks->list.count > 0)
        qsort(ranks->list.at, ranks->list.count, sizeof *ranks->list.at, compare_ranks);
    FOR_EACH(each, ranks->list)
        *map_reach(&ranks->places, (uint64_t)each->rank) = each - ranks->list.at + 1;
}

size_t ranks_with_events(const struct ranks *ranks)
{
    size_t count = 0;

    FOR_EACH(each, ranks->list)
        count += each->has_events;
    return count;
}

int ranks_list_missing(const struct ranks *ranks, struct buffer *out)
{
    int missing = 0, runs = 0, next = 0;

    for (size_t i = 0; i <= ranks->list.count && next < ranks->expected; i++) {
        int present =
            i < ranks->list.count ? MIN(ranks->list.at[i].rank, ranks->expected) : ranks->expected;
        if (present > next && runs++ < RUNS_NAMED_MAX) {
            buffer_printf(out, "%s%d", missing ? ", " : "", next);
            if (present - 1 > next)
                buffer_printf(out, "-%d", present - 1);
        }
        missing += present - next;
        next = present < ranks->expected ? present + 1 : present;
    }
    if (runs > RUNS_NAMED_MAX)
        buffer_add_text(out, " and more");
    return missing;
}

void ranks_free(struct ranks *ranks)
{
    free(ranks->list.at);
    map_free(&ranks->places);
}
