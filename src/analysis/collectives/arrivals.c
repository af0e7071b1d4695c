#include "analysis/collectives/arrivals.h"

#define CLOCKS_APART SECOND /* at most, between the hosts of one job */
#define AGREEING_SHARE 0.9

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* A series is the collectives that are numbered together. */
static int compare_series(const struct arrival *x, const struct arrival *y)
{
    if (x->run != y->run || x->is_mpi != y->is_mpi)
        return x->run != y->run ? COMPARE(x->run, y->run) : x->is_mpi - y->is_mpi;
    if (x->call.group != y->call.group)
        return COMPARE(x->call.group, y->call.group);
    if (x->call.operation != y->call.operation)
        return COMPARE(x->call.operation, y->call.operation);
    return (x->call.sequence > 0) - (y->call.sequence > 0);
}

static int compare_by_member(const void *a, const void *b)
{
    const struct arrival *x = a, *y = b;
    int series = compare_series(x, y);

    if (series || x->member != y->member)
        return series ? series : COMPARE(x->member, y->member);
    return x->span.start != y->span.start ? COMPARE(x->span.start, y->span.start)
                                          : COMPARE(x->span.end, y->span.end);
}

static int compare_by_sequence(const void *a, const void *b)
{
    const struct arrival *x = a, *y = b;

    return x->call.sequence != y->call.sequence ? COMPARE(x->call.sequence, y->call.sequence)
                                                : compare_by_member(x, y);
}

/* Numbers each member's arrivals in turn. False unless all have as many. */
static bool number_in_turn(struct arrival *series, size_t count)
{
    int32_t each = 0;

    for (size_t i = 0; i < count; i++) {
        bool is_first = i == 0 || series[i].member != series[i - 1].member;
        series[i].call.sequence = is_first ? 1 : series[i - 1].call.sequence + 1;
        if (i + 1 < count && series[i + 1].member == series[i].member)
            continue;
        if (each && each != series[i].call.sequence)
            return false;
        each = series[i].call.sequence;
    }
    return true;
}

static struct paired_collective next_collective(const struct arrival *from,
                                                const struct arrival *end)
{
    struct paired_collective collective = {from, 0, from};

    for (; from < end && from->call.sequence == collective.arrivals->call.sequence; from++) {
        collective.count++;
        collective.last =
            arrival_time(from) < arrival_time(collective.last) ? from : collective.last;
    }
    return collective;
}

/* Where the group is unknown, only running at once shows that kernels belong together. */
static bool is_plausible(const struct paired_collective *collective)
{
    const struct arrival *first = collective->arrivals;
    int64_t last_start = 0, first_end = TIME_MAX;

    for (const struct arrival *each = first; each < first + collective->count; each++) {
        last_start = MAX(last_start, each->span.start);
        first_end = MIN(first_end, each->span.end);
        if (each > first && each->member == each[-1].member)
            return false;
        if (each->call.bytes != first->call.bytes &&
            each->call.operation != COMMUNICATION_ALL_TO_ALL)
            return false;
    }
    return collective->count > 1 &&
           (!first->call.ranks || collective->count <= (size_t)first->call.ranks) &&
           last_start - first_end <= (first->call.group ? CLOCKS_APART : 0);
}

static bool mostly_agree(const struct arrival *series, const struct arrival *end)
{
    double plausible = 0, all = 0;

    for (struct paired_collective each; series < end; series += each.count) {
        each = next_collective(series, end);
        plausible += is_plausible(&each);
        all++;
    }
    return plausible >= AGREEING_SHARE * all;
}

void arrivals_pair(struct arrivals *arrivals,
                   void (*visit)(void *context, const struct paired_collective *collective),
                   void *context)
{
    struct arrival *all = arrivals->list.at;

    if (arrivals->list.count == 0)
        return;
    qsort(all, arrivals->list.count, sizeof *all, compare_by_member);
    for (struct arrival *series = all, *end = all; series < all + arrivals->list.count;
         series = end) {
        while (end < all + arrivals->list.count && compare_series(series, end) == 0)
            end++;
        bool is_numbered = series->call.sequence > 0;
        if (series->member == end[-1].member ||
            (!is_numbered && !number_in_turn(series, (size_t)(end - series))))
            continue;
        qsort(series, (size_t)(end - series), sizeof *series, compare_by_sequence);
        if (!is_numbered && !mostly_agree(series, end))
            continue;
        for (struct paired_collective each; series < end; series += each.count) {
            each = next_collective(series, end);
            if (is_plausible(&each))
                visit(context, &each);
        }
    }
}
