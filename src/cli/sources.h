/* Turns the paths on a command line into one job, played into a sink. */
#pragma once

#include "import/import.h"
#include "merge/excerpt.h"

struct sources_options {
    struct import_options import;
    struct excerpt_options excerpt;
    const char *job; /* which one to take from a folder; NULL for the newest */
};

/* A path is a recording, another tool's log, or a folder of them. */
bool sources_play(char *const *paths, size_t count, const struct sources_options *options,
                  struct sink *sink, struct error *error);
