/* A table of events by name. Past a limit, new names are counted together as "(other)". A zeroed
 * ledger is empty. */
#pragma once

#include "analysis/tally.h"
#include "base/names.h"
#include "model/event.h"

enum { LEDGER_NAMES_MAX = 100000 };

/* Of the events that moved a known number of bytes. */
struct ledger_bytes {
    struct tally size;
    struct tally rate; /* bytes a second */
    int64_t time;
    int64_t pageable_count, pageable_bytes, pageable_time;
};

/* Each rank's total time. */
struct ledger_spread {
    int ranks; /* that had any */
    int slowest;
    int64_t min, max;
};

enum energy_basis { BASIS_NONE, BASIS_UNRESOLVED, BASIS_GROUP, BASIS_FITTED, BASIS_INTEGRATED };

/* Of a row's GPU work. It is a figure to show only if the basis is one of the last two. */
struct row_energy {
    enum energy_basis basis;
    double joules, error;
    int64_t time;              /* of the work that had power readings */
    double seconds;            /* the same, less what it shared with other work */
    double measured_seconds;   /* of those, the ones whose energy needed no fit */
    struct ledger_row *joined; /* one that it cannot be told from */
};

struct ledger_row {
    char *name; /* readable, and valid UTF-8 */
    uint32_t number;
    bool launches; /* a call that may put work on a GPU */
    bool launches_many;
    bool exchanges;    /* a call that sends and receives; its bytes are those sent */
    bool communicates; /* a kernel that moves data between GPUs */
    struct tally time;
    struct ledger_bytes *bytes; /* or NULL */
    int64_t unfinished;
    int64_t gpu_time; /* of the work that was launched under a range */
    int64_t gpu_count;
    int32_t detail[3]; /* OpenACC's, from the last event */
    struct ledger_spread spread;
    struct row_energy energy;
    int64_t gap_time; /* for which a GPU waited while the host was in this */

    int rank; /* whose time is being added up, or -1 */
    int64_t rank_time;
};

struct ledger {
    ARRAY(struct ledger_row *) rows; /* by number, until ledger_finish() puts the longest first */
    int64_t count, total;            /* ledger_finish() sets these */
    struct names names;
    ARRAY(struct ledger_row *) touched;
    struct map rank_times;
};

struct ledger_row *ledger_row(struct ledger *ledger, const char *name);

void ledger_add(struct ledger *ledger, struct ledger_row *row, const struct event *event, int rank);

/* NaN if it has no figure of its own. */
double ledger_joules(const struct ledger_row *row);

/* The ranks that have been seen so far have no more events. */
void ledger_end_ranks(struct ledger *ledger);

/* Drops the rows that have no events, and sorts the rest. */
void ledger_finish(struct ledger *ledger, size_t ranks);
void ledger_free(struct ledger *ledger);
