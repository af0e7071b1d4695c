/* Turns the paths on a command line into the files of one job, in the order in which to read them.
 */
#pragma once

#include "cli/progress.h"
#include "import/import.h"

struct job_file {
    char *path;
    char job[sizeof((struct job *)0)->id];
    char host[sizeof((struct job *)0)->host];
    int rank, ranks;
    int64_t start; /* or, if the file has no date, when it was last written */
    bool dated;
    bool is_recording;
    bool is_regular; /* and so can be read again */
    int group;       /* the lowest rank of its host */
};

struct job_files {
    ARRAY(struct job_file) list;
    struct buffer other_jobs;
};

/* `wanted` is a job's id, or NULL for the newest in each folder. Free the files even if this fails.
 */
bool files_choose(char *const *paths, size_t count, const char *wanted,
                  const struct import_options *options, struct job_files *files,
                  struct error *error);
void files_free(struct job_files *files);

/* Plays one file, of whatever format. */
bool files_play(const char *path, const struct import_options *options, struct sink *sink,
                struct progress *progress, struct error *error);
