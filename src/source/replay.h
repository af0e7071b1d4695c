/* Reads one file that prepare.h has opened into a sink, with impossible values dropped and secrets
 * masked. */
#pragma once

#include "source/job_file.h"
#include "store/reader.h"

/* A log is read whole, whatever the scope. Several threads may replay a recording or a converted
 * file at once. */
bool replay_file(const struct job_file *file, const struct store_scope *scope, struct sink *sink,
                 struct error *error);

/* Reads only as far as the file's first job fact. `job` is left alone if there is none. Any fault
 * also sets `error`. */
enum file_fault replay_first_job(const struct job_file *file, struct job *job, struct error *error);

/* Opens the file's bytes, or those of its copy. Close the input even if this fails. */
bool replay_open_input(const struct job_file *file, struct input *input, struct error *error);
