/* The runs of a job: one, or a batch job's steps and attempts (model/job.h). */
#pragma once

#include "analysis/busy.h"

struct summary;

/* Of the job's processes; NaN if unknown. */
struct job_usage {
    double cores;  /* the mean */
    double memory; /* the peak */
};

struct run {
    const struct job *job; /* of its first file */
    struct interval span;
    int files;
    int exit_code; /* of the rank that failed first, or 0; -1 if none was seen to end */
    int64_t ended; /* when that rank did */
    struct job_usage usage;
};

struct runs {
    ARRAY(struct run) list;  /* from the earliest; empty if no file has a command */
    struct interval command; /* from the first command's start to the last one's end, or all time */
    int64_t paused;          /* the time between runs */
    int64_t attempts;
    struct job_usage usage; /* over all of them */
};

/* Sets summary->runs, and adds a note that names them if there are several. */
void runs_find(struct summary *summary);

/* The time between runs that lies in a span. */
int64_t runs_pauses_within(const struct runs *runs, struct interval span);
