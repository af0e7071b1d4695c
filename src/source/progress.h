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

/* Starts the count again, for a read of this many files. */
void progress_begin_pass(struct progress *progress, size_t files);

/* Adds the samples and events just read, and their share of a file, which is usually far below
 * 1. */
void progress_add(struct progress *progress, size_t records, double files);
