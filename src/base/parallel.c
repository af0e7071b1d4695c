/* Each thread takes the next item, works on it, and then waits for the item's turn to be combined.
 * Items are taken in order, so the item whose turn it is has always been taken by some thread. */
#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

#include "base/memory.h"

struct pool {
    const struct parallel_job *job;
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    size_t next;   /* the item to be taken */
    size_t turn;   /* the item to be combined */
    size_t failed; /* the earliest item that did, or job->items */
    struct error *error;
};

/* These two are called with the lock held, and release it while the job's function runs. */

static void call(struct pool *pool, bool (*function)(void *, size_t, struct error *), size_t item)
{
    struct error error;

    pthread_mutex_unlock(&pool->lock);
    bool done = function(pool->job->context, item, &error);
    pthread_mutex_lock(&pool->lock);
    if (!done && item < pool->failed) {
        pool->failed = item;
        *pool->error = error;
    }
}

static void combine_in_turn(struct pool *pool, size_t item)
{
    while (pool->turn != item)
        pthread_cond_wait(&pool->turn_passed, &pool->lock);
    if (item < pool->failed)
        call(pool, pool->job->combine, item);
    pool->turn++;
    pthread_cond_broadcast(&pool->turn_passed);
}

static void *take_items(void *argument)
{
    struct pool *pool = argument;

    pthread_mutex_lock(&pool->lock);
    while (pool->next < pool->failed) {
        size_t item = pool->next++;
        call(pool, pool->job->work, item);
        if (pool->job->combine)
            combine_in_turn(pool, item);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool parallel_run(const struct parallel_job *job, struct error *error)
{
    struct pool pool = {job, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                        .failed = job->items, .error = error};
    size_t wanted = MIN(job->threads, job->items), started = 0;
    pthread_t *threads = memory_new(wanted * sizeof *threads);

    while (started + 1 < wanted && pthread_create(&threads[started], NULL, take_items, &pool) == 0)
        started++;
    take_items(&pool);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    free(threads);
    return pool.failed == job->items;
}

size_t parallel_default_threads(void)
{
    cpu_set_t cores;

    /* The call fails only on a host with more cores than the set can hold. */
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return PARALLEL_THREADS_MAX;
    return (size_t)MIN(CPU_COUNT(&cores), PARALLEL_THREADS_MAX);
}
