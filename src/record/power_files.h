/* The text files of a power trace: one for each GPU, opened as it is found. They last as long as
 * the recorder does. */
#pragma once

#include "record/analyzer.h"
#include "record/output_file.h"
#include "record/sampler.h"

struct power_files;

/* With a list of GPUs, "power.csv" becomes "power.gpu0.csv" and so on. */
struct power_files *power_files_new(const char *path, const struct sampler_options *sampling,
                                    const struct output_file_options *options);

/* Whether this value of -d asks for a file per GPU. */
bool power_files_are_several(const char *devices);

struct sink *power_files_sink(struct power_files *files);

/* Does output_file_follow_or_restore() for each file. Fails if one could not be written. */
bool power_files_check(const struct power_files *files, struct error *error);

/* Writes the last rows. Every sample is in the files from then on. */
void power_files_end(struct power_files *files);

/* Fills in each file's total energy and closes it. With the sampler's `finds_gpus`, it then removes
 * the files of GPUs that were not the job's. With NULL for `gpus`, it only closes the files. */
void power_files_close(struct power_files *files, const struct gpu_results *gpus);

/* The files' names, as shell words. */
void power_files_add_names(const struct power_files *files, struct buffer *out);
