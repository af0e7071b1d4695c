/* Describes the job from its launcher's and scheduler's environment variables, and names its
 * output. */
#pragma once

#include "base/buffer.h"
#include "model/fact.h"

/* Fills in the id, host, rank, start, command and environment. `command` may be NULL. */
struct job launch_describe(enum job_mode mode, char *const *command);

/* The same for a process that is already running. Another user's arguments are left out. */
struct job launch_describe_running(int pid);

/* The environment that says which GPUs a running process was given: NULL for our own, or else
 * `storage`. That is left empty for a process in another container or Slurm job, where the same
 * numbers mean other GPUs. */
const struct buffer *launch_environment_of_running(int pid, struct buffer *storage);

/* Whether the job is one rank of a larger one. */
bool launch_is_one_of_several(const struct job *job);

/* Whether its recording ends with a summary: rank 0's does. Spark's driver, alone, shows nothing.
 */
bool launch_has_summary(const struct job *job);

/* Whether we are a rank, or the command is a launcher that starts some. */
bool launch_has_ranks(char *const *command);

/* The kind of launcher that the command's program is, such as mpirun or torchrun. */
enum launcher { LAUNCHER_NONE, LAUNCHER_MPI, LAUNCHER_TORCH };
enum launcher launch_kind(char *const *command);

/* Expands %h, %n, %p, %r, %q{VAR} and %% in `pattern`, or makes the default name if that is NULL.
 * Among several ranks, a name that would be the same for two of them gets the rank inserted. */
bool launch_output_name(const struct job *job, const char *pattern, struct buffer *name,
                        struct error *error);

/* Makes "out.csv" into "out.PART.csv". */
void launch_insert_in_name(struct buffer *name, const char *part);
