#include "record/lanes.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/text.h"
#include "record/schedule.h"
#include "record/use_jump.h"

#define NEVER INT64_MAX
#define TICK_PATIENCE (40 * MILLISECOND)
#define ALONE_PATIENCE (200 * MILLISECOND)
#define SLOW_PATIENCE SECOND
#define STOPPING_PATIENCE (100 * MILLISECOND)
#define SHORT_SLEEP (5 * MILLISECOND)
#define WORTH_A_NOTE (5 * SECOND)

enum {
    ROWS_MAX = 1 << 17, /* kept for a group while the disk stalls */
    ROUNDS_TO_RETURN = 50,
    STACK_SIZE = 1 << 20,
};

struct call {
    struct reader reader;
    void (*find)(void *state); /* in place of reader.read, for discovery */
    int64_t hung_since;        /* 0 unless a thread was abandoned in it */
    int64_t resting_until;     /* NEVER once it is retired */
    int hangs;
    bool noted;
};

struct group {
    int device;
    enum lane_kind home;
    int64_t period;
    ARRAY(struct call *) calls;
    int64_t due;
    int64_t cost;       /* of a round: it falls at once, and rises only by doubling */
    int64_t last_round; /* when it began; 0 before the first */
    int good_rounds;
    bool standby;
    struct use_jump jump;
    size_t source; /* of a discovery: which of the first ones it descends from */
    struct lane *own_lane;
    struct table filling;
    struct table collected;
};

struct lane {
    struct lanes *lanes;
    int64_t patience;
    ARRAY(struct group *) groups;
    pthread_cond_t wake;
    bool has_thread;
    pthread_t thread; /* any other that is still in this lane's code has been abandoned */

    struct group *group; /* what the thread is in, and since when */
    struct call *call;
    int64_t since;
};

struct lanes {
    pthread_mutex_t mutex;
    struct schedule schedule;
    int wake;
    bool awaited; /* someone may be waiting for lanes_settled() */
    int64_t stopped;
    struct lane shared[LANE_KINDS];
    ARRAY(struct lane *) all;
    ARRAY(struct group *) groups;
    int64_t lost_samples;

    /* Only the thread that collects uses these. */
    ARRAY(struct group *) collected;
    ARRAY(struct fact) notes;
};

static void *run_lane(void *state);

static void init_lane(struct lanes *lanes, struct lane *lane, int64_t patience)
{
    pthread_condattr_t monotonic;

    lane->lanes = lanes;
    lane->patience = patience;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&lane->wake, &monotonic);
    ARRAY_PUSH(lanes->all, lane);
}

/* If no thread can be had, lanes_watch() tries again. */
static void wake_lane(struct lane *lane)
{
    pthread_attr_t attributes;

    if (lane->has_thread || lane->groups.count == 0) {
        pthread_cond_signal(&lane->wake);
        return;
    }
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    lane->has_thread = pthread_create(&lane->thread, &attributes, run_lane, lane) == 0;
    pthread_attr_destroy(&attributes);
}

static void move_group(struct group *group, struct lane *from, struct lane *to)
{
    size_t kept = 0;

    FOR_EACH(member, from->groups) {
        if (*member != group)
            from->groups.at[kept++] = *member;
    }
    from->groups.count = kept;
    ARRAY_PUSH(to->groups, group);
    wake_lane(to);
}

static bool is_mine(const struct lane *lane)
{
    return lane->has_thread && pthread_equal(lane->thread, pthread_self());
}

static void tell_watcher(struct lanes *lanes)
{
    if (lanes->awaited)
        eventfd_write(lanes->wake, 1);
}

/* Returns false if this thread was abandoned meanwhile. */
static bool make_call(struct lane *lane, struct call *call, struct reading *reading)
{
    bool again = false;

    lane->call = call;
    pthread_mutex_unlock(&lane->lanes->mutex);
    if (call->find)
        call->find(call->reader.state);
    else
        again = call->reader.read(call->reader.state, reading);
    pthread_mutex_lock(&lane->lanes->mutex);

    if (!again)
        call->resting_until = NEVER;
    if (is_mine(lane)) {
        call->hangs = 0;
        lane->call = NULL;
        return true;
    }
    int64_t now = clock_now();
    if (again && call->hangs++ > 0)
        call->resting_until = now + MIN(now - call->hung_since, MINUTE);
    call->hung_since = 0;
    tell_watcher(lane->lanes);
    return false;
}

/* On standby, memory is still read, since a jump in it has the processes listed. */
static bool is_wanted(const struct group *group, const struct call *call)
{
    return !group->standby || metric_set_is_empty(call->reader.metrics) ||
           metric_set_has(call->reader.metrics, METRIC_MEM_USED);
}

