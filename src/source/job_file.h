/* One input file of any format, made ready to be read any number of times.
 *
 * A pipe is first copied: a recording to the spool, and anything else to TMPDIR. A trace, which is
 * any other file that can hold events, is parsed once, into a recording in a spool. Logs and
 * recordings are read where they are. */
#pragma once

#include "source/align.h"
#include "source/open_ranges.h"
#include "source/progress.h"
#include "store/reader.h"

/* What all the files of a job share. */
struct file_context {
    struct source_options options;
    struct spool *spool;
    struct progress progress;
};

enum file_format {
    FORMAT_LOG, /* or no known format, which shows when it is read */
    FORMAT_TRACE,
    FORMAT_RECORDING,
    FORMAT_GZIPPED_RECORDING,
    FORMAT_PIPED_RECORDING, /* it is in `converted` from the start */
};

/* One of the recordings that a file may have been joined from. Most files have one part. */
struct file_part {
    uint64_t offset;
    int rank; /* its job's, or -1 */
    char host[sizeof((struct job *)0)->host];
    bool is_recording;               /* as job_is_recording() means it */
    int64_t start;                   /* its job's, or UNKNOWN */
    int64_t interval;                /* between samples, or 0 */
    int64_t last_sample, last_event; /* 0 if it has none */
    bool has_events;
    bool has_other_ranks; /* some of its processes are not of `rank` */
    bool lists_processes; /* it names the GPUs that its job's processes used */
    bool is_whole;        /* it was not cut short, and lacks no block */
};

struct job_file {
    char *path;
    struct file_context *context;

    /* Set by job_file_open(). */
    bool is_open;
    enum file_format format;
    bool is_copy;    /* of a pipe */
    int copy;        /* its descriptor */
    uint64_t size;   /* when it was opened; what a recording gains later is not read */
    int64_t written; /* when it was last modified */

    struct storage converted; /* by job_file_convert(); its spool is NULL until then */

    /* Set by job_file_identify(). */
    struct job job; /* as the file first says it. If it is not `dated`, its start is `written`. */
    bool dated;

    /* Set by survey.h. */
    ARRAY(struct file_part) parts;
    int64_t end;
    struct clock_evidence clock;
    struct open_ranges never_closed;

    /* For jobs.h. */
    bool is_backup; /* a later recording took its name */
    int run;
    int place; /* of its host among the hosts: that host's lowest rank */
};

struct job_files {
    ARRAY(struct job_file) list;
    struct buffer other_jobs; /* a sentence about the jobs of a folder that were passed over */
    struct file_context *context;
};

/* The path is copied. "-" is standard input. */
struct job_file job_file_new(const char *path, struct file_context *context);
void job_file_free(struct job_file *file);

/* Finds the file's format. A pipe is read to its end. */
bool job_file_open(struct job_file *file, struct error *error);

/* Makes a trace or a gzipped recording into a recording in the spool, unless that has been done. */
bool job_file_convert(struct job_file *file, struct error *error);

/* Reads just enough to learn whose file it is. False if it cannot be read. */
bool job_file_identify(struct job_file *file);

/* Replays the file, with impossible values dropped and secrets masked. A log is read whole,
 * whatever the scope. Several threads may replay a recording or a converted file at once. */
bool job_file_replay(const struct job_file *file, const struct store_scope *scope,
                     struct sink *sink, struct error *error);

/* Calls `work` on each file, on several threads. The error is that of the first that fails. */
bool job_files_each(struct job_files *files,
                    bool (*work)(struct job_file *file, const void *argument, struct error *error),
                    const void *argument, struct error *error);

/* An empty list, with a context of its own. */
struct job_files job_files_new(const struct source_options *options);
void job_files_free(struct job_files *files);
