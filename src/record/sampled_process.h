/* Samples all of one process's threads, as they come and go. */
#pragma once

#include "record/sampled_thread.h"

struct sampled_process;

/* NULL if the process's memory cannot be opened. */
struct sampled_process *sampled_process_open(struct sampling_context *context, int pid);

/* Ends each thread's sample, and begins its next. Returns false if the process has ended or called
 * exec, and must be closed. */
bool sampled_process_sample(struct sampled_process *process, int64_t now);

/* Ends each thread's sample, and frees the process. */
void sampled_process_close(struct sampled_process *process, int64_t now);
