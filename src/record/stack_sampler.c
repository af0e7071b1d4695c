#include "record/stack_sampler.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "model/thread_state.h"
#include "record/proc.h"
#include "record/proc_access.h"
#include "record/sampled_process.h"

#define TRACED_PERIOD (5 * MILLISECOND)
#define PERIOD (10 * MILLISECOND)
#define PERIOD_MAX (10 * SECOND)
#define DISCOVERY_PERIOD (50 * MILLISECOND)
#define SHORT_TURN (300 * MICROSECOND)
#define STOP_TIMEOUT (200 * MILLISECOND)
#define WORTH_TELLING (500 * MILLISECOND) /* of running with no perf event */
/* The first CPU time goes on reading symbols, and does not lengthen the period. */
#define START_UP_COST (50 * MILLISECOND)

enum {
    /* Without a trace, the period grows to this part of the job's age, so days stay small. */
    AGE_PER_PERIOD = 6000,
    CPU_SHARE = 20,   /* sampling takes at most a twentieth of a core... */
    COST_ROUNDS = 32, /* ...judged over about this many rounds */
    KERNEL_SHARE = 5, /* a fifth of the job's time in the kernel gets a note */
    TABLE_BYTES_MAX = 8 << 20,
    REFUSALS_MAX = 2, /* A process that is exiting is refused too. */
};

enum note_kind { NOTE_REFUSED, NOTE_UNKNOWN_PYTHON, NOTE_NO_PERF, NOTE_IN_KERNEL, NOTE_KINDS };

/* What waits for the main thread. */
struct harvest {
    ARRAY(struct event) samples;
    struct stack_table stacks;
    ARRAY(struct fact) notes;
};

struct member {
    int pid;
    struct sampled_process *process; /* or NULL */
    int refusals;
};

struct stack_sampler {
    struct sampling_context context;
    struct stack_sampler_options options;
    pthread_t thread;
    pthread_mutex_t mutex; /* for the next three */
    pthread_cond_t wake;
    bool is_stopping;
    struct harvest harvest;

    ARRAY(struct member) members; /* by pid */
    bool has_noted[NOTE_KINDS];
};

static void take_sample(struct sampling_context *context, const struct event *sample)
{
    struct stack_sampler *sampler = (struct stack_sampler *)context;
    struct harvest *harvest = &sampler->harvest;
    struct event copy = *sample;

    pthread_mutex_lock(&sampler->mutex);
    if (harvest->samples.count < EVENTS_PER_BATCH_MAX &&
        stacks_size(&harvest->stacks) < TABLE_BYTES_MAX) {
        copy.stack = stacks_copy(&harvest->stacks, &context->reading.stacks, copy.stack);
        ARRAY_PUSH(harvest->samples, copy);
    }
    pthread_mutex_unlock(&sampler->mutex);
}

/* Each kind is given once. */
static void note(struct stack_sampler *sampler, enum note_kind kind, const struct error *text)
{
    static const char *const codes[NOTE_KINDS] = {"stacks-refused", "stacks-unknown-python",
                                                  NOTE_STACKS_NO_PERF, "stacks-in-kernel"};
    struct fact fact = fact_new(FACT_NOTE);

    if (sampler->has_noted[kind])
        return;
    sampler->has_noted[kind] = true;
    TEXT_COPY(fact.note.code, codes[kind]);
    TEXT_COPY(fact.note.text, text->message);
    pthread_mutex_lock(&sampler->mutex);
    ARRAY_PUSH(sampler->harvest.notes, fact);
    pthread_mutex_unlock(&sampler->mutex);
}

static void note_refusal(struct stack_sampler *sampler, int pid)
{
    struct proc_status status;
    struct error reason, text;

    if (!proc_status(pid, &status) || !status.image)
        return; /* It has ended, or is ending. */
    if (proc_access_check_yama(!process_tree_is_attached(sampler->options.tree), &reason))
        error_set(&reason, "its memory may not be read, as when a program is setuid or another "
                           "user's");
    error_set(&text, "There are no stack samples of %s: %s.", status.name, reason.message);
    note(sampler, NOTE_REFUSED, &text);
}

