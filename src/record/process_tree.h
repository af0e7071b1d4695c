/* Tells which processes belong to the job, and measures their CPU and memory.
 *
 * The supervisor adopts the job's orphans, so the job's processes are the supervisor's descendants.
 * Work that the job starts through srun or a container engine is outside that tree, and is
 * recognised by its Slurm job or its container. Any thread may call these functions. */
#pragma once

#include "record/allocation.h"
#include "record/proc.h"
#include "sensors/sensor.h"

struct process_tree;

/* With `traces_opencl`, a note names any OpenCL loader of the job's that cannot be traced. */
struct process_tree *process_tree_new(int supervisor, const char *program, bool traces_opencl);

/* For a job that is already running: a process and its descendants. The job may have started
 * gpuwhy itself, so the supervisor, its children and `waiter` (detach.h; or 0) are left out. */
struct process_tree *process_tree_attach(int pid, int supervisor, int waiter);
bool process_tree_is_attached(const struct process_tree *tree);

/* Leaves out the descendants that run under a gpuwhy of their own, as a Spark driver's executors do
 * in a local cluster. Call it before the tree is read. */
void process_tree_leave_out_recorded(struct process_tree *tree);

/* For a Slurm job, seen by root: the processes of its steps. A process of its user's that is in no
 * job, as after a login, is the job's too if it is found on a GPU. */
struct process_tree *process_tree_of_allocation(const struct allocation *allocation);

/* Gives the pid of the job's first process. The job may be on a GPU before this is called. */
void process_tree_begin(struct process_tree *tree, int job);

/* Whether process_tree_owner() can answer yet. Until process_tree_begin(), a new process outside
 * the tree could be either someone else's or a launcher's worker. */
bool process_tree_can_classify(struct process_tree *tree, int pid);

enum owner process_tree_owner(struct process_tree *tree, int pid);

/* The processes in the tree, in order of pid. The caller frees list.at. */
struct pids process_tree_members(struct process_tree *tree);

/* Scans the job's processes for a launcher now, so that the worker of a launcher that has just
 * started is not taken for someone else's process. Otherwise launchers are noticed only when the
 * job's CPU use is read. */
void process_tree_look_for_launcher(struct process_tree *tree);

/* The name of a launcher that the job has run, such as "srun" or "docker"; or "". */
const char *process_tree_launcher(struct process_tree *tree);

/* Adds a device for the CPU and memory of the job's processes. */
void process_tree_add_readers(struct process_tree *tree, struct registry *registry);
