/* Sorts files into runs and jobs, as model/job.h defines those, and chooses one job. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "model/job.h"

/* A log's local times may have been read in the wrong zone. */
#define JOB_ZONE_DOUBT DAY

struct job_file {
    char *path;
    /* As the file first says it. With no date, `start` is when the file was last written. */
    struct job job;
    int64_t end; /* 0 until it is looked for */
    bool dated;
    bool is_backup;  /* a later recording took its name */
    bool is_regular; /* and so can be read again */
    int run;
    int place; /* among the hosts: the lowest rank of its own */
};

struct job_files {
    ARRAY(struct job_file) list;
    struct buffer other_jobs; /* a sentence about those of a folder that were passed over */
};

/* Keeps one job of a folder's files: all the runs that `wanted` names or, if that is NULL, the
 * newest run, with the rest of its batch job if that was requeued. Fails if there is none. */
bool job_files_choose(struct job_files *files, const char *wanted, const char *folder,
                      struct error *error);

/* Sets each file's run, drops copies, and puts the files in the order in which
 * merge.h needs them. Returns how many runs there are. */
int job_files_arrange(struct job_files *files);

/* Fails, listing the jobs, if arranged files are not all of one. Their ends must be known. With
 * `whole_batch`, any runs of one batch job are. */
bool job_files_check(const struct job_files *files, bool whole_batch, struct error *error);

void job_files_free(struct job_files *files);
