/* Which of the job's processes held which GPU, and whether each worked there or only left a
 * context. Where there is no command, as in a log, `monitor` or `check`, every process counts as
 * the job's. Display servers and MPS are left out. */
#pragma once

#include "analysis/result/result.h"

/* One process on one GPU. */
struct gpu_process {
    const struct device_result *gpu;
    const struct process *process;
    size_t host;          /* the index of its host's first device in result->telemetry.devices */
    int64_t since, until; /* when it held the GPU, inclusive */
    bool stray;           /* it has only a context here, and works on another GPU */
    bool spans_sockets;   /* the process works on GPUs of different sockets */
};

struct gpu_processes {
    ARRAY(struct gpu_process) list; /* by host, pid and GPU */
    bool *worked_on;                /* by device id: the GPU has a process that is not stray */
};

struct gpu_processes gpu_processes_find(const struct result *result);
void gpu_processes_free(struct gpu_processes *processes);

static inline bool gpu_processes_are_one(const struct gpu_process *a, const struct gpu_process *b)
{
    return a->host == b->host && a->process->pid == b->process->pid;
}
