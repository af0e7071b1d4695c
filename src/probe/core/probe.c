#include "probe/core/probe.h"

#include <errno.h>
#include <pthread.h>

#include "probe/core/capture_range.h"
#include "probe/core/settings.h"
#include "probe/core/shared_memory.h"
#include "probe/core/writer.h"

static void after_fork_in_child(void)
{
    capture_range_watch(NULL);
    writer_reset_after_fork();
    shared_memory_reset_after_fork();
}

static void start_once(void)
{
    if (!settings_read())
        return;
    capture_range_start();
    if (!writer_start() ||
        pthread_atfork(shared_memory_lock, shared_memory_unlock, after_fork_in_child) != 0)
        probe_settings.parts = 0;
}

bool probe_start(enum probe_part part)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;

    pthread_once(&once, start_once);
    errno = saved;
    return probe_settings.parts & part && shared_memory_header();
}
