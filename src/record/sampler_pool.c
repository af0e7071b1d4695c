#include "record/sampler_pool.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "record/reader_group.h"

#define TICK_TIMEOUT (40 * MILLISECOND)
#define OWN_THREAD_TIMEOUT (200 * MILLISECOND)
#define SLOW_TIMEOUT SECOND
#define STOPPING_TIMEOUT (100 * MILLISECOND)
#define SHORT_SLEEP (5 * MILLISECOND)
#define HANG_WORTH_A_NOTE (5 * SECOND)

enum {
    ROUNDS_TO_RETURN = 50,
    STACK_SIZE = 1 << 20,
};

/* It outlives its pthread, which exits when it has no work and is replaced when it hangs. */
struct sampler_thread {
    struct sampler_pool *pool;
    int64_t timeout;
    ARRAY(struct reader_group *) groups;
    pthread_cond_t wake;
    bool running;
    pthread_t id; /* any other pthread that still serves this one has been abandoned */

    struct reader_group *group; /* the round and the call in progress, and when the round began */
    struct reader_call *call;
    int64_t since;
};

struct sampler_pool {
    pthread_mutex_t mutex;
    struct schedule schedule;
    int wake;
    bool awaited; /* someone may be waiting for sampler_pool_settled() */
    int64_t stopped;
    struct sampler_thread shared[THREAD_CLASSES];
    ARRAY(struct sampler_thread *) all;
    ARRAY(struct reader_group *) groups;

    /* Only the thread that collects uses these. */
    ARRAY(struct reader_group *) collected;
    ARRAY(struct fact) notes;
};

static void *run_thread(void *state);

static void init_thread(struct sampler_pool *pool, struct sampler_thread *thread, int64_t timeout)
{
    pthread_condattr_t monotonic;

    thread->pool = pool;
    thread->timeout = timeout;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&thread->wake, &monotonic);
    ARRAY_PUSH(pool->all, thread);
}

/* If no pthread can be started, sampler_pool_watchdog() tries again. */
static void wake_thread(struct sampler_thread *thread)
{
    pthread_attr_t attributes;

    if (thread->running || thread->groups.count == 0) {
        pthread_cond_signal(&thread->wake);
        return;
    }
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    thread->running = pthread_create(&thread->id, &attributes, run_thread, thread) == 0;
    pthread_attr_destroy(&attributes);
}

static void move_group(struct reader_group *group, struct sampler_thread *from,
                       struct sampler_thread *to)
{
    size_t kept = 0;

    FOR_EACH(member, from->groups) {
        if (*member != group)
            from->groups.at[kept++] = *member;
    }
    from->groups.count = kept;
    ARRAY_PUSH(to->groups, group);
    wake_thread(to);
}

/* Whether the caller is this thread's pthread, and has not been abandoned. */
static bool is_current(const struct sampler_thread *thread)
{
    return thread->running && pthread_equal(thread->id, pthread_self());
}

static void wake_owner(struct sampler_pool *pool)
{
    if (pool->awaited)
        eventfd_write(pool->wake, 1);
}

/* Returns false if this thread was abandoned meanwhile. */
static bool make_call(struct sampler_thread *thread, struct reader_call *call,
                      struct reading *reading)
{
    bool again = false;

    thread->call = call;
    pthread_mutex_unlock(&thread->pool->mutex);
    if (call->find)
        call->find(call->reader.state);
    else
        again = call->reader.read(call->reader.state, reading);
    pthread_mutex_lock(&thread->pool->mutex);

    if (!again)
        call->paused_until = SCHEDULE_NEVER;
    if (is_current(thread)) {
        call->hangs = 0;
        thread->call = NULL;
        return true;
    }
    int64_t now = clock_now();
    if (again && call->hangs++ > 0)
        call->paused_until = now + MIN(now - call->hung_since, MINUTE);
    call->hung_since = 0;
    wake_owner(thread->pool);
    return false;
}

