#include "import/traces/launch_match.h"

/* An id that more launches than this share tells nothing more, and would take quadratic time. */
enum { LAUNCHES_PER_ID_MAX = 1024, CANDIDATES_MAX = 1 << 20 };

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void launch_match_add_launch(struct launch_match *match, const struct event *call)
{
    if (call->correlation)
        ARRAY_PUSH(match->launches, (struct launch){call->correlation, call->pid, call->start});
}

static int compare_launches(const void *a, const void *b)
{
    const struct launch *x = a, *y = b;

    if (x->correlation != y->correlation)
        return COMPARE(x->correlation, y->correlation);
    return x->pid != y->pid ? COMPARE(x->pid, y->pid) : COMPARE(x->start, y->start);
}

/* Returns the first launch with this id, and sets `end` past the last. */
static size_t find_launches(const struct launch_match *match, uint32_t correlation, size_t *end)
{
    size_t first = 0;

    for (size_t high = match->launches.count; first < high;) {
        size_t middle = first + (high - first) / 2;
        if (match->launches.at[middle].correlation < correlation)
            first = middle + 1;
        else
            high = middle;
    }
    for (*end = first; *end < MIN(match->launches.count, first + LAUNCHES_PER_ID_MAX) &&
                       match->launches.at[*end].correlation == correlation;)
        ++*end;
    return first;
}

static uint64_t gpu_of(const struct event *operation)
{
    return map_key(operation->device, operation->pid);
}

void launch_match_count(struct launch_match *match, const struct event *operation)
{
    int64_t *number = map_get_or_add(&match->gpu_numbers, gpu_of(operation));
    size_t end;

    *number = *number ? *number : (int64_t)match->gpu_numbers.count;
    if (!match->sorted && match->launches.count > 0)
        qsort(match->launches.at, match->launches.count, sizeof(struct launch), compare_launches);
    match->sorted = true;
    for (size_t first = find_launches(match, operation->correlation, &end), i = first; i < end;
         i++) {
        const struct launch *launch = &match->launches.at[i];
        uint64_t key = map_key((int32_t)*number, launch->pid);
        if (i > first && launch->pid == launch[-1].pid)
            continue;
        if (!map_find(&match->candidate_places, key) && match->candidates.count < CANDIDATES_MAX) {
            *map_get_or_add(&match->candidate_places, key) = (int64_t)match->candidates.count;
            ARRAY_PUSH(match->candidates,
                       (struct candidate){.gpu = gpu_of(operation), .pid = launch->pid});
        }
        const int64_t *place = map_find(&match->candidate_places, key);
        if (place) {
            match->candidates.at[*place].matched++;
            match->candidates.at[*place].ordered += launch->start <= operation->start;
        }
    }
}

/* By GPU, those with the fewest choices first. A GPU's best candidate is its first. */
static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;

    if (x->choices != y->choices)
        return COMPARE(x->choices, y->choices);
    if (x->gpu != y->gpu)
        return COMPARE(x->gpu, y->gpu);
    if (x->matched != y->matched)
        return COMPARE(y->matched, x->matched);
    if (x->ordered != y->ordered)
        return COMPARE(y->ordered, x->ordered);
    int64_t stated = (int32_t)x->gpu, from_x = llabs(x->pid - stated),
            from_y = llabs(y->pid - stated);
    return from_x != from_y ? COMPARE(from_x, from_y) : COMPARE(x->pid, y->pid);
}

/* Sets `choices` to the number of processes that fit the GPU's times as well as any. */
static void count_choices(struct launch_match *match)
{
    struct map best = {0}, choices = {0};

    FOR_EACH(each, match->candidates) {
        int64_t *most = map_get_or_add(&best, each->gpu);
        *most = MAX(*most, each->ordered);
    }
    FOR_EACH(each, match->candidates)
        *map_get_or_add(&choices, each->gpu) += each->ordered == *map_get_or_add(&best, each->gpu);
    FOR_EACH(each, match->candidates)
        each->choices = *map_get_or_add(&choices, each->gpu);
    map_free(&best);
    map_free(&choices);
}

void launch_match_assign(struct launch_match *match)
{
    struct candidate *all = match->candidates.at;

    if (match->candidates.count == 0)
        return;
    count_choices(match);
    qsort(all, match->candidates.count, sizeof *all, compare_candidates);
    for (size_t first = 0, i = 0; first < match->candidates.count; first = i) {
        const struct candidate *unused = NULL;
        for (; i < match->candidates.count && all[i].gpu == all[first].gpu; i++) {
            if (!unused && all[i].matched == all[first].matched &&
                !map_find(&match->owning_pids, (uint32_t)all[i].pid))
                unused = &all[i];
        }
        int32_t pid = unused ? unused->pid : all[first].pid;
        *map_get_or_add(&match->owners, all[first].gpu) = pid;
        map_get_or_add(&match->owning_pids, (uint32_t)pid);
    }
}

/* How long before the operation the launch was. All launches after it are equally far. */
static int64_t distance(const struct launch *launch, const struct event *operation)
{
    return launch->start <= operation->start ? operation->start - launch->start : INT64_MAX;
}

int32_t launch_match_pid(const struct launch_match *match, const struct event *operation)
{
    const int64_t *owner = map_find(&match->owners, gpu_of(operation));
    const struct launch *best = NULL;
    size_t end, first = find_launches(match, operation->correlation, &end);

    if (!owner)
        return -1;
    for (size_t i = first; i < end; i++) {
        const struct launch *launch = &match->launches.at[i];
        if (launch->pid == *owner &&
            (!best || distance(launch, operation) < distance(best, operation)))
            best = launch;
    }
    bool owner_launched = best != NULL;
    for (size_t i = first; i < end; i++) {
        const struct launch *launch = &match->launches.at[i];
        if (owner_launched && map_find(&match->owning_pids, (uint32_t)launch->pid))
            continue;
        if (!best || distance(launch, operation) < distance(best, operation))
            best = launch;
    }
    return best ? best->pid : (int32_t)*owner;
}

void launch_match_free(struct launch_match *match)
{
    free(match->launches.at);
    free(match->candidates.at);
    map_free(&match->gpu_numbers);
    map_free(&match->candidate_places);
    map_free(&match->owners);
    map_free(&match->owning_pids);
}
