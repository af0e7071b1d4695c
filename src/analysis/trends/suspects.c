#include "analysis/trends/suspects.h"

#include "base/clock.h"

/* A pause is a stall once it is a share of the job's working time, or else these many seconds. A
 * job that comes back or leaves by itself may have been saving its results, so it gets longer. */
#define FATAL_SHARE (1.0 / 3)
#define FATAL_STALL 300.0
#define PASSING_SHARE 0.5
#define PASSING_STALL 900.0
#define PASSING_SPIN 480.0 /* PyTorch gives up on NCCL after 600 */

/* It must also be so many times as long as the job's usual pauses, or as its periodic ones. */
#define UNUSUAL 3.0
#define UNUSUAL_IF_BURSTY 10.0
#define LONGER_THAN_PERIODIC 2.0
#define NEVER_USUAL 1800.0 /* seconds, for a job that works steadily */
#define NEVER_USUAL_SAMPLES 30

/* A job is bursty by the time in its irregular long pauses, as a share of its busy time. */
#define BURSTY_SHARE 0.1  /* of many pauses, without the two longest */
#define WAITING_SHARE 1.0 /* of any number, without the longest */
#define STEADY_USE 0.5

enum { MANY_PAUSES = 6, SUSPECTS_MAX = 16 };

/* What is normal for a job. Times are in seconds. */
struct habits {
    const struct gpu_job *job;
    double periodic_pause; /* or 0 */
    bool is_bursty;
    bool mostly_waits; /* and so is bursty too */
};

static struct habits find_habits(const struct gpu_job *job, const struct periodic_stall *periodic)
{
    double current = job->pauses.current.lost.seconds, busy = job->workload.busy_seconds;
    double but_one =
        job->long_seconds - periodic->lost.seconds + current - fmax(job->longest[0], current);
    double but_two = but_one - fmax(job->longest[1], fmin(job->longest[0], current));
    bool mostly_waits = but_one >= WAITING_SHARE * busy;

    return (struct habits){
        .job = job,
        .periodic_pause = periodic->dips > 0 ? periodic->lost.seconds / periodic->dips : 0,
        .is_bursty =
            mostly_waits || (job->long_count >= MANY_PAUSES && but_two >= BURSTY_SHARE * busy),
        .mostly_waits = mostly_waits};
}

/* One other pause may be a stall too, so the second longest of the others is what is usual. */
static bool is_unusual(const struct habits *habits, const struct pause *pause, bool resumed)
{
    const double *longest = habits->job->longest;
    double seconds = pause->lost.seconds;
    double usual = resumed && seconds >= longest[1] ? longest[2] : longest[1];
    bool is_never_usual = seconds >= NEVER_USUAL && pause->samples >= NEVER_USUAL_SAMPLES;

    if (habits->is_bursty)
        return !resumed && seconds >= UNUSUAL * longest[0];
    return seconds >= LONGER_THAN_PERIODIC * habits->periodic_pause &&
           (seconds >= UNUSUAL * usual || is_never_usual);
}

/* For a pause that is known to be neither work nor the job's end. */
static void weigh(const struct habits *habits, const struct long_pause *known,
                  struct suspect *suspect)
{
    const struct gpu_job *job = habits->job;
    struct stall *stall = &suspect->stall;
    double seconds = stall->lost.seconds, worked = job->workload.seconds;
    double passing = fmin(PASSING_SHARE * worked, stall->spins ? PASSING_SPIN : PASSING_STALL);
    bool is_start_up = known->before.seconds < fmin(seconds / 4, FATAL_STALL);
    bool is_steady =
        stall->spins || (!habits->is_bursty && mean_of(known->before.use) >= STEADY_USE);

    stall->is_certain =
        seconds >= passing && is_steady && !(is_start_up && stall->end == STALL_RESUMED);
    if (stall->after_bursts)
        suspect->is_certain_if_fatal =
            seconds >= UNUSUAL_IF_BURSTY * job->longest[0] &&
            (!habits->mostly_waits || seconds >= (worked + job->long_seconds) / 2);
    else
        suspect->is_certain_if_fatal = seconds >= fmin(FATAL_SHARE * worked, FATAL_STALL);
}

static void add_pause(struct suspects *suspects, const struct habits *habits,
                      const struct long_pause *known, enum stall_end end)
{
    const struct pause *pause = &known->pause;
    const struct workload *before = &known->before;
    bool spins = pause_is_spin(pause), resumed = end == STALL_RESUMED;
    struct suspect suspect = {
        .stall = {
            .lost = pause->lost,
            .end = end,
            .spins = spins,
            .after_bursts = habits->is_bursty && !spins,
            .working_watts = mean_of(before->watts),
            .spin_watts = spins ? pause->spin_watts / (double)pause->spins : NAN,
            .held = {.amount = before->memory > 0 && !known->has_shrunk ? before->memory : NAN}}};

    if (!workload_is_known(before) || !is_unusual(habits, pause, resumed))
        return;
    if (spins ? workload_spin_of_pause(before, pause) >= (resumed ? SPIN_CLEAR : SPIN_LIKELY)
              : !isnan(suspect.stall.held.amount))
        weigh(habits, known, &suspect);
    ARRAY_PUSH(suspects->list, suspect);
}

static int compare_gravest_first(const void *a, const void *b)
{
    const struct stall *x = &((const struct suspect *)a)->stall,
                       *y = &((const struct suspect *)b)->stall;

    if (x->is_certain != y->is_certain)
        return y->is_certain - x->is_certain;
    if (x->lost.seconds != y->lost.seconds)
        return x->lost.seconds > y->lost.seconds ? -1 : 1;
    return clock_compare(&x->lost.when.start, &y->lost.when.start);
}

void suspects_add(struct suspects *suspects, const struct gpu_job *job,
                  const struct periodic_stall *periodic, enum stall_end end)
{
    struct habits habits = find_habits(job, periodic);
    struct long_pause current;

    FOR_EACH(pause, job->long_pauses)
        add_pause(suspects, &habits, pause, STALL_RESUMED);
    if (suspects->list.count > SUSPECTS_MAX) {
        qsort(suspects->list.at, suspects->list.count, sizeof *suspects->list.at,
              compare_gravest_first);
        suspects->list.count = SUSPECTS_MAX;
    }
    if (gpu_job_current_pause(job, &current))
        add_pause(suspects, &habits, &current, end);
}
