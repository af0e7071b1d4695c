#include "analysis/trends/workload.h"

#include "base/units.h"

#define LEAST_WORK 8.0 /* busy seconds */
#define LEAST_MEMORY (256.0 * MIB)
#define MEMORY_LAG 10.0 /* seconds; the last busy samples may come after the memory was freed */

/* A kernel that waits keeps the GPU busy, at its full clock, on a low and steady power, and leaves
 * the memory bus idle. Powers and clocks are shares of the workload's means. */
#define SPIN_USE 0.9
#define SPIN_CLOCK 0.7
#define POWER_WOBBLE 0.1
#define POWER_WITH_IDLE_BUS 0.7
#define POSSIBLE_POWER 0.55
#define LIKELY_POWER 0.45
#define CLEAR_POWER (1.0 / 3)
#define SHARE_OF_LIMIT 0.4
#define IDLE_BUS 0.005
#define BUSY_BUS 0.05

enum { FEWEST_SAMPLES = 5 };

static void add_to_mean(struct mean *mean, double value, int weight)
{
    if (!isnan(value))
        *mean = (struct mean){mean->sum + weight * value, mean->count + weight};
}

void workload_add(struct workload *workload, const struct gpu_sample *sample)
{
    double fall = workload->memory - sample->memory;

    workload->seconds += sample->seconds;
    workload->busy_seconds += sample->seconds * sample->use;
    add_to_mean(&workload->use, sample->use, sample->rows);
    add_to_mean(&workload->watts, sample->watts, sample->rows);
    add_to_mean(&workload->memory_bus, sample->memory_bus, sample->rows);
    add_to_mean(&workload->clock, sample->clock, sample->rows);
    workload->limit_watts = sample->limit_watts;
    if (fall > 0)
        workload->memory -= fall * MIN(sample->seconds, 1) / MEMORY_LAG;
    else if (sample->memory >= LEAST_MEMORY)
        workload->memory = sample->memory;
}

bool workload_is_known(const struct workload *workload)
{
    return workload->busy_seconds >= LEAST_WORK && workload->use.count >= FEWEST_SAMPLES;
}

static enum spin spin_at(const struct workload *workload, double watts, double memory_bus)
{
    double power = watts / mean_of(workload->watts), usual_bus = mean_of(workload->memory_bus);

    if (power <= POWER_WITH_IDLE_BUS && memory_bus < IDLE_BUS && usual_bus > 2 * BUSY_BUS)
        return SPIN_CLEAR;
    /* A phase that is bound by memory draws less too. */
    if (memory_bus > BUSY_BUS && (power > CLEAR_POWER || memory_bus > usual_bus + 2 * BUSY_BUS))
        return SPIN_NONE;
    if (power <= LIKELY_POWER && !(watts > SHARE_OF_LIMIT * workload->limit_watts))
        return power <= CLEAR_POWER ? SPIN_CLEAR : SPIN_LIKELY;
    return power <= POSSIBLE_POWER ? SPIN_POSSIBLE : SPIN_NONE;
}

static bool is_slowed(const struct workload *workload, const struct gpu_sample *sample)
{
    return sample->is_throttled || sample->clock < SPIN_CLOCK * mean_of(workload->clock) ||
           sample->watts > POWER_WITH_IDLE_BUS * sample->limit_watts;
}

static bool wobbles(const struct workload *workload, double watts, const struct pause *pause)
{
    return pause->spins > 0 && fabs(watts - pause->spin_watts / (double)pause->spins) >
                                   POWER_WOBBLE * mean_of(workload->watts);
}

enum spin workload_spin_of_sample(const struct workload *workload, const struct gpu_sample *sample,
                                  const struct pause *pause)
{
    bool draws_less =
        sample->watts * workload->watts.count < POWER_WITH_IDLE_BUS * workload->watts.sum;

    if (!draws_less || sample->use < SPIN_USE || !workload_is_known(workload) ||
        is_slowed(workload, sample) || wobbles(workload, sample->watts, pause))
        return SPIN_NONE;
    return spin_at(workload, sample->watts, sample->memory_bus);
}

double workload_least_working_watts(const struct workload *workload)
{
    return POWER_WITH_IDLE_BUS * mean_of(workload->watts);
}

enum spin workload_spin_of_pause(const struct workload *workload, const struct pause *pause)
{
    return spin_at(workload, pause->spin_watts / (double)pause->spins,
                   pause->spin_memory_bus / (double)pause->spins);
}