static bool is_retired(const struct group *group)
{
    FOR_EACH(call, group->calls) {
        if ((*call)->resting_until != NEVER && is_wanted(group, *call))
            return false;
    }
    return true;
}

static void keep_row(struct lanes *lanes, struct group *group, int64_t time,
                     const struct reading *reading)
{
    bool ever_known = !metric_set_is_empty(reading->known) || group->filling.samples.width ||
                      group->collected.samples.width;
    bool has_room = group->filling.samples.rows < ROWS_MAX;

    if (group->standby)
        return;
    if (ever_known && has_room)
        table_add(&group->filling, time - time % MICROSECOND, reading);
    if (group->filling.samples.ticks && ever_known && !has_room)
        lanes->lost_samples++;
}

static void plan_round(struct lanes *lanes, struct group *group, int64_t began)
{
    if (lanes->schedule.low_overhead)
        group->cost = MIN(clock_now() - began, 2 * group->cost + MICROSECOND);
    int64_t period = schedule_afford(&lanes->schedule, group->period, group->cost);
    if (group->filling.samples.ticks && !group->standby && group->last_round && began > group->due)
        lanes->lost_samples += (began - group->due) / period;
    group->last_round = began;
    if (is_retired(group) || (lanes->stopped && began >= lanes->stopped))
        group->due = NEVER;
    else if (lanes->stopped)
        group->due = group->home == LANE_BLOCKING ? NEVER : lanes->stopped;
    else
        group->due = schedule_next(&lanes->schedule, period, began);
}

static bool has_work(const struct lane *lane)
{
    FOR_EACH(group, lane->groups) {
        if ((*group)->due != NEVER)
            return true;
    }
    return false;
}

static void wake_lanes(struct lanes *lanes)
{
    FOR_EACH(lane, lanes->all) {
        if (has_work(*lane))
            wake_lane(*lane);
    }
}

/* The readers that have no metric list processes. */
static void list_processes_now(struct lanes *lanes, int device, int64_t now)
{
    FOR_EACH(group, lanes->groups) {
        FOR_EACH(call, (*group)->calls) {
            const struct reader *reader = &(*call)->reader;
            if ((*group)->device == device && (*group)->due != NEVER &&
                metric_set_is_empty(reader->metrics) && reader->period <= USE_JUMP_PERIOD)
                (*group)->due = MIN((*group)->due, now);
        }
    }
    wake_lanes(lanes);
}

static bool run_round(struct lane *lane, struct group *group)
{
    struct reading reading;
    int64_t began = clock_now();

    reading.known = METRIC_SET_EMPTY;
    lane->group = group;
    lane->since = began;
    for (size_t i = 0; i < group->calls.count; i++) {
        struct call *call = group->calls.at[i];
        if (call->hung_since)
            group->good_rounds = 0;
        else if (call->resting_until <= began && is_wanted(group, call) &&
                 !make_call(lane, call, &reading))
            return false;
    }
    keep_row(lane->lanes, group, began, &reading);
    plan_round(lane->lanes, group, began);
    if (metric_set_overlaps(reading.known, USE_JUMP_METRICS) &&
        use_jumps(&group->jump, began, &reading) && !lane->lanes->stopped)
        list_processes_now(lane->lanes, group->device, began);
    if (lane == group->own_lane && ++group->good_rounds >= ROUNDS_TO_RETURN)
        move_group(group, lane, &lane->lanes->shared[group->home]);
    return true;
}

/* A condition variable leaves its mutex marked as contended, which costs a second system call at
 * each wake-up. A short sleep need not be cut short, so it does without. */
static void sleep_until(struct lane *lane, int64_t time, bool is_short)
{
    struct timespec deadline = clock_deadline(time);

    if (!is_short) {
        pthread_cond_timedwait(&lane->wake, &lane->lanes->mutex, &deadline);
        return;
    }
    pthread_mutex_unlock(&lane->lanes->mutex);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
    pthread_mutex_lock(&lane->lanes->mutex);
}

static void *run_lane(void *state)
{
    struct lane *lane = state;
    struct lanes *lanes = lane->lanes;

    pthread_mutex_lock(&lanes->mutex);
    while (is_mine(lane)) {
        int64_t now = clock_now(), next = NEVER;
        for (size_t i = 0; i < lane->groups.count; i++) {
            struct group *group = lane->groups.at[i];
            if (group->due <= now && !run_round(lane, group))
                break;
        }
        if (!is_mine(lane))
            break;
        tell_watcher(lanes);
        FOR_EACH(group, lane->groups)
            next = MIN(next, (*group)->due);
        if (next == NEVER)
            lane->has_thread = false;
        else
            sleep_until(lane, next, next - now <= SHORT_SLEEP);
    }
    pthread_mutex_unlock(&lanes->mutex);
    return NULL;
}

