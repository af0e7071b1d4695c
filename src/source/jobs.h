/* Sorts files into runs and jobs, as model/job.h defines those, and chooses one job. */
#pragma once

#include "base/clock.h"
#include "model/job.h"
#include "source/job_file.h"

/* How far off a log's times may be, if they were read in the wrong time zone. */
#define JOB_ZONE_DOUBT DAY

/* Keeps one job of a folder's files: all the runs that `wanted` names or, if `wanted` is NULL, the
 * newest run, with the rest of its batch job if the batch job was requeued. Fails if there is no
 * such job. */
bool jobs_choose(struct job_files *files, const char *wanted, const char *folder,
                 struct error *error);

/* Sets each file's run, drops duplicate files, and puts the files in the order in which merge.h
 * needs them. Returns how many runs there are. */
int jobs_arrange(struct job_files *files);

/* Fails, listing the jobs, if arranged files are not all of one job. Each file's `end` must be set.
 * With `whole_batch`, all the runs of a batch job count as one job. */
bool jobs_check(const struct job_files *files, bool whole_batch, struct error *error);
