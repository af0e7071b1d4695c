/* Tells whether a job's logs are still being written. A log has no end of its own, so that goes by
 * whether it grows, and how regularly. Times are in nanoseconds, by this host's clock. */
#pragma once

#include "source/job_file.h"

/* After reading logs, a view rests for so many times as long. */
enum { LOG_REST = 3 };

/* Zero it for each job. */
struct log_watch {
    uint64_t size;     /* of all the logs, at the last look */
    int64_t grew;      /* when they last did; 0 before the first look */
    int64_t period;    /* between the last two times that they grew */
    int64_t ends;      /* when they count as finished, unless they grow */
    int64_t read_time; /* how long they take to read, which the owner keeps up to date */
};

/* False unless the files are all logs, and are being written. */
bool log_watch_look(struct log_watch *watch, const struct job_files *files);

/* How long it may be until the logs' next rows have been read. */
int64_t log_watch_lag(const struct log_watch *watch);
