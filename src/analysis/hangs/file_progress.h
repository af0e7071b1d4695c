/* The progress of each process in one recording. Its memory does not grow with the recording's
 * length, so a live view can feed it for days. */
#pragma once

#include "analysis/hangs/process_progress.h"
#include "model/sink.h"
#include "model/stacks.h"

struct file_progress {
    struct sink sink; /* takes the file's facts, samples and events */
    struct job job;
    int64_t run;     /* the files of one run have the same */
    int64_t sampled; /* the last reading of any device */
    /* When its processes were last known to use a CPU, and when that was last measured. */
    int64_t cpu_used, cpu_sampled;

    ARRAY(struct process_progress) processes;
    struct stack_table stacks;
    struct names names;

    /* The rest is private. */
    struct map by_pid;
    size_t kept_processes, kept_stack_bytes; /* after they were last pruned */
    ARRAY(struct batch_name) batch_names;
    ARRAY(struct batch_stack) batch_stacks;
};

struct file_progress *file_progress_new(const struct job *job, int64_t run);

/* Forgets the events, which are about to be read again. */
void file_progress_restart(struct file_progress *file);

void file_progress_free(struct file_progress *file);
