/* What the analysis keeps of a job's whole length, in bounded memory: the trends of its readings,
 * and how far each rank has come. A live view analyses only its last minute again and again, so it
 * keeps one of these beside that. */
#pragma once

#include "model/sink.h"

struct job_history {
    struct sink sink; /* takes the facts and samples of the merged job */
    struct trend_log *trends;

    /* By the files' numbers. NULL for a file in which neither MPI nor NCCL was traced. */
    ARRAY(struct file_progress *) files;
    bool is_behind; /* some of those have more to be read, so they cannot be compared yet */

    bool is_live;
    struct file_progress *current; /* that `sink` is being given, or NULL */
};

/* A live history's files are fed through job_history_follow(), and any other's by its sink and
 * job_history_read_events(). */
struct job_history *job_history_new(bool is_live);

/* Returns the sink for all of a growing file, or NULL if it is of no use. */
struct sink *job_history_follow(struct job_history *history, const struct job *job, int run);

/* Returns the sink for all of a file's events, which replace any earlier ones; or NULL. Different
 * files may be read by different threads. */
struct sink *job_history_read_events(struct job_history *history, int file);

void job_history_free(struct job_history *history);