struct lanes *lanes_new(int64_t interval, bool low_overhead, int64_t patience, int wake)
{
    struct lanes *lanes = memory_new(sizeof *lanes);

    pthread_mutex_init(&lanes->mutex, NULL);
    lanes->schedule = (struct schedule){clock_now(), interval, low_overhead};
    lanes->wake = wake;
    lanes->awaited = true;
    init_lane(lanes, &lanes->shared[LANE_TICK], TICK_PATIENCE);
    init_lane(lanes, &lanes->shared[LANE_SLOW], SLOW_PATIENCE);
    init_lane(lanes, &lanes->shared[LANE_BLOCKING], SLOW_PATIENCE);
    init_lane(lanes, &lanes->shared[LANE_DISCOVERY], patience);
    return lanes;
}

static struct group *new_group(struct lanes *lanes, int device, enum lane_kind home, int64_t period)
{
    struct group *group = memory_new(sizeof *group);

    group->device = group->filling.samples.device = group->collected.samples.device = device;
    group->home = home;
    group->period = period;
    group->due = lanes->stopped && home == LANE_BLOCKING ? NEVER : 0;
    ARRAY_PUSH(lanes->groups, group);
    ARRAY_PUSH(lanes->shared[home].groups, group);
    return group;
}

static void add_call(struct group *group, struct call call)
{
    struct call *kept = memory_new(sizeof *kept);
    *kept = call;
    ARRAY_PUSH(group->calls, kept);
}

/* A device's ticks are the rounds of its quickest group. */
static void choose_ticks(struct lanes *lanes, int device)
{
    struct group *quickest = NULL;

    FOR_EACH(member, lanes->groups) {
        struct group *group = *member;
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

void lanes_add(struct lanes *lanes, int device, void *state, const struct reader *readers,
               size_t count)
{
    pthread_mutex_lock(&lanes->mutex);
    for (const struct reader *reader = readers; reader < readers + count; reader++) {
        enum lane_kind home = schedule_lane(&lanes->schedule, reader);
        int64_t period = schedule_period(&lanes->schedule, reader);
        struct group *group = NULL;
        struct call call = {.reader = *reader};

        /* A group that has begun is not joined: each reader must have a first round. */
        FOR_EACH(other, lanes->shared[home].groups) {
            if ((*other)->device == device && (*other)->period == period && !(*other)->last_round)
                group = *other;
        }
        call.reader.state = reader->state ? reader->state : state;
        add_call(group ? group : new_group(lanes, device, home, period), call);
        wake_lane(&lanes->shared[home]);
    }
    choose_ticks(lanes, device);
    pthread_mutex_unlock(&lanes->mutex);
}

void lanes_discover(struct lanes *lanes, const char *name, void (*find)(void *state), void *state)
{
    struct lane *lane = &lanes->shared[LANE_DISCOVERY];

    pthread_mutex_lock(&lanes->mutex);
    struct group *group = new_group(lanes, -1, LANE_DISCOVERY, DAY);
    add_call(group, (struct call){.reader = {.name = name, .state = state}, .find = find});

    /* What a source's discovery leads to comes before the next source, so devices keep their order.
     */
    size_t at = lane->groups.count - 1;
    group->source = is_mine(lane) ? lane->group->source : at;
    for (; at > 0 && lane->groups.at[at - 1]->source > group->source; at--)
        lane->groups.at[at] = lane->groups.at[at - 1];
    lane->groups.at[at] = group;
    wake_lane(lane);
    pthread_mutex_unlock(&lanes->mutex);
}

void lanes_set_standby(struct lanes *lanes, int device, bool standby)
{
    pthread_mutex_lock(&lanes->mutex);
    FOR_EACH(member, lanes->groups) {
        struct group *group = *member;
        if (group->device != device || group->standby == standby)
            continue;
        group->standby = standby;
        table_clear(&group->filling);
        group->due = standby ? group->due : MIN(group->due, clock_now());
    }
    wake_lanes(lanes);
    pthread_mutex_unlock(&lanes->mutex);
}

static void abandon_thread(struct lanes *lanes, struct lane *lane)
{
    struct group *group = lane->group;

    lane->call->hung_since = lane->since;
    lane->call = NULL;
    lane->has_thread = false;
    group->good_rounds = 0;
    if (group->home == LANE_DISCOVERY) {
        group->due = NEVER;
        return;
    }
    if (!group->own_lane) {
        group->own_lane = memory_new(sizeof *group->own_lane);
        init_lane(lanes, group->own_lane, MAX(lane->patience, ALONE_PATIENCE));
    }
    if (lane != group->own_lane)
        move_group(group, lane, group->own_lane);
}

int64_t lanes_watch(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->mutex);
    int64_t now = clock_now();
    for (size_t i = 0; i < lanes->all.count; i++) {
        struct lane *lane = lanes->all.at[i];
        int64_t patience = lanes->stopped ? MIN(lane->patience, STOPPING_PATIENCE) : lane->patience;
        if (lane->call && now - lane->since > patience)
            abandon_thread(lanes, lane);
        if (!lane->has_thread && has_work(lane))
            wake_lane(lane);
    }
    int64_t next =
        lanes->stopped ? now + TICK_PATIENCE : schedule_next_watch(&lanes->schedule, now);
    pthread_mutex_unlock(&lanes->mutex);
    return next;
}

static bool is_settled(const struct lanes *lanes, const struct group *group)
{
    if (group->home == LANE_BLOCKING)
        return true;
    if (lanes->stopped)
        return group->due == NEVER;
    return group->home == LANE_DISCOVERY ? is_retired(group) : group->last_round != 0;
}

bool lanes_settled(struct lanes *lanes)
{
    bool settled = true;

    pthread_mutex_lock(&lanes->mutex);
    FOR_EACH(group, lanes->groups)
        settled = settled && is_settled(lanes, *group);
    /* A driver that never starts must not make every tick wake the watcher. */
    lanes->awaited = !settled && (lanes->stopped || clock_now() < lanes->schedule.origin + SECOND);
    pthread_mutex_unlock(&lanes->mutex);
    return settled;
}

bool lanes_all_read(struct lanes *lanes)
{
    bool read = lanes_settled(lanes);

    pthread_mutex_lock(&lanes->mutex);
    FOR_EACH(group, lanes->shared[LANE_BLOCKING].groups)
        read = read && (*group)->last_round;
    pthread_mutex_unlock(&lanes->mutex);
    return read;
}

void lanes_stop(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->mutex);
    lanes->stopped = clock_now();
    lanes->awaited = true;
    FOR_EACH(member, lanes->groups) {
        struct group *group = *member;
        if (group->due != NEVER)
            group->due = group->home == LANE_BLOCKING ? NEVER : MIN(group->due, lanes->stopped);
    }
    FOR_EACH(lane, lanes->all)
        pthread_cond_signal(&(*lane)->wake);
    pthread_mutex_unlock(&lanes->mutex);
}

