/* Where a recording goes: a recording file, CSV, or a power trace's text files, as the name and the
 * command decide. It also keeps the recording readable for the analyzer (analyzer.h).
 *
 * Only destination_prepare() runs in the supervisor. The rest touch files, so they are the
 * recorder's, which calls them in the order given here. */
#pragma once

#include "record/output_file.h"
#include "record/sampler.h"

struct destination_options {
    struct buffer path;
    bool is_stream;
    int held; /* if the path names one of our descriptors, a copy for the recorder; or -1 */
    enum name_clash clash;
    struct command_files job_files;
    bool is_power_trace; /* in text files, which the analysis completes */
    bool is_analysed;
    const struct allocation *allocation; /* whose user the file is for; or NULL */
};

/* Chooses the output's name and format. `pattern` is the value of -o, or NULL; a bad one fails. The
 * caller frees options->path. */
bool destination_prepare(struct destination_options *options, const struct job *job,
                         char *const *command, const char *pattern, bool overwrite,
                         struct error *error);

/* The same for an allocation, in a folder that the recorder will check. It touches no file. */
void destination_prepare_allocation(struct destination_options *options, const struct job *job,
                                    const struct allocation *allocation, const char *folder);

/* Whether an output of this name is written as CSV. */
bool destination_is_csv(const char *path);

struct destination;

/* A failure is kept for destination_check(). Lines for the user are appended to `warnings`, by this
 * call and later ones. A destination lasts until the process ends. */
struct destination *destination_open(const struct destination_options *options,
                                     const struct job *job, const struct sampler_options *sampling,
                                     struct buffer *warnings);
struct sink *destination_sink(struct destination *destination);

/* Does output_file_follow_or_restore() for each file. Fails if something could not be written.
 * Unlike the others here, it may be called at any time. */
bool destination_check(struct destination *destination, struct error *error);

/* Writes all that is left. Fails if there is nothing that the analyzer could read. */
bool destination_close(struct destination *destination, struct error *error);

/* Sends the recording to the analyzer over `link`; there may be no analyzer. For a power trace, it
 * then waits for the analysis, and completes the files with the results. */
void destination_hand_over(struct destination *destination, int link);

/* The shell words with which `gpuwhy analyze` reads the job. A stream has none. */
void destination_add_names(const struct destination *destination, struct buffer *out);
