#include "analysis/trends/gpu_job.h"

#include "base/clock.h"
#include "base/units.h"

#define IDLE 0.05
#define DIP 0.25            /* of the job's mean utilization */
#define PERIODIC_SHARE 0.01 /* of the job's time */

/* Shares of the memory that the job had, above the baseline. */
#define SAME_MEMORY 0.95
#define HELD 0.75
#define FREED 0.25

#define LEAST_OWN_MEMORY (128.0 * MIB)
#define BETWEEN_JOBS 600.0 /* idle seconds that part two jobs, where memory is unknown */

enum { FEWEST_SAMPLES = 5, WELL_KNOWN_SAMPLES = 1000, FEW_DIPS = 16, LONG_PAUSES_MAX = 8 };

static bool is_long(const struct pause *pause)
{
    return pause->lost.seconds >= SHORTEST_STALL && pause->samples >= FEWEST_SAMPLES;
}

/* NaN if unknown. Sampling may begin with the job's memory in use, which is then no baseline. */
static double memory_share(const struct gpu_job *job, double memory, double baseline)
{
    double had = job->workload.memory;

    baseline = had - baseline >= LEAST_OWN_MEMORY ? baseline : 0;
    return had > 0 ? (memory - baseline) / (had - baseline) : NAN;
}

/* It tries the sample on a copy of the finder. */
static bool ends_long_idleness(struct pause_finder pauses, const struct gpu_sample *sample)
{
    struct pause ended;

    return sample->use >= IDLE && pause_finder_take(&pauses, sample, LOAD_WORK, &ended) &&
           !pause_is_spin(&ended) && ended.lost.seconds >= BETWEEN_JOBS;
}

bool gpu_job_has_left(const struct gpu_job *job, const struct gpu_sample *sample, double baseline)
{
    const struct pause *pause = &job->pauses.current;

    if (!job->work.end || (sample->use >= IDLE && pause->samples == 0))
        return false;
    double share = memory_share(job, sample->memory, baseline);
    if (isnan(share))
        return ends_long_idleness(job->pauses, sample);
    /* A job may empty its cache as it begins a checkpoint, but hardly later. */
    return share < FREED || (share < HELD && (sample->memory <= LEFTOVER_MEMORY ||
                                              (is_long(pause) && !job->has_shrunk)));
}

/* What looks like spinning may be the next job, if that is a lighter one. */
static enum spin find_spin(const struct gpu_job *job, const struct gpu_sample *sample)
{
    const struct pause *pause = &job->pauses.current;
    enum spin spin = workload_spin_of_sample(&job->workload, sample, pause);
    double memory = job->workload.memory;

    if (spin == SPIN_NONE || (memory > 0 && fabs(sample->memory - memory) > (1 - HELD) * memory))
        return SPIN_NONE;
    bool follows_idleness = pause->spins == 0 && is_long(pause);
    return follows_idleness && (memory == 0 || spin == SPIN_POSSIBLE) ? SPIN_NONE : spin;
}

static void rank_pause(struct gpu_job *job, double seconds)
{
    for (size_t i = 0; i < LENGTH(job->longest); i++) {
        double shorter = MIN(seconds, job->longest[i]);
        job->longest[i] = MAX(seconds, job->longest[i]);
        seconds = shorter;
    }
}

static void keep_long_pause(struct gpu_job *job, const struct pause *pause)
{
    struct long_pause kept = {*pause, job->workload, job->has_shrunk};
    struct long_pause *shortest = job->long_pauses.at;

    if (job->long_pauses.count < LONG_PAUSES_MAX) {
        ARRAY_PUSH(job->long_pauses, kept);
        return;
    }
    FOR_EACH(other, job->long_pauses)
        shortest = other->pause.lost.seconds < shortest->pause.lost.seconds ? other : shortest;
    if (shortest && pause->lost.seconds > shortest->pause.lost.seconds)
        *shortest = kept;
}

