/* How to read a job's files, and which part of the job to read. Times are in nanoseconds. */
#pragma once

#include "import/import.h"

/* Tells how many samples and events have been read, and how much of the present read of the files
 * is done, from 0 to 1. It is called on any thread, but on one at a time. */
typedef void progress_callback(void *context, int64_t records, double fraction);

struct source_options {
    struct import_options import;
    const char *job;             /* the id of the job to take; NULL for a folder's newest */
    size_t threads;              /* 0 for the default */
    progress_callback *progress; /* may be NULL */
    void *progress_context;
};

struct selection {
    int64_t from;      /* counted from the job's start */
    int64_t to;        /* likewise; 0 for its end */
    int rank;          /* -1 for all */
    const char *range; /* in place of a span: only while a range of this name is open */
};

#define SELECT_ALL ((struct selection){.rank = -1})

static inline bool selection_is_all(struct selection selection)
{
    return !selection.from && !selection.to && selection.rank < 0 && !selection.range;
}