static bool has_work(const struct sampler_thread *thread)
{
    FOR_EACH(group, thread->groups) {
        if ((*group)->due != SCHEDULE_NEVER)
            return true;
    }
    return false;
}

static void wake_all(struct sampler_pool *pool)
{
    FOR_EACH(thread, pool->all) {
        if (has_work(*thread))
            wake_thread(*thread);
    }
}

static void list_processes_now(struct sampler_pool *pool, int device, int64_t now)
{
    FOR_EACH(member, pool->groups) {
        struct reader_group *group = *member;
        if (group->device == device && group->due != SCHEDULE_NEVER &&
            reader_group_lists_processes(group))
            group->due = MIN(group->due, now);
    }
    wake_all(pool);
}

static bool run_round(struct sampler_thread *thread, struct reader_group *group)
{
    struct reading reading;
    int64_t began = clock_now();

    reading.known = METRIC_SET_EMPTY;
    thread->group = group;
    thread->since = began;
    for (size_t i = 0; i < group->calls.count; i++) {
        struct reader_call *call = group->calls.at[i];
        if (call->hung_since)
            group->good_rounds = 0;
        else if (call->paused_until <= began && reader_group_wants(group, call) &&
                 !make_call(thread, call, &reading))
            return false;
    }
    reader_group_end_round(group, &thread->pool->schedule, began, thread->pool->stopped, &reading);
    if (metric_set_overlaps(reading.known, USE_JUMP_METRICS) &&
        use_jumps(&group->jump, began, &reading) && !thread->pool->stopped)
        list_processes_now(thread->pool, group->device, began);
    if (thread == group->own_thread && ++group->good_rounds >= ROUNDS_TO_RETURN)
        move_group(group, thread, &thread->pool->shared[group->class]);
    return true;
}

/* A condition variable leaves its mutex marked as contended, which costs a second system call at
 * each wake-up. A short sleep need not be cut short, so it does without. */
static void sleep_until(struct sampler_thread *thread, int64_t time, bool is_short)
{
    struct timespec deadline = clock_deadline(time);

    if (!is_short) {
        pthread_cond_timedwait(&thread->wake, &thread->pool->mutex, &deadline);
        return;
    }
    pthread_mutex_unlock(&thread->pool->mutex);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
    pthread_mutex_lock(&thread->pool->mutex);
}

