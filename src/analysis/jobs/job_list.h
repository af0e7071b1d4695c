/* Many jobs, a row for each, and their totals by user, account, partition or label. */
#pragma once

#include "analysis/result/summary.h"

/* Its texts are its own, and empty if unknown. */
struct job_row {
    char *id, *name, *user, *account, *partition, *batch, *labels;
    char *path;          /* of its first file */
    const char *finding; /* the id of the first, or NULL */
    int64_t start;       /* UNKNOWN if the job has no date */
    struct summary summary;
    bool is_all_clear; /* as in struct findings */
    bool is_allocation;
    bool is_within_allocation; /* which has a row too, so that totals must not count this one */
};

struct job_group {
    char *name; /* empty for the jobs that lack the key */
    int64_t jobs, jobs_without_energy;
    double gpu_seconds, idle_gpu_seconds, joules; /* of the jobs that have the figure; or NaN */
};

struct job_list {
    ARRAY(struct job_row) rows;
    ARRAY(struct job_group) groups; /* the most GPU time first */
    struct job_group total;
};

struct job_row job_list_row_of(const struct result *result, const char *path);

/* Whether the key is "user", "account" or "partition". Any other is a label's. */
bool job_list_is_field(const char *key);

/* Finds the total and, unless `key` is NULL, the groups. */
void job_list_add_up(struct job_list *list, const char *key);

void job_list_free(struct job_list *list);
