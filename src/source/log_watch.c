#include "source/log_watch.h"

#include "base/clock.h"
#include "source/prepare.h"
#include "source/survey.h"

/* For so long without growth, a log still counts as being written: at least, and for all that its
 * sampling interval says. */
#define PATIENCE_LEAST (15 * SECOND)
#define PATIENCE_BY_INTERVAL (2 * MINUTE)

static int64_t patience_for(int64_t interval)
{
    return MIN(MAX(5 * MIN(interval, HOUR), PATIENCE_LEAST), PATIENCE_BY_INTERVAL);
}

/* These take a copy, since learning of a file changes how it is replayed. */

static int64_t interval_of(struct job_file log)
{
    struct error shown_when_replayed;

    prepare_identify(&log, &shown_when_replayed);
    return MAX(log.job.interval, 0);
}

static bool ends_just_now(struct job_file log, int64_t patience)
{
    struct error shown_when_replayed;

    prepare_identify(&log, &shown_when_replayed);
    if (!log.dated || clock_now() - log.written > patience)
        return false;
    survey_log(&log);
    return llabs(clock_now() - log.end) < patience;
}

/* At the first look, only a last row that is dated just now shows that a log is being written. */
bool log_watch_look(struct log_watch *watch, const struct job_files *files)
{
    int64_t now = clock_now(), written = 1, interval = 0;
    uint64_t size = 0;

    FOR_EACH(log, files->list) {
        if (log->is_copy || log->format != FORMAT_LOG)
            return false;
        size += log->size;
        written = MAX(written, MIN(log->written, now));
        interval = MAX(interval, interval_of(*log));
    }
    bool has_grown = watch->grew && size > watch->size;
    if (has_grown) {
        watch->period =
            MIN(written - watch->grew, MAX(PATIENCE_BY_INTERVAL, 2 * MIN(interval, HOUR)));
        watch->period = MAX(watch->period, 0);
    }
    for (size_t i = 0; !watch->grew && !has_grown && i < files->list.count; i++) {
        has_grown = ends_just_now(files->list.at[i], patience_for(interval));
        watch->read_time = clock_now() - now;
    }
    watch->grew = has_grown || !watch->grew ? written : watch->grew;
    watch->ends = has_grown ? now + MAX(patience_for(interval), 3 * watch->period) : watch->ends;
    watch->size = size;
    return now < watch->ends;
}

int64_t log_watch_lag(const struct log_watch *watch)
{
    return MAX(watch->period, (LOG_REST + 1) * watch->read_time);
}
