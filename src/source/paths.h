/* Turns the paths on a command line into the files of one job, in the order in which to read them.
 */
#pragma once

#include "source/job_file.h"

/* A path is a recording, another tool's file, a pipe, or a folder. Fails if the files are of
 * several jobs. Call job_files_free() even then. */
bool paths_resolve(char *const *paths, size_t count, const struct source_options *options,
                   struct job_files *files, struct error *error);

bool paths_is_folder(const char *path);

/* Of the forms of one trace, keeps only one. */
void paths_drop_twins(struct job_files *files);

/* Puts the file's path before the error, unless it is there. Returns false. */
bool paths_name_in_error(const struct job_file *file, struct error *error);
