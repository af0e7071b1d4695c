/* Turns the paths on a command line into the files of one job, in the order in which to read them.
 */
#pragma once

#include "cli/progress.h"
#include "import/import.h"
#include "merge/job_files.h"

/* `wanted` is a job's id, or NULL for the newest in each folder. Fails if the files are of several
 * jobs. Call job_files_free() even then. */
bool files_choose(char *const *paths, size_t count, const char *wanted,
                  const struct import_options *options, struct job_files *files,
                  struct error *error);

/* Sets the end of a regular file, if that is not known yet. */
void files_find_end(struct job_file *file, const struct import_options *options);

/* Plays one file, of whatever format. */
bool files_play(const char *path, const struct import_options *options, struct sink *sink,
                struct progress *progress, struct error *error);
