/* Finds all the jobs in some folders, from the first fact of each file. */
#pragma once

#include "source/job_file.h"

struct catalog_job {
    ARRAY(char *) paths;
    char *batch;   /* the batch job, all of whose runs here make the job; or NULL */
    int64_t start; /* or, if its files have no date, when the first was written */
};

struct catalog {
    ARRAY(struct catalog_job) jobs; /* the earliest first */
    ARRAY(char *) unread;           /* for each file that cannot be read, its path and why */
};

/* A path is a file or a folder. In the folders below a folder, only recordings are looked at. */
struct catalog catalog_make(char *const *paths, size_t count, const struct source_options *options);

void catalog_free(struct catalog *catalog);
