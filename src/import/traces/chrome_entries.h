/* Turns the entries of a Chrome trace's traceEvents list into events, and holds the events until
 * the whole file has been read. A held event differs from a final one in three ways: its times are
 * the file's plus CHROME_TIME_BIAS, its device is the GPU's number in the file, and it may have the
 * flag CHROME_PID_UNKNOWN. */
#pragma once

#include "base/clock.h"
#include "import/traces/endpoints.h"
#include "import/traces/held_events.h"
#include "import/traces/json_records.h"
#include "import/traces/trace_ids.h"
#include "import/traces/trace_span.h"

/* A file's times may be negative, and a batch's may not. */
#define CHROME_TIME_BIAS (TIME_MAX / 2)

/* An event flag: the GPU operation's `pid` is not a process id. See launch_match.h. */
enum { CHROME_PID_UNKNOWN = 1 << 15 };

enum { CHROME_LOSSES_QUOTED = 3 };

/* Zero it, and initialise `held`. */
struct chrome_entries {
    struct held_events held;
    int64_t count, lost;
    struct chrome_loss {
        size_t line;
        const char *cause;
    } losses[CHROME_LOSSES_QUOTED];
    struct trace_span span; /* of the file's times, other than the 0 that metadata may have */
    struct map gpus;        /* the set of the file's GPU numbers that events use */
    struct map launchers;   /* the set of pids that call a GPU's runtime */
    bool has_unknown_pids;
    ARRAY(struct task) threads;

    struct endpoints endpoints;
    int64_t last_time;
    struct trace_ids ids;
};

/* Entries of no interest are passed over, and those that cannot be used are counted as lost. */
void chrome_entries_add(struct chrome_entries *entries, const struct json_record *entry);

/* `cause` must be a string constant. */
void chrome_entries_lose(struct chrome_entries *entries, size_t line, const char *cause);

/* Pairs the begin and end entries, once all have been added. */
bool chrome_entries_finish(struct chrome_entries *entries, struct error *error);

void chrome_entries_free(struct chrome_entries *entries);
