#include "analysis/result/cause_log.h"

#include "analysis/result/account.h"

enum { USUAL_CAUSES_IN_A_BIN = 4 };

void cause_logs_free(struct cause_logs *logs)
{
    FOR_EACH(log, logs->by_device)
        time_log_free(log);
    free(logs->by_device.at);
    if (logs->spool)
        spool_free(logs->spool);
}

/* Returns the cause at `time`, which must not go back, and lowers `until` to where that ends. */
static uint32_t cause_at(struct time_log_reader *reader, int64_t time, int64_t *until)
{
    while (reader->time <= time) {
        if (!time_log_next(reader))
            return CAUSE_NONE;
    }
    *until = MIN(*until, reader->time);
    return reader->tag;
}

static void add_segment(struct cause_strip *strip, int64_t duration, uint32_t cause)
{
    if (strip->segments.count > 0 && strip->segments.at[strip->segments.count - 1].cause == cause)
        strip->segments.at[strip->segments.count - 1].duration += duration;
    else if (duration > 0)
        ARRAY_PUSH(strip->segments, (struct cause_segment){duration, cause});
}

static void add_bin(struct cause_strip *strip, struct time_log_reader *reader, struct interval bin)
{
    int64_t times[CAUSES] = {0};

    for (int64_t at = bin.start, until = bin.end; at < bin.end; at = until, until = bin.end) {
        uint32_t cause = cause_at(reader, at, &until);
        times[cause] += until - at;
    }
    for (uint32_t cause = 0; cause < CAUSES; cause++)
        add_segment(strip, times[cause], cause);
}

struct cause_strip cause_log_read(const struct time_log *log, struct interval span, size_t limit)
{
    struct time_log_reader reader;
    struct cause_strip strip = {0};

    time_log_seek(&reader, log, span.start);
    for (int64_t at = span.start, until = span.end; at < span.end && strip.segments.count <= limit;
         at = until, until = span.end) {
        uint32_t cause = cause_at(&reader, at, &until);
        add_segment(&strip, until - at, cause);
    }
    if (strip.segments.count <= limit)
        return strip;

    strip.segments.count = 0;
    strip.bin = (span.end - span.start) / (int64_t)MAX(limit / USUAL_CAUSES_IN_A_BIN, 1) + 1;
    time_log_seek(&reader, log, span.start);
    for (int64_t at = span.start, until; at < span.end; at = until) {
        until = at + MIN(strip.bin, span.end - at);
        add_bin(&strip, &reader, (struct interval){at, until});
    }
    return strip;
}
