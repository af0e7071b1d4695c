/* A sink that shows, on a terminal, how far a long reading has come. */
#pragma once

#include "import/input.h"
#include "model/sink.h"

struct progress {
    struct sink sink;
    bool wanted, shown;
    int64_t next_showing;
    int64_t records;
    size_t file, files;
    const struct input *input; /* the one being read, or NULL */
};

struct progress progress_start(size_t files);

/* Clears the line. */
void progress_end(struct progress *progress);
