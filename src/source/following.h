/* Keeps a live view up to date with the job in some files or folders.
 *
 * While the job's recordings grow, their new facts and samples are passed on. Once they have ended,
 * and for any other kind of file, the view gets the job as a source, and again whenever a file
 * changes, as a growing log does. A newer job in a folder replaces the one being shown. */
#pragma once

#include "source/source.h"

/* An implementation embeds this as its first member. The first three calls replace all that it was
 * showing. */
struct job_view {
    /* Returns the sink for a job whose files are growing, or have yet to appear. */
    struct sink *(*show_growing)(struct job_view *view);
    /* `source` is NULL if the job could not be opened, and `error` then says why. Returns whether
     * the job was read. */
    bool (*show_finished)(struct job_view *view, struct source *source, struct error *error);
    /* For logs that are still being written, last at `written`. They may next be read after `lag`.
     */
    bool (*show_growing_logs)(struct job_view *view, struct source *source, int64_t written,
                              int64_t lag, struct error *error);
    /* Returns a sink for all of one growing file, with its events; or NULL. Those are read apart,
     * so that a heavy trace does not hold up the readings. */
    struct sink *(*follow_trace)(struct job_view *view, const struct job *job, int run);
};

struct following;

/* Fails if nothing can be read, unless the path is a folder, which may yet get files. A job is
 * followed as it grows only if `selection` is all of it. */
struct following *following_start(char *const *paths, size_t count,
                                  const struct source_options *options, struct selection selection,
                                  struct job_view *view, struct error *error);

/* To be called several times a second. It reads growing recordings for at most about 0.2 s, but
 * takes as long as the view does over a source. */
void following_update(struct following *following);

/* Whether some recording has yet to be read as far as it went when it was found. */
bool following_is_catching_up(const struct following *following);

/* Whether a follow_trace() sink has yet to be given all that its file holds. */
bool following_is_behind(const struct following *following);

/* The finished job that is being shown. Fails if its files have changed since it was opened, or
 * were unreadable. */
struct source *following_source(const struct following *following, struct error *error);

void following_free(struct following *following);