static void note_hung_calls(struct lanes *lanes, const struct group *group, int64_t now)
{
    FOR_EACH(member, group->calls) {
        struct call *call = *member;
        if (!call->hung_since || call->noted ||
            now - call->hung_since < (lanes->stopped ? STOPPING_PATIENCE : WORTH_A_NOTE))
            continue;
        struct fact fact = fact_new(FACT_NOTE);
        fact.note.time = call->hung_since;
        fact.note.device = group->device;
        TEXT_COPY(fact.note.code, "call-hung");
        TEXT_FORMAT(fact.note.text, "%s did not return, so what it reads is missing.",
                    call->reader.name);
        ARRAY_PUSH(lanes->notes, fact);
        call->noted = true;
    }
}

void lanes_collect(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->mutex);
    int64_t now = clock_now();
    FOR_EACH(member, lanes->groups) {
        struct group *group = *member;
        if (group->own_lane || group->home == LANE_DISCOVERY)
            note_hung_calls(lanes, group, now);
        if (group->filling.samples.rows == 0)
            continue;
        struct table empty = group->collected;
        group->collected = group->filling;
        group->filling = empty;
        ARRAY_PUSH(lanes->collected, group);
    }
    if (lanes->lost_samples) {
        ARRAY_PUSH(lanes->notes,
                   (struct fact){.kind = FACT_LOSS, .loss.samples = lanes->lost_samples});
        lanes->lost_samples = 0;
    }
    pthread_mutex_unlock(&lanes->mutex);
}

static void deliver_rows(struct group *group, struct sink *sink)
{
    sink_samples(sink, &group->collected.samples);
    table_clear(&group->collected);
}

void lanes_deliver(struct lanes *lanes, struct sink *sink)
{
    /* Power is checked against its limit, so that goes first. */
    FOR_EACH(group, lanes->collected) {
        if (metric_set_has((*group)->collected.metrics, METRIC_POWER_LIMIT))
            deliver_rows(*group, sink);
    }
    FOR_EACH(group, lanes->collected)
        deliver_rows(*group, sink);
    FOR_EACH(fact, lanes->notes)
        sink_fact(sink, fact);
    lanes->collected.count = lanes->notes.count = 0;
}
