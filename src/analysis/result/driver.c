#include "analysis/result/driver.h"

#include <math.h>

#define IDLE_SHARE 0.25   /* of the job, in which no GPU worked */
#define DRIVER_SHARE 0.25 /* of that; the rest may well be Spark starting */

/* A driver that is short of a core, or reads files, shows in its stacks and not in its CPU time.
 * Those are of the whole job, so only what cannot have been beside a GPU's work counts. */
double driver_seconds_alone(const struct result *result)
{
    const struct overlap *overlap = &result->sampled_overlaps.whole;
    const struct driver_cpu *cpu = &result->driver_cpu;
    double seconds = fmax(cpu->driver, clock_seconds(result->accounts.sampled.driver_time) -
                                           (overlap->seconds - overlap->none_busy));

    if (!cpu->is_known || overlap->mean_busy == 0 ||
        overlap->none_busy < IDLE_SHARE * overlap->seconds ||
        seconds < DRIVER_SHARE * overlap->none_busy || seconds < cpu->busiest_executor)
        return 0;
    return fmin(seconds, overlap->none_busy);
}

const char *driver_words(const struct result *result)
{
    const struct places *places = &result->accounts.sampled.driver;

    return places->count > 0 && places->at[0].is_waiting ? "and the driver kept them waiting"
                                                         : "and the driver did";
}