static void *run_thread(void *state)
{
    struct sampler_thread *thread = state;
    struct sampler_pool *pool = thread->pool;

    pthread_mutex_lock(&pool->mutex);
    while (is_current(thread)) {
        int64_t now = clock_now(), next = SCHEDULE_NEVER;
        for (size_t i = 0; i < thread->groups.count; i++) {
            struct reader_group *group = thread->groups.at[i];
            if (group->due <= now && !run_round(thread, group))
                break;
        }
        if (!is_current(thread))
            break;
        wake_owner(pool);
        FOR_EACH(group, thread->groups)
            next = MIN(next, (*group)->due);
        if (next == SCHEDULE_NEVER)
            thread->running = false;
        else
            sleep_until(thread, next, next - now <= SHORT_SLEEP);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

struct sampler_pool *sampler_pool_new(int64_t interval, bool low_overhead, int64_t timeout,
                                      int wake)
{
    struct sampler_pool *pool = memory_new(sizeof *pool);

    pthread_mutex_init(&pool->mutex, NULL);
    pool->schedule = (struct schedule){clock_now(), interval, low_overhead};
    pool->wake = wake;
    pool->awaited = true;
    init_thread(pool, &pool->shared[THREAD_TICK], TICK_TIMEOUT);
    init_thread(pool, &pool->shared[THREAD_SLOW], SLOW_TIMEOUT);
    init_thread(pool, &pool->shared[THREAD_BLOCKING], SLOW_TIMEOUT);
    init_thread(pool, &pool->shared[THREAD_DISCOVERY], timeout);
    return pool;
}

static struct reader_group *new_group(struct sampler_pool *pool, int device,
                                      enum thread_class class, int64_t period)
{
    struct reader_group *group = reader_group_new(device, class, period);

    group->due = pool->stopped && class == THREAD_BLOCKING ? SCHEDULE_NEVER : 0;
    ARRAY_PUSH(pool->groups, group);
    ARRAY_PUSH(pool->shared[class].groups, group);
    return group;
}

/* A device's ticks are the rounds of its quickest group. */
static void choose_ticks(struct sampler_pool *pool, int device)
{
    struct reader_group *quickest = NULL;

    FOR_EACH(member, pool->groups) {
        struct reader_group *group = *member;
        if (group->device != device)
            continue;
        if (group->filling.samples.ticks)
            return;
        if (!metric_set_is_empty(group->calls.at[0]->reader.metrics) &&
            (!quickest || group->period < quickest->period))
            quickest = group;
    }
    if (quickest)
        quickest->filling.samples.ticks = quickest->collected.samples.ticks = true;
}

void sampler_pool_add(struct sampler_pool *pool, int device, void *state,
                      const struct reader *readers, size_t count)
{
    pthread_mutex_lock(&pool->mutex);
    for (const struct reader *reader = readers; reader < readers + count; reader++) {
        enum thread_class class = schedule_class(&pool->schedule, reader);
        int64_t period = schedule_period(&pool->schedule, reader);
        struct reader_group *group = NULL;
        struct reader_call call = {.reader = *reader};

        /* A group that has begun is not joined: each reader must have a first round. */
        FOR_EACH(other, pool->shared[class].groups) {
            if ((*other)->device == device && (*other)->period == period && !(*other)->last_round)
                group = *other;
        }
        call.reader.state = reader->state ? reader->state : state;
        reader_group_add(group ? group : new_group(pool, device, class, period), call);
        wake_thread(&pool->shared[class]);
    }
    choose_ticks(pool, device);
    pthread_mutex_unlock(&pool->mutex);
}

void sampler_pool_discover(struct sampler_pool *pool, const char *name, void (*find)(void *state),
                           void *state)
{
    struct sampler_thread *thread = &pool->shared[THREAD_DISCOVERY];

    pthread_mutex_lock(&pool->mutex);
    struct reader_group *group = new_group(pool, -1, THREAD_DISCOVERY, DAY);
    reader_group_add(group,
                     (struct reader_call){.reader = {.name = name, .state = state}, .find = find});

    /* A sensor's further steps go before the next sensor's first, so devices keep their order.
     */
    size_t at = thread->groups.count - 1;
    group->source = is_current(thread) ? thread->group->source : at;
    for (; at > 0 && thread->groups.at[at - 1]->source > group->source; at--)
        thread->groups.at[at] = thread->groups.at[at - 1];
    thread->groups.at[at] = group;
    wake_thread(thread);
    pthread_mutex_unlock(&pool->mutex);
}

void sampler_pool_set_standby(struct sampler_pool *pool, int device, bool standby)
{
    pthread_mutex_lock(&pool->mutex);
    FOR_EACH(member, pool->groups) {
        struct reader_group *group = *member;
        if (group->device != device || group->standby == standby)
            continue;
        group->standby = standby;
        table_clear(&group->filling);
        group->due = standby ? group->due : MIN(group->due, clock_now());
    }
    wake_all(pool);
    pthread_mutex_unlock(&pool->mutex);
}

static void abandon_thread(struct sampler_pool *pool, struct sampler_thread *thread)
{
    struct reader_group *group = thread->group;

    thread->call->hung_since = thread->since;
    thread->call = NULL;
    thread->running = false;
    group->good_rounds = 0;
    if (group->class == THREAD_DISCOVERY) {
        group->due = SCHEDULE_NEVER;
        return;
    }
    if (!group->own_thread) {
        group->own_thread = memory_new(sizeof *group->own_thread);
        init_thread(pool, group->own_thread, MAX(thread->timeout, OWN_THREAD_TIMEOUT));
    }
    if (thread != group->own_thread)
        move_group(group, thread, group->own_thread);
}

int64_t sampler_pool_watchdog(struct sampler_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    int64_t now = clock_now();
    for (size_t i = 0; i < pool->all.count; i++) {
        struct sampler_thread *thread = pool->all.at[i];
        int64_t timeout = pool->stopped ? MIN(thread->timeout, STOPPING_TIMEOUT) : thread->timeout;
        if (thread->call && now - thread->since > timeout)
            abandon_thread(pool, thread);
        if (!thread->running && has_work(thread))
            wake_thread(thread);
    }
    int64_t next = pool->stopped ? now + TICK_TIMEOUT : schedule_next_check(&pool->schedule, now);
    pthread_mutex_unlock(&pool->mutex);
    return next;
}

static bool is_settled(const struct sampler_pool *pool, const struct reader_group *group)
{
    if (group->class == THREAD_BLOCKING)
        return true;
    if (pool->stopped)
        return group->due == SCHEDULE_NEVER;
    return group->class == THREAD_DISCOVERY ? reader_group_is_finished(group)
                                            : group->last_round != 0;
}

bool sampler_pool_settled(struct sampler_pool *pool)
{
    bool settled = true;

    pthread_mutex_lock(&pool->mutex);
    FOR_EACH(group, pool->groups)
        settled = settled && is_settled(pool, *group);
    /* A driver that never starts must not make every tick wake the pool's owner. */
    pool->awaited = !settled && (pool->stopped || clock_now() < pool->schedule.origin + SECOND);
    pthread_mutex_unlock(&pool->mutex);
    return settled;
}

bool sampler_pool_all_read(struct sampler_pool *pool)
{
    bool read = sampler_pool_settled(pool);

    pthread_mutex_lock(&pool->mutex);
    FOR_EACH(group, pool->shared[THREAD_BLOCKING].groups)
        read = read && (*group)->last_round;
    pthread_mutex_unlock(&pool->mutex);
    return read;
}

void sampler_pool_stop(struct sampler_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->stopped = clock_now();
    pool->awaited = true;
    FOR_EACH(member, pool->groups) {
        struct reader_group *group = *member;
        if (group->due != SCHEDULE_NEVER)
            group->due =
                group->class == THREAD_BLOCKING ? SCHEDULE_NEVER : MIN(group->due, pool->stopped);
    }
    FOR_EACH(thread, pool->all)
        pthread_cond_signal(&(*thread)->wake);
    pthread_mutex_unlock(&pool->mutex);
}

void sampler_pool_collect(struct sampler_pool *pool)
{
    int64_t lost = 0;

    pthread_mutex_lock(&pool->mutex);
    int64_t hung_before = clock_now() - (pool->stopped ? STOPPING_TIMEOUT : HANG_WORTH_A_NOTE);
    FOR_EACH(member, pool->groups) {
        struct reader_group *group = *member;
        for (struct fact note; reader_group_note_hang(group, hung_before, &note);)
            ARRAY_PUSH(pool->notes, note);
        if (reader_group_collect(group))
            ARRAY_PUSH(pool->collected, group);
        lost += group->lost_samples;
        group->lost_samples = 0;
    }
    if (lost)
        ARRAY_PUSH(pool->notes, (struct fact){.kind = FACT_LOSS, .loss.samples = lost});
    pthread_mutex_unlock(&pool->mutex);
}

void sampler_pool_deliver(struct sampler_pool *pool, struct sink *sink)
{
    /* Power is checked against its limit, so that goes first. */
    FOR_EACH(group, pool->collected) {
        if (metric_set_has((*group)->collected.metrics, METRIC_POWER_LIMIT))
            reader_group_deliver(*group, sink);
    }
    FOR_EACH(group, pool->collected)
        reader_group_deliver(*group, sink);
    FOR_EACH(fact, pool->notes)
        sink_fact(sink, fact);
    pool->collected.count = pool->notes.count = 0;
}
