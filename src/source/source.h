/* One job, read from the paths on a command line and put on one clock. It can be replayed any
 * number of times, whole or in the two steps of model/producer.h. Times are in nanoseconds. */
#pragma once

#include <stdatomic.h>

#include "base/staging.h"
#include "model/producer.h"
#include "source/options.h"

struct source;
struct job_files;

/* A path is a recording, another tool's file, a pipe, or a folder. Returns NULL on failure. */
struct source *source_open(char *const *paths, size_t count, const struct source_options *options,
                           struct error *error);

/* The same, for one open file or pipe, which it takes over. Messages call it `name`. */
struct source *source_open_descriptor(int fd, const char *name,
                                      const struct source_options *options, struct error *error);

/* The same, for files from paths_resolve(). It takes them over, even if it fails. */
struct source *source_from_files(struct job_files *files, struct error *error);

/* `source` may be NULL. */
void source_close(struct source *source);

/* Makes all later replays give only this rank, and this span or range. Fails if there is no such
 * rank or range. A span that begins after the job's end is not detected here, and makes the replay
 * fail. Call this at most once. */
bool source_select(struct source *source, struct selection selection, struct error *error);

/* The producer's `file` numbers are the job facts' `source` numbers, so each part of a joined
 * recording counts as a file. */
struct producer *source_producer(struct source *source);

/* Replays facts, samples and events together, file after file. */
bool source_replay(struct source *source, struct sink *sink, struct error *error);

/* The part of the job that a replay is wanted for. Unlike a selection, it changes no time and no
 * figure: it only lets the replay skip blocks. */
struct source_focus {
    int64_t from, to; /* on the merged job's clock */
    const atomic_bool
        *abandoned; /* once another thread sets it, no more is wanted; NULL for no focus */
};

void source_set_focus(struct source *source, struct source_focus focus);

/* Whether some file's clock had to be shifted to agree with the others'. The shift may be wrong by
 * microseconds, so a fast message can seem to arrive before it was sent. */
bool source_has_shifted_clocks(const struct source *source);

/* Makes the times of a rank's files later by `delay`, from the next replay on. */
void source_delay_rank(struct source *source, int rank, int64_t delay);

size_t source_file_count(const struct source *source);

/* Whether `path` is one of the job's files, by whatever name. */
bool source_has_file(const struct source *source, const char *path);

/* Keeps an output from being more readable than any of the job's files. */
void source_limit_mode(const struct source *source, struct staging *staging);
