/* What is kept of each device's readings over a whole recording. Its memory grows with the number
 * of devices and files, and not with time. */
#pragma once

#include "analysis/trends/gpu_trend.h"
#include "base/map.h"
#include "model/sink.h"

/* When a device or a file gave readings. Times are 0 if it gave none. */
struct presence {
    struct interval span;
    int64_t newest_then; /* the whole job's latest reading, when the last of these arrived */
};

struct device_trend {
    size_t source; /* the file that described it last */
    int64_t run;
    struct presence presence;
    struct gpu_trend *gpu;   /* for a GPU; or NULL */
    struct leak_finder *ram; /* for a host, or a job's processes; or NULL */
    uint64_t host;           /* the hash of its name */
};

struct file_trend {
    struct presence presence;
    bool is_closed;
};

struct trend_log {
    struct sink sink;
    ARRAY(struct device_trend) devices; /* by id */
    ARRAY(struct file_trend) files;     /* by source */
    int64_t newest;                     /* the latest reading of all */

    struct {
        size_t source;
        int64_t run, interval;
    } file;           /* that is being read */
    struct map hosts; /* from the hash of a host's name to its device's id */
};

struct trend_log *trend_log_new(void);
struct sink *trend_log_sink(struct trend_log *log);

/* NULL unless the device is a GPU. */
static inline const struct gpu_trend *trend_log_gpu(const struct trend_log *log, int device)
{
    return (size_t)device < log->devices.count ? log->devices.at[device].gpu : NULL;
}

void trend_log_free(struct trend_log *log);