/* Spinning that ends in work was a lighter phase, unless it is clear. */
static void end_pause(struct gpu_job *job, const struct pause *pause)
{
    if (is_long(pause))
        keep_long_pause(job, pause);
    job->has_shrunk = false;
    if (pause_is_spin(pause) && workload_spin_of_pause(&job->workload, pause) < SPIN_CLEAR) {
        job->workload.seconds += pause->lost.seconds;
        job->workload.busy_seconds += pause->lost.busy_seconds;
        return;
    }
    rank_pause(job, pause->lost.seconds);
    job->long_seconds += is_long(pause) ? pause->lost.seconds : 0;
    job->long_count += is_long(pause);
}

/* Idleness does not continue what may well have been work. */
static void end_doubtful_spin(struct gpu_job *job)
{
    const struct pause *pause = &job->pauses.current;

    if (!pause_is_spin(pause) || workload_spin_of_pause(&job->workload, pause) >= SPIN_LIKELY)
        return;
    end_pause(job, pause);
    job->pauses = (struct pause_finder){0};
}

static void find_dips(struct gpu_job *job, const struct gpu_sample *sample, enum spin spin)
{
    const struct mean *use = &job->workload.use;
    bool is_low = sample->use < IDLE || sample->use * use->count < DIP * use->sum;
    enum load load = is_low ? LOAD_IDLE : spin == SPIN_CLEAR ? LOAD_SPIN : LOAD_WORK;
    struct pause dip;

    if (pause_finder_take(&job->dips, sample, load, &dip))
        periodicity_add(&job->periodicity, &dip);
}

void gpu_job_take(struct gpu_job *job, const struct gpu_sample *sample, double baseline)
{
    enum spin spin = find_spin(job, sample);
    enum load load = sample->use < IDLE ? LOAD_IDLE : spin != SPIN_NONE ? LOAD_SPIN : LOAD_WORK;
    struct pause ended;

    if (load == LOAD_IDLE && !job->work.end)
        return;
    if (load == LOAD_IDLE) {
        end_doubtful_spin(job);
        job->has_shrunk |= memory_share(job, sample->memory, baseline) < HELD;
    }
    find_dips(job, sample, spin);
    if (pause_finder_take(&job->pauses, sample, load, &ended))
        end_pause(job, &ended);
    if (job->pauses.current.samples > 0)
        return;
    job->work = (struct interval){job->work.end ? job->work.start : sample->span.start,
                                  MAX(sample->span.end, 1)};
    workload_add(&job->workload, sample);
}

bool gpu_job_plain_work(const struct gpu_job *job, struct plain_work *least)
{
    const struct workload *workload = &job->workload;

    if (workload->use.count < WELL_KNOWN_SAMPLES || job->pauses.current.samples > 0 ||
        job->dips.current.samples > 0)
        return false;
    *least =
        (struct plain_work){MAX(IDLE, DIP * mean_of(workload->use)),
                            workload_least_working_watts(workload), SAME_MEMORY * workload->memory};
    return true;
}

bool gpu_job_current_pause(const struct gpu_job *job, struct long_pause *pause)
{
    *pause = (struct long_pause){job->pauses.current, job->workload, job->has_shrunk};
    return is_long(&pause->pause);
}

struct periodic_stall gpu_job_periodic_stall(const struct gpu_job *job)
{
    struct periodic_stall series = periodicity_find(&job->periodicity);
    bool is_costly =
        series.lost.seconds >= PERIODIC_SHARE * clock_seconds(job->work.end - job->work.start);
    /* Among many irregular pauses, a few may be regular by chance. */
    bool may_be_chance =
        series.dips < FEW_DIPS && job->long_seconds - job->longest[0] > 2 * series.lost.seconds;

    return is_costly && !may_be_chance ? series : (struct periodic_stall){0};
}

void gpu_job_clear(struct gpu_job *job)
{
    periodicity_clear(&job->periodicity);
    free(job->long_pauses.at);
    *job = (struct gpu_job){0};
}
