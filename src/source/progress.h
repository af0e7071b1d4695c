/* Adds up how far the threads that read a job's files have come, and tells a callback. */
#pragma once

#include <pthread.h>

#include "source/options.h"

struct progress {
    pthread_mutex_t lock;
    progress_callback *callback; /* may be NULL */
    void *context;
    int64_t records;
    double files_read, files;
};

/* Starts the count again, for a pass over this many files. */
void progress_begin_pass(struct progress *progress, size_t files);

/* `files` is usually a small fraction of one. */
void progress_add(struct progress *progress, size_t records, double files);
