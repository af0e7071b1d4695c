/* Detects a jump in a GPU's utilization or memory, as when a process arrives, so that processes can
 * be listed at once. A load that swings up and down counts as one jump in each period. */
#pragma once

#include "base/clock.h"
#include "base/units.h"
#include "model/metric.h"

/* How often processes are listed anyway. */
#define USE_JUMP_PERIOD (2 * SECOND)
#define USE_JUMP_METRICS METRIC_SET(METRIC_UTIL, METRIC_MEM_USED)

/* One GPU's state. Zero it before the first reading. */
struct use_jump {
    struct level {
        int64_t last, peak;
        int64_t since; /* the start of this period; 0 before the first reading */
    } use, memory;
};

static inline bool level_jumps(struct level *level, int64_t time, int64_t value, int64_t step)
{
    if (value < 0)
        return false;
    if (time - level->since >= USE_JUMP_PERIOD) {
        level->peak = level->since ? level->last : value;
        level->since = time;
    }
    bool jumps = value - level->peak >= step;
    level->peak = jumps ? value : level->peak;
    level->last = value;
    return jumps;
}

static inline bool use_jumps(struct use_jump *jump, int64_t time, const struct reading *reading)
{
    /* The smallest CUDA context takes about 70 MiB. */
    bool memory = level_jumps(&jump->memory, time, reading_get(reading, METRIC_MEM_USED), 32 * MIB);
    bool use = level_jumps(&jump->use, time, reading_get(reading, METRIC_UTIL),
                           metric_store(METRIC_UTIL, 10));
    return memory || use;
}
