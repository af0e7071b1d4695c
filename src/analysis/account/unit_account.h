/* Follows one unit's slices: its hosts, each GPU's causes and each process's replay. */
#pragma once

#include "analysis/account/causes.h"
#include "analysis/account/missing_work.h"
#include "analysis/account/replay.h"
#include "analysis/account/unit_paths.h"
#include "analysis/pass.h"

struct process_account {
    struct replay replay;
    struct missing_work missing;
    int64_t last_call;     /* when its last call ended */
    int64_t end;           /* of its last host slice */
    int64_t paused_at;     /* when its tracing paused, until its next host slice; or 0 */
    int64_t resumes_at;    /* at the latest: the end of a pause that has a length, or TIME_MAX */
    uint32_t launchers[2]; /* the last thread to launch, and the one before; each plus one */
};

/* Zero it. */
struct unit_account {
    const struct pass_context *context;
    struct hosts hosts;
    struct thread_samples samples;
    ARRAY(struct gpu_causes) gpus;           /* by their numbers in the timeline */
    ARRAY(struct process_account) processes; /* likewise */
    ARRAY(bool) has_worked;                  /* by stream */
    ARRAY(int64_t) gpu_time;                 /* by the stack that launched it */
    struct launch_totals launches;           /* only for call paths */

    int file;             /* of the last slice, or -1 */
    int64_t run;          /* the latest that has begun */
    struct interval span; /* of that run, so far */
};

void unit_account_begin(struct unit_account *unit, const struct pass_context *context);
void unit_account_add(struct unit_account *unit, const struct slices *slices);
void unit_account_add_samples(struct unit_account *unit, const struct slices *samples);

/* Ends the GPUs' causes and the replays. */
void unit_account_end(struct unit_account *unit, const struct tracks *tracks);

void unit_account_free(struct unit_account *unit);