static void note_shortfalls(struct stack_sampler *sampler, int64_t age)
{
    const struct sampling_context *context = &sampler->context;
    bool is_native = context->unsampled_native >= WORTH_TELLING;
    struct error reason, text;

    if (*context->unknown.name) {
        error_set(&text, PYTHON_UNKNOWN_NOTE, context->unknown.name);
        note(sampler, NOTE_UNKNOWN_PYTHON, &text);
    }
    if (context->unsampled_kernel >= WORTH_TELLING &&
        context->unsampled_kernel >= age / KERNEL_SHARE) {
        error_set(&text,
                  "Native code spent much time in the kernel, as in reading cached files, and "
                  "no line has that time. An administrator can let gpuwhy see it, by setting "
                  "kernel.perf_event_paranoid to 1.");
        note(sampler, NOTE_IN_KERNEL, &text);
    }
    if (sampler->has_noted[NOTE_NO_PERF] ||
        (!is_native && (sampler->options.is_traced || context->unsampled_python < WORTH_TELLING)))
        return;
    proc_access_explain_perf(context->perf_failure, &reason);
    error_set(&text, "%s: %s.",
              !is_native
                  ? "A Python line that spins while it waits for the GPU looks like any other"
              : sampler->options.is_traced
                  ? "Running native code has no stack samples, so only the calls on either side "
                    "of it are known"
                  : "Running native code has no stack samples",
              reason.message);
    note(sampler, NOTE_NO_PERF, &text);
}

static void close_member(struct member *member, int64_t now)
{
    if (member->process)
        sampled_process_close(member->process, now);
    member->process = NULL;
}

static void open_member(struct stack_sampler *sampler, struct member *member)
{
    if (member->process || member->refusals == REFUSALS_MAX || proc_runs_this_program(member->pid))
        return;
    member->process = sampled_process_open(&sampler->context, member->pid);
    member->refusals = member->process ? 0 : member->refusals + 1;
    if (member->refusals == REFUSALS_MAX)
        note_refusal(sampler, member->pid);
}

static void discover(struct stack_sampler *sampler, int64_t now)
{
    struct pids pids = process_tree_members(sampler->options.tree);
    __typeof__(sampler->members) old = sampler->members;
    size_t at = 0;

    sampler->members = (__typeof__(old)){0};
    FOR_EACH(pid, pids.list) {
        while (at < old.count && old.at[at].pid < *pid)
            close_member(&old.at[at++], now);
        bool is_known = at < old.count && old.at[at].pid == *pid;
        struct member member = is_known ? old.at[at++] : (struct member){.pid = *pid};
        open_member(sampler, &member);
        ARRAY_PUSH(sampler->members, member);
    }
    while (at < old.count)
        close_member(&old.at[at++], now);
    free(old.at);
    free(pids.list.at);
}

static void close_all(struct stack_sampler *sampler)
{
    FOR_EACH(member, sampler->members)
        close_member(member, clock_now());
    stacks_clear(&sampler->context.reading.stacks);
    map_clear(&sampler->context.intact_stacks);
}

static void sample_all(struct stack_sampler *sampler)
{
    FOR_EACH(member, sampler->members) {
        if (member->process && !sampled_process_sample(member->process, clock_now()))
            close_member(member, clock_now());
    }
    if (stacks_size(&sampler->context.reading.stacks) > TABLE_BYTES_MAX)
        close_all(sampler);
}

/* Returns false if it is time to stop. */
static bool sleep_until(struct stack_sampler *sampler, int64_t time)
{
    struct timespec deadline = clock_deadline(time);

    pthread_mutex_lock(&sampler->mutex);
    while (!sampler->is_stopping &&
           pthread_cond_timedwait(&sampler->wake, &sampler->mutex, &deadline) == 0)
        continue;
    bool goes_on = !sampler->is_stopping && clock_now() < sampler->options.until;
    pthread_mutex_unlock(&sampler->mutex);
    return goes_on;
}

/* A sample stands for half the time until the next. So that time must not follow from what the
 * sample found, as it would from the last round's cost alone. It varies by 40% either way, so that
 * it cannot keep step with a loop of the job's. */
