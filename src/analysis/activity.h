/* What a job's events add up to: a ledger for each kind, and where each GPU's time went. */
#pragma once

#include "analysis/busy.h"
#include "analysis/gaps.h"
#include "analysis/launches.h"
#include "analysis/meetings.h"
#include "analysis/messages.h"
#include "analysis/specimen.h"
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
    struct gaps gaps;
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
    struct ranks ranks;
    struct messages messages;
    int64_t count;
    int64_t start, end;

    struct specimens *specimens; /* are given the work of GPUs with power readings; or NULL */
    bool keeps_all_work;         /* and of those with none yet */
    struct doings doings;
    struct map workers; /* the set of (pid, device) that had work */
    struct launches launches;
    struct meetings meetings;
    int64_t stretch_allowance;
    ARRAY(struct named_rows) named;
};

struct activity *activity_new(void);

/* `source` is their file. An event with no rank is rank 0's. */
void activity_add(struct activity *activity, const struct events *events, int source);
void activity_end_file(struct activity *activity);

/* Gives the sink a note for each figure that is in doubt. */
void activity_finish(struct activity *activity, struct sink *notes);
void activity_free(struct activity *activity);

/* NULL if nothing is known to have run on it. */
const struct busy *activity_busy(const struct activity *activity, int device);
bool activity_worked_on(const struct activity *activity, int pid, int device);
