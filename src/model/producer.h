/* A job that can be read more than once, in two steps: first the facts and samples of all its
 * files, and then the events of each file by itself. Nothing is delivered by both steps. */
#pragma once

#include "model/sink.h"

/* An implementation embeds this as its first member. */
struct producer {
    bool has_events; /* false only if play_events() is sure to give none */

    /* Replays the files' facts and samples, file after file. Each begins with its job fact, whose
     * `source` numbers the file from 0. */
    bool (*play_samples)(struct producer *producer, struct sink *sink, struct error *error);

    /* Replays one file's events, with the times, ranks and device ids that play_samples() would
     * have given them. It delivers only the facts that arise from reading the events: notes, losses
     * and other ranks' use of a GPU. It may be called again, and from several threads at once. */
    bool (*play_events)(struct producer *producer, int file, struct sink *sink,
                        struct error *error);
};
