#include "record/job_memory.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"
#include "model/metric.h"
#include "record/proc.h"

#define LARGEST_WALK (INT64_C(4) << 30)
#define SLACK (INT64_C(64) << 20) /* an error that is not worth a walk, or a word */

/* Walks take one part in this many of the time. They may run ahead of that at first, so that a
 * short job is measured too. */
enum { WALK_SHARE = 200 };
#define WALK_CREDIT (300 * MILLISECOND)

struct member {
    int pid;
    struct proc_status status;
    struct proc_memory memory;
    int64_t proportional; /* -1 if it was not read */
};

struct members {
    ARRAY(struct member) list;
};

static bool is_negligible(int64_t part, int64_t whole)
{
    return part <= MAX(SLACK, whole / 20);
}

/* The parent of a large fork is estimated with it, since the fork counts only what it has added. */
static struct map find_unwalkable(const struct members *members)
{
    struct map pids = {0};

    FOR_EACH(member, members->list) {
        if (member->memory.resident <= LARGEST_WALK)
            continue;
        map_get_or_add(&pids, (uint64_t)member->pid);
        if (member->status.forked)
            map_get_or_add(&pids, (uint64_t)member->status.parent);
    }
    return pids;
}

/* Returns how much of what it counted has been given up since. A process that unmaps a page or ends
 * leaves its share to the others, so those read after it count that share again. */
static int64_t walk(struct job_memory *memory, struct members *members)
{
    int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID), released = 0;
    struct map unwalkable = find_unwalkable(members);

    FOR_EACH(member, members->list) {
        if (!map_find(&unwalkable, (uint64_t)member->pid))
            member->proportional = proc_proportional_size(member->pid);
    }
    map_free(&unwalkable);
    FOR_EACH(member, members->list) {
        struct proc_memory now = {0};
        proc_memory(member->pid, &now);
        if (now.resident < member->memory.resident)
            released += MIN(member->memory.resident - now.resident, MAX(member->proportional, 0));
        if (now.resident == 0)
            member->proportional = 0;
    }
    memory->paid_until = MAX(memory->paid_until, clock_now()) +
                         (clock_read(CLOCK_THREAD_CPUTIME_ID) - began) * WALK_SHARE;
    return released;
}

/* For the members that were not walked. Files and shared memory are taken to be the same for all,
 * and a fork that has not called exec to share all that its parent has. */
static int64_t estimate(const struct members *members, int64_t *resident)
{
    struct map anonymous = {0}; /* bytes, by pid */
    int64_t own = 0, mapped = 0;

    FOR_EACH(member, members->list) {
        if (member->proportional < 0)
            *map_get_or_add(&anonymous, (uint64_t)member->pid) = member->memory.anonymous;
    }
    FOR_EACH(member, members->list) {
        if (member->proportional >= 0)
            continue;
        const int64_t *parents = map_find(&anonymous, (uint64_t)member->status.parent);
        own += MAX(member->memory.anonymous - (member->status.forked && parents ? *parents : 0), 0);
        mapped = MAX(mapped, member->memory.resident - member->memory.anonymous);
        *resident += member->memory.resident;
    }
    map_free(&anonymous);
    return own + mapped;
}

static int64_t count_shared_once(struct job_memory *memory, struct members *members)
{
    int64_t exact = 0, resident = 0;

    if (memory->paid_until > clock_now() + WALK_CREDIT * WALK_SHARE)
        return UNKNOWN;
    int64_t released = walk(memory, members);
    FOR_EACH(member, members->list)
        exact += MAX(member->proportional, 0);
    int64_t total = exact + estimate(members, &resident);
    if (total == 0 || !is_negligible(released, total))
        return UNKNOWN;
    memory->estimated |= !is_negligible(exact + resident - total, total);
    return total;
}

int64_t job_memory_read(struct job_memory *memory, const int *pids, size_t count)
{
    struct members members = {0};
    int64_t sum = 0, largest = 0;

    for (size_t i = 0; i < count; i++) {
        struct member member = {.pid = pids[i], .proportional = -1};
        if (!proc_status(member.pid, &member.status) || !proc_memory(member.pid, &member.memory))
            continue;
        ARRAY_PUSH(members.list, member);
        sum += member.memory.resident;
        largest = MAX(largest, member.memory.resident);
    }
    /* The truth lies between the largest process and the sum. */
    int64_t bytes = sum == 0                                ? UNKNOWN
                    : is_negligible(sum - largest, largest) ? sum
                                                            : count_shared_once(memory, &members);
    free(members.list.at);
    return bytes;
}
