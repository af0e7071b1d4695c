/* The part of the result that says how readings changed over a whole recording: where work stopped,
 * where memory kept growing, and which hosts fell silent. In a live view it has only what is still
 * going on. An int64_t time is in nanoseconds. docs/findings.md gives the thresholds. */
#pragma once

#include <stdbool.h>

#include "analysis/stats/interval.h"
#include "base/memory.h"
#include "base/units.h"

/* What a driver and a display may keep of a GPU's memory, in bytes. */
#define LEFTOVER_MEMORY (1.25 * GIB)

/* Time in which a GPU did no work, or next to none. */
struct downtime {
    struct interval when;
    double seconds;      /* of `when` that were lost; gaps in sampling do not count */
    double busy_seconds; /* of those, for which its utilization shows it as busy all the same */
    double joules;       /* NaN if unknown */
};

/* A GPU's memory is in bytes or, where a log gives only a share, in percent. */
struct memory_size {
    double amount; /* NaN if unknown */
    bool is_percent;
};

enum stall_end {
    STALL_RESUMED,   /* the work went on */
    STALL_FREED,     /* the memory was freed, and it is not known why */
    STALL_SUCCEEDED, /* the command ended with status 0 */
    STALL_KILLED,    /* the command ended otherwise */
    STALL_LASTS,     /* until the last sample */
};

/* A GPU that had worked stood idle with its memory held, or spun. */
struct stall {
    int device;
    struct downtime lost;
    enum stall_end end;
    bool spins;           /* it showed as busy, on little power */
    bool after_bursts;    /* its job had often paused before, as a server does */
    bool is_certain;      /* if not, it counts only because another GPU stalled with it */
    double working_watts; /* its mean power before; NaN if unknown */
    double spin_watts;    /* its mean power while it spun */
    struct memory_size held;
};

static inline bool stall_is_fatal(const struct stall *stall)
{
    return stall->end == STALL_KILLED || stall->end == STALL_LASTS;
}

enum { INCIDENTS_DESCRIBED = 4 }; /* later ones have no `left` */

/* The stalls of GPUs that stopped together. */
struct incident {
    ARRAY(struct stall) stalls;
    struct stall main; /* the longest that is certain, and fatal if any is */
    ARRAY(int) left;   /* the devices whose memory was freed as these began to spin */
    double seconds;    /* lost on all its GPUs */
};

/* Dips in one GPU's work that come at a steady period. */
struct periodic_stall {
    int device;
    struct downtime lost;
    double dips, periods; /* how many dips there were, and how many periods were measured */
    double period;        /* the mean, in seconds */
};

/* Memory that kept growing: a GPU's, a host's, or that of a job's processes. */
struct memory_growth {
    int device;
    struct interval when;
    struct memory_size from, to, capacity;
    double rate;         /* per second */
    double seconds_left; /* after `when`, until it is full; NaN if unknown */
    bool was_freed;
    bool was_full; /* nearly, at its end */
};

/* A host whose readings stop, while another's go on. */
struct silent_host {
    int source;              /* a file of that host */
    const char *name;        /* empty if the file does not say */
    ARRAY(int) gpus, ranks;  /* device ids, and the ranks that did not end */
    struct interval silence; /* from its last reading to the other host's */
};

struct trends {
    ARRAY(struct incident) incidents;        /* the fatal ones first, and then the costliest */
    ARRAY(struct periodic_stall) periodic;   /* by period; at most one for each GPU */
    ARRAY(struct memory_growth) growths;     /* the soonest to run out first */
    ARRAY(struct silent_host) silent_hosts;  /* the earliest first */
    ARRAY(ARRAY(struct downtime)) downtimes; /* by device id: its stalls, periodic or not */

    bool may_be_stalling; /* at its last sample, a GPU has stopped working, but is not `stalled` */
    bool end_is_unknown;  /* likewise, and there is no reading of its memory */
};

/* Whether a GPU has a stall, periodic or not. */
bool trends_has_downtime(const struct trends *trends, int device);

/* The part of a GPU's stalls, periodic or not, that lies within a span. */
struct downtime trends_downtime(const struct trends *trends, int device, struct interval span);

/* The stall that was the end of the job's work, or NULL. */
const struct stall *trends_fatal_stall(const struct trends *trends);

void trends_free(struct trends *trends);
