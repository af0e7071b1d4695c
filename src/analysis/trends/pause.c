#include "analysis/trends/pause.h"

#define LEAK 0.02 /* the share of a pause's time in which the GPU may work */

/* The bucket holds the work of a stray reading or two, but only a small share of a short pause. A
 * driver may repeat one reading for a second. */
#define STRAY_SAMPLES 2.5
#define STRAY_SECONDS 1.5
#define STRAY_SHARE 0.05

static void extend(struct pause *pause, const struct gpu_sample *sample, enum load load)
{
    if (pause->samples++ == 0)
        pause->lost.when.start = sample->span.start;
    pause->lost.when.end = sample->span.end;
    pause->lost.seconds += sample->seconds;
    pause->lost.busy_seconds += sample->seconds * sample->use;
    pause->lost.joules += sample->seconds * sample->watts;
    if (load != LOAD_SPIN)
        return;
    pause->spins++;
    pause->spin_watts += sample->watts;
    pause->spin_memory_bus += sample->memory_bus;
}

bool pause_finder_take(struct pause_finder *finder, const struct gpu_sample *sample, enum load load,
                       struct pause *ended)
{
    if (load != LOAD_WORK) {
        finder->bucket = MAX(finder->bucket - LEAK * sample->seconds, 0);
        extend(&finder->current, sample, load);
        return false;
    }
    if (finder->current.samples == 0)
        return false;
    if (finder->bucket == 0)
        finder->clean = finder->current;

    /* A sample that follows a gap stands for no time, but must weigh as much as any other. */
    double seconds = sample->seconds > 0
                         ? sample->seconds
                         : finder->current.lost.seconds / (double)finder->current.samples;
    double stray = MAX(STRAY_SAMPLES * seconds, STRAY_SECONDS);
    finder->bucket += seconds * sample->use;
    if (finder->bucket < MIN(stray, STRAY_SHARE * finder->clean.lost.seconds)) {
        extend(&finder->current, sample, load);
        return false;
    }
    *ended = finder->clean;
    *finder = (struct pause_finder){0};
    return true;
}
