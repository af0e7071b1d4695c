/* What a job's events add up to: a ledger for each kind, and where each GPU's time went. */
#pragma once

#include "analysis/busy.h"
#include "analysis/launches.h"
#include "model/sink.h"

enum ledger_kind {
    LEDGER_KERNELS,
    LEDGER_TRANSFERS,
    LEDGER_API,
    LEDGER_RANGES,
    LEDGER_FOLDED, /* the same ranges, without per-call suffixes */
    LEDGER_MARKS,
    LEDGER_MPI,
    LEDGER_OPENACC,
    LEDGER_KINDS,
};

struct gpu_activity {
    struct busy busy;
    bool has_context;
};

/* Where the events that have one of a batch's names are counted. */
struct named_rows {
    struct ledger_row *row, *folded;
    int kind; /* of those events, plus one */
};

struct activity {
    struct order order;
    struct ledger ledgers[LEDGER_KINDS];
    ARRAY(struct gpu_activity) gpus; /* by device id */
    struct map ranks;                /* those with events */
    int64_t count;
    int64_t start, end;

    struct launches launches;
    int64_t stretch_allowance;
    ARRAY(struct named_rows) named;
};

struct activity *activity_new(void);

/* `rank` is for events that name none. */
void activity_add(struct activity *activity, const struct events *events, int rank);
void activity_end_file(struct activity *activity);

/* Gives the sink a note for each figure that is in doubt. */
void activity_finish(struct activity *activity, struct sink *notes);
void activity_free(struct activity *activity);

/* NULL if nothing is known to have run on it. */
const struct busy *activity_busy(const struct activity *activity, int device);