static int64_t next_period(const struct stack_sampler *sampler, int64_t age, int64_t mean_cost,
                           unsigned *seed)
{
    int64_t period = sampler->options.is_traced
                         ? TRACED_PERIOD
                         : MIN(MAX(age / AGE_PER_PERIOD, PERIOD), PERIOD_MAX);

    return MAX(period, CPU_SHARE * mean_cost) / 100 * (60 + rand_r(seed) % 81);
}

/* A thread that wakes on the job's core may have to wait until the job blocks, and would then find
 * it blocked too often. From Linux 6.12, asking for short turns makes it run at once. */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn, deadline, period;
    } scheduling; /* the kernel's struct sched_attr */

    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0)
        return;
    scheduling.turn = SHORT_TURN;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

static void *keep_sampling(void *opaque)
{
    struct stack_sampler *sampler = opaque;
    int64_t began = clock_now(), next_discovery = 0, cpu_time = START_UP_COST, mean_cost = 0;
    unsigned seed = (unsigned)began;

    ask_for_short_turns();
    for (int64_t next = MAX(began + PERIOD, sampler->options.from); sleep_until(sampler, next);) {
        int64_t now = clock_now(), cpu_time_before = cpu_time;
        sampler->context.delay = now - next;
        if (now >= next_discovery) {
            discover(sampler, now);
            next_discovery = now + DISCOVERY_PERIOD;
        }
        sample_all(sampler);
        note_shortfalls(sampler, now - began);
        next = now + next_period(sampler, now - began, mean_cost, &seed);
        cpu_time = MAX(clock_read(CLOCK_THREAD_CPUTIME_ID), START_UP_COST);
        mean_cost += (cpu_time - cpu_time_before - mean_cost) / COST_ROUNDS;
    }
    close_all(sampler);
    symbol_files_free(&sampler->context.reading.files);
    return NULL;
}

struct stack_sampler *stack_sampler_start(const struct stack_sampler_options *options)
{
    struct stack_sampler *sampler = memory_new(sizeof *sampler);
    pthread_condattr_t monotonic;

    sampler->options = *options;
    sampler->context.reading.files.unwinds = true;
    sampler->context.access.channel = options->access;
    sampler->context.take = take_sample;
    pthread_mutex_init(&sampler->mutex, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&sampler->wake, &monotonic);
    if (pthread_create(&sampler->thread, NULL, keep_sampling, sampler) == 0)
        return sampler;
    free(sampler);
    return NULL;
}

void stack_sampler_stop(struct stack_sampler *sampler)
{
    int64_t until = clock_read(CLOCK_REALTIME) + STOP_TIMEOUT;
    struct timespec deadline = {until / SECOND, until % SECOND};

    pthread_mutex_lock(&sampler->mutex);
    sampler->is_stopping = true;
    pthread_cond_signal(&sampler->wake);
    pthread_mutex_unlock(&sampler->mutex);
    if (pthread_timedjoin_np(sampler->thread, NULL, &deadline) != 0)
        pthread_detach(sampler->thread);
}

void stack_sampler_drain(struct stack_sampler *sampler, const struct map *ranks, int rank,
                         struct sink *sink)
{
    char *names[THREAD_STATES];

    pthread_mutex_lock(&sampler->mutex);
    struct harvest harvest = sampler->harvest;
    sampler->harvest = (struct harvest){0};
    pthread_mutex_unlock(&sampler->mutex);

    for (size_t state = 0; state < THREAD_STATES; state++)
        names[state] = (char *)thread_states[state].name;
    FOR_EACH(sample, harvest.samples) {
        const int64_t *own = map_find(ranks, (uint64_t)sample->pid);
        sample->rank = own ? (int32_t)*own : rank;
    }
    FOR_EACH(fact, harvest.notes)
        sink_fact(sink, fact);
    sink_events(sink, &(struct events){harvest.samples.count, harvest.samples.at, THREAD_STATES,
                                       names, NULL, &harvest.stacks});
    free(harvest.samples.at);
    free(harvest.notes.at);
    stacks_free(&harvest.stacks);
}
