/* The analyzer: a child of the supervisor that summarises the closed recording. It only reads, so a
 * crash, a hang or a kill costs the summary and none of the recording.
 *
 * It has two sockets. On the channel it sends the summary to the supervisor. On the link it gets
 * a descriptor for the recording from the recorder, and answers with each GPU's result; so the
 * supervisor itself never holds a file that could hang it. The kernel kills the analyzer if the
 * supervisor dies. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "model/device.h"

/* What a power trace's text files need from the analysis. */
struct gpu_result {
    struct device_label label;
    bool in_job;
    double joules; /* NaN if it is unknown */
};

struct gpu_results {
    ARRAY(struct gpu_result) list;
};

/* The analysis itself. It is a callback so that nothing in this folder depends on it. */
struct analyzer_task {
    /* Runs in the analyzer, and fills in the fields below. The descriptor can be a pipe's. */
    bool (*run)(struct analyzer_task *analysis, int recording, struct error *error);
    struct buffer summary;
    bool has_events;
    struct gpu_results gpus; /* sent to the recorder; the two fields above go to the supervisor */
};

/* The supervisor's view of the analyzer. */
struct analyzer {
    pid_t pid;   /* 0 unless it has started and not been reaped */
    int channel; /* -1 unless its answer is awaited */
    struct analyzer_task *analysis;
    int wait_status; /* set by whoever reaps it */
    bool answered;
    struct error error; /* why it was given up, if it was */

    int64_t began, deadline;
    bool interrupted;
    int64_t cpu_ticks, last_progress; /* its CPU time in clock ticks, and when it last ran */
};

/* Starts the analyzer, with `limit` ns to finish. If it cannot be started, `channel` stays -1. */
void analyzer_start(struct analyzer *analyzer, struct analyzer_task *analysis, int link,
                    int64_t limit);

/* Call it when the channel is readable. */
void analyzer_take_message(struct analyzer *analyzer);

/* Brings the deadline forward to at most `grace` from now, because of a signal. */
void analyzer_interrupt(struct analyzer *analyzer, int64_t grace);

/* Stops awaiting an analyzer that has passed its deadline, or has used no CPU for 10 s, as on a
 * hung file system. Call it often. */
void analyzer_check(struct analyzer *analyzer);

/* Call it once `channel` is -1. Fails, saying why, unless the analyzer sent its summary. */
bool analyzer_succeeded(const struct analyzer *analyzer, struct error *error);

/* For the recorder: waits on its end of the link. Returns false if the analysis gave no results.
 * The caller frees list.at. */
bool analyzer_receive_gpus(int link, struct gpu_results *gpus);
