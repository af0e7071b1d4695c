#include "source/progress.h"

#include <math.h>

void progress_begin_pass(struct progress *progress, size_t files)
{
    progress->records = 0;
    progress->files_read = 0;
    progress->files = (double)files;
}

void progress_add(struct progress *progress, size_t records, double files)
{
    if (!progress->callback)
        return;
    pthread_mutex_lock(&progress->lock);
    progress->records += (int64_t)records;
    progress->files_read += files;
    /* Events may be read several times over without a new pass being begun. */
    progress->callback(progress->context, progress->records,
                       fmod(progress->files_read / MAX(progress->files, 1), 1));
    pthread_mutex_unlock(&progress->lock);
}
