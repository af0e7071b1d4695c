/* A job that can be read more than once, in two steps: first the facts and samples of all its
 * files, and then the events of each file by itself. Between them, the two steps say each thing
 * once. */
#pragma once

#include "model/sink.h"

/* An implementation embeds this as its first member. */
struct producer {
    bool has_events; /* false only if play_events() is sure to give none */

    /* Plays the files one after another. Each begins with its job, whose `source` numbers the file
     * from 0. */
    bool (*play_samples)(struct producer *producer, struct sink *sink, struct error *error);

    /* Plays one file's events, with the times, ranks and device ids that play_samples() would have
     * given them. The only facts are those that reading the events brings to light: notes, losses
     * and other ranks' use of a GPU. It may be called again, and from several threads at once. */
    bool (*play_events)(struct producer *producer, int file, struct sink *sink,
                        struct error *error);
};
