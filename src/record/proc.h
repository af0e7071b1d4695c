/* What /proc says of a process. It may end at any moment, so each of these can fail. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/memory.h"

struct pids {
    ARRAY(int) list;
};

struct proc_status {
    char name[32];
    char state; /* as ps shows it */
    int parent;
    int threads;
    int64_t started;   /* in clock ticks since boot */
    int64_t cpu_ticks; /* its own, and those of the children that it has waited for */
    bool forked;       /* and has not called exec since */
    uint64_t image;    /* a hash of where its code and stack lie, which exec changes; or 0 */
};

/* In bytes. */
struct proc_memory {
    int64_t resident;
    int64_t anonymous; /* the part of that which is neither a file's nor shared memory */
};

/* All processes, in order of pid; none if /proc cannot be read. The caller frees list.at. */
struct pids proc_list(void);

/* The same for a process's threads. */
struct pids proc_list_threads(int pid);

bool proc_status(int pid, struct proc_status *status);

/* Like proc_status(), with only one thread's state and CPU time. */
bool proc_thread_status(int pid, int thread, struct proc_status *status);

/* Its `started`, which tells it from a later process with its pid; or -1 if it has ended. */
int64_t proc_running_since(int pid);

/* Fails for a process that has no address space left, such as one that is exiting. */
bool proc_memory(int pid, struct proc_memory *memory);

/* Its PSS in bytes, or -1. The kernel walks its page tables for this. */
int64_t proc_proportional_size(int pid);

/* Its name, or an empty text. Never its arguments: they may be someone else's secrets, and
 * reading them waits on a lock that a process stuck in the driver holds. */
void proc_name(int pid, char *name, size_t size);

/* Replaces `out` with the content of /proc/PID/FILE and a NUL. It is empty on failure. */
void proc_read(int pid, const char *file, struct buffer *out);

/* Whether a pid from a driver belongs to another pid namespace. Drivers give the host's pids, which
 * inside a container name no process, or by chance the wrong one. */
bool proc_is_foreign(int pid);

/* Whether this process has a child besides `except`. */
bool proc_has_other_child(int except);

/* The process that a thread belongs to, or 0. */
int proc_thread_group(int thread);

/* A thread's id in its own pid namespace. */
int proc_inner_id(int pid, int thread);

/* Whether the process's program has the same path as this one's. */
bool proc_runs_this_program(int pid);

/* The inode that names this process's pid namespace, or 0. */
uint64_t proc_pid_namespace(void);

/* The id of its user, or -1. */
int proc_uid(int pid);

/* The Slurm job that its cgroup names, or -1. */
int64_t proc_slurm_job_of_cgroup(int pid);

/* The Slurm job that its cgroup names, or else its slurmstepd or its environment; or -1. */
int64_t proc_slurm_job(int pid);

/* The 64-digit id of the container that its cgroup names, or an empty text. */
struct container_id {
    char text[65];
};

struct container_id proc_container(int pid);
