/* What a job is.
 *
 * A *run* is one launch of a command: a process, or the ranks that a launcher started together
 * (model/ranks.h has the launchers). Each rank writes a file, and the files of a run share an id.
 * A *batch job* is a scheduler's, and may hold many runs: its steps, and its attempts if it was
 * requeued. Each attempt's *allocation*, recorded from Slurm's prolog, is one run too, with a file
 * for each host. A *job* is one run, or several runs of one batch job. */
#pragma once

#include "model/fact.h"
#include "model/ranks.h"

/* Sets the batch job's fields and the id, from this process's environment. The host and the rank
 * must be set. `launcher` is the pid of the process that started this host's ranks. */
void job_identify(struct job *job, const struct rank *rank, int launcher);

/* Fills in the batch job's id from the recorded environment, for older recordings that lack the
 * field. */
void job_find_batch(struct job *job);

/* Whether gpuwhy recorded the file. Otherwise it is another tool's. */
bool job_is_recording(const struct job *job);

/* Whether the file records a command, or an allocation, which stands for all that ran in it.
 * Otherwise it monitors a host, or is another tool's. */
bool job_has_command(const struct job *job);

/* A Spark application gets its id only after its driver has begun. So the driver's recording has an
 * id of its own, which its executors' recordings name. */
bool job_is_driver(const struct job *job);

/* An export has an id of its own, so that in a folder it is not mistaken for another file of the
 * original job. */
void job_mark_as_export(struct job *job);
bool job_is_export(const struct job *job);

/* Whether `name` is the job's id, a prefix of the id that ends before a dot, or the batch job's
 * id. */
bool job_is_named(const struct job *job, const char *name);

/* Whether two files that are not the same rank may be of one run. */
bool job_same_run(const struct job *a, const struct job *b);

bool job_same_batch(const struct job *a, const struct job *b);

/* Whether two runs are different steps or attempts of one batch job. Runs that a script or a shell
 * starts within one step are not siblings, since nothing shows that they belong together. */
bool job_are_siblings(const struct job *a, const struct job *b);
