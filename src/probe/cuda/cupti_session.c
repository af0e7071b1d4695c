#include "probe/cuda/cupti_session.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/core/capture_range.h"
#include "probe/core/shared_memory.h"
#include "probe/core/writer.h"
#include "probe/cuda/cupti_library.h"
#include "probe/cuda/cupti_records.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define START_EARLY_BY INT64_C(400000000) /* two of the timer's periods */
#define CLOCKS_DIFFER_FROM INT64_C(1000000000)

/* Small, because one unfinished kernel holds back all that shares its buffer. */
enum { BUFFER_SIZE = 256 << 10, CALLERS_TIMEOUT_MS = 5000 };

struct cupti cupti;

static void *subscriber;
static pid_t owner; /* CUDA does not survive a fork, so a child leaves all this alone. */
static _Atomic uint32_t own_thread;
static _Atomic bool ended, shut_down, given_way;
static _Atomic int callers; /* threads that are in CUPTI on the session's behalf */
static bool shows_our_clock;

static pthread_mutex_t switch_mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool tracing, has_managed_memory, has_untraced_graph;
static bool counts_migrations;

/* A count, not a lock: CUPTI calls back on the job's threads, perhaps with locks of its own held.
 * Each true answer needs a leave(). */
static bool enter(void)
{
    callers++;
    if (!ended)
        return true;
    callers--;
    return false;
}

static void leave(void)
{
    callers--;
}

/* Returns whether the caller is the one that ended it. */
static bool end_and_wait(void)
{
    if (getpid() != owner || atomic_exchange(&ended, true))
        return false;
    for (int waited = 0; callers > 0 && waited < CALLERS_TIMEOUT_MS; waited++)
        usleep(1000);
    return true;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* CUPTI cannot be told to go back to its own clock, so for the job's profiler we read that one. */
static uint64_t now(void)
{
    return (uint64_t)read_clock(given_way ? CLOCK_REALTIME : CLOCK_MONOTONIC);
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = calloc(1, BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
    shared_memory_count_cuda_buffers(*buffer != NULL);
}

static void count_dropped(void *context, uint32_t stream)
{
    size_t dropped = 0;

    if (cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_OK)
        shared_memory_count_vendor_dropped(dropped);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    int saved = errno;

    (void)size;
    if (!given_way)
        cupti_records_read(&cupti, buffer, used, own_thread);
    if (!given_way && !shut_down)
        count_dropped(context, stream);
    shared_memory_count_cuda_buffers(-(buffer != NULL));
    free(buffer);
    errno = saved;
}

/* Enabling a kind of call turns each of its calls on again, so this comes after. */
static void silence_queries(void)
{
    for (const struct cupti_query *query = cupti_queries; query->id; query++) {
        uint32_t (*enable)(uint32_t, uint8_t) = query->domain == CUPTI_DRIVER
                                                    ? cupti.cuptiActivityEnableDriverApi
                                                    : cupti.cuptiActivityEnableRuntimeApi;
        if (enable)
            enable(query->id, 0);
    }
}

static void switch_kinds(bool on)
{
    static const uint32_t kinds[] = {CUPTI_KERNEL, CUPTI_COPY,         CUPTI_PEER_COPY,
                                     CUPTI_MEMSET, CUPTI_RUNTIME_CALL, CUPTI_DRIVER_CALL};
    uint32_t (*turn)(uint32_t) = on ? cupti.cuptiActivityEnable : cupti.cuptiActivityDisable;

    for (size_t i = 0; i < COUNT(kinds); i++) {
        uint32_t status = turn(kinds[i]);
        if (on && status != CUPTI_OK && kinds[i] == CUPTI_KERNEL)
            writer_note("cupti-failed",
                        "CUDA kernels are not traced: CUPTI says %s. If it is older than the GPU, "
                        "set GPUWHY_CUPTI to a newer libcupti.",
                        cupti_status_text(&cupti, status));
    }
    if (on && !(probe_settings.parts & PROBE_ALL_CALLS))
        silence_queries();
    if (counts_migrations && has_managed_memory)
        turn(CUPTI_MIGRATION);
    tracing = on;
}

/* Outside the wanted time the job runs at full speed. The recorder trims to the exact moments. */
void cupti_session_update(void)
{
    int64_t time = probe_monotonic();

    if (!enter())
        return;
    pthread_mutex_lock(&switch_mutex);
    bool wanted = capture_range_is_open() && time + START_EARLY_BY >= probe_settings.from &&
                  time < probe_settings.until;
    if (wanted != tracing)
        switch_kinds(wanted);
    if (wanted && atomic_exchange(&has_untraced_graph, false))
        writer_note("cuda-graphs-early",
                    "CUDA graphs were made while tracing was off. CUPTI may then record only some "
                    "of their kernels, and the GPU looks idle in place of the rest. To be sure of "
                    "them, leave out --delay and --capture-range, and use analyze --from.");
    pthread_mutex_unlock(&switch_mutex);
    leave();
}

/* It fails on systems with no unified-memory profiling, which is nothing to report. */
void cupti_session_driver_ready(void)
{
    struct cupti_migration_counter counters[] = {
        {CUPTI_ALL_DEVICES, CUPTI_MIGRATED_TO_DEVICE, 0, 1},
        {CUPTI_ALL_DEVICES, CUPTI_MIGRATED_TO_HOST, 0, 1},
        {CUPTI_ALL_DEVICES, CUPTI_MIGRATED_TO_PEER, 0, 1}};

    if (!enter())
        return;
    pthread_mutex_lock(&switch_mutex);
    counts_migrations = cupti.cuptiActivityConfigureUnifiedMemoryCounter(counters, 3) == CUPTI_OK ||
                        cupti.cuptiActivityConfigureUnifiedMemoryCounter(counters, 2) == CUPTI_OK;
    pthread_mutex_unlock(&switch_mutex);
    leave();
    if (probe_settings.parts & PROBE_ALL_CALLS)
        cupti_session_managed_memory_used();
}

/* Most jobs have no managed memory, and are spared the counters. */
void cupti_session_managed_memory_used(void)
{
    if (has_managed_memory || !enter())
        return;
    pthread_mutex_lock(&switch_mutex);
    if (!atomic_exchange(&has_managed_memory, true) && counts_migrations && tracing)
        cupti.cuptiActivityEnable(CUPTI_MIGRATION);
    pthread_mutex_unlock(&switch_mutex);
    leave();
}

void cupti_session_graph_created(void)
{
    has_untraced_graph |= !tracing;
}

void cupti_session_own_thread(void)
{
    own_thread = (uint32_t)syscall(SYS_gettid);
}

/* NVIDIA's notes for 13.0 Update 1 list a crash in this call, and not what brings it on. */
static bool flushes_safely(void)
{
    return cupti.version != CUPTI_13_0;
}

void cupti_session_flush(void)
{
    if (!flushes_safely() || !enter())
        return;
    cupti.cuptiActivityFlushAll(0);
    leave();
}

static bool reads_clock(clockid_t clock)
{
    int64_t before = read_clock(clock);
    uint64_t time = 0;

    return cupti.cuptiGetTimestamp(&time) != CUPTI_OK ||
           ((int64_t)time > before - CLOCKS_DIFFER_FROM &&
            (int64_t)time < read_clock(clock) + CLOCKS_DIFFER_FROM);
}

/* Kineto replaces the clock along with the buffers. Whatever is enabled is now its own. */
void cupti_session_check(void)
{
    if (!shows_our_clock || !enter())
        return;
    bool displaced = !reads_clock(CLOCK_MONOTONIC);
    leave();
    if (!displaced || !end_and_wait())
        return;
    given_way = true;
    cupti.cuptiUnsubscribe(subscriber);
    shared_memory_set_cuda_live(false);
    writer_timed_note("cupti-displaced",
                      "the job's own profiler had taken CUPTI over. Its process's CUDA work is "
                      "missing from up to 0.4 s before then, and is not counted as lost.");
}

static void take_last_records(void)
{
    cupti.cuptiActivityFlushAll(CUPTI_FORCED);
    count_dropped(NULL, 0);
    shared_memory_set_cuda_live(false);
}

void cupti_session_finish(void)
{
    if (end_and_wait())
        take_last_records();
}

bool cupti_session_release(void)
{
    if (!end_and_wait())
        return false;
    if (tracing)
        switch_kinds(false);
    cupti.cuptiActivityDisable(CUPTI_DEVICE);
    take_last_records();
    given_way = true;
    cupti.cuptiSetThreadIdType(CUPTI_DEFAULT_THREAD_IDS);
    cupti.cuptiActivitySetAttribute(CUPTI_BUFFERS_ARE_ZEROED, &(size_t){1}, &(uint8_t){0});
    cupti.cuptiUnsubscribe(subscriber);
    return true;
}

void cupti_session_abandon(void)
{
    ended = shut_down = true;
    shared_memory_set_cuda_live(false);
}

void cupti_session_listen(enum cupti_domain domain, uint32_t id)
{
    cupti.cuptiEnableCallback(1, subscriber, domain, id); /* Older versions lack some. */
}

/* A profiler that did not subscribe shows by its clock. CUPTI's own is the real time, or on WSL the
 * raw monotonic one. */
static bool take_over(void)
{
    if (!reads_clock(CLOCK_REALTIME) && !reads_clock(CLOCK_MONOTONIC_RAW)) {
        writer_note("cupti-taken", "CUDA is not traced: the job started a profiler of its own "
                                   "before CUDA, and CUPTI serves one at a time.");
        return false;
    }
    uint32_t status = cupti.cuptiActivityRegisterTimestampCallback(now);
    if (status == CUPTI_OK)
        status = cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    if (status != CUPTI_OK)
        writer_note("cupti-failed", "CUDA is not traced: %s.", cupti_status_text(&cupti, status));
    return status == CUPTI_OK;
}

bool cupti_session_begin(cupti_callback *callback)
{
    subscriber = cupti_library_open(&cupti, callback);
    if (!subscriber)
        return false;
    if (!take_over()) {
        ended = given_way = true;
        cupti.cuptiUnsubscribe(subscriber);
        return false;
    }
    owner = getpid();
    shows_our_clock = reads_clock(CLOCK_MONOTONIC);
    cupti.cuptiSetThreadIdType(CUPTI_SYSTEM_THREAD_IDS);
    cupti.cuptiActivitySetAttribute(CUPTI_BUFFERS_ARE_ZEROED, &(size_t){1}, &(uint8_t){1});
    cupti.cuptiActivityEnable(CUPTI_DEVICE);
    if (!flushes_safely())
        writer_note("cuda-late-flush",
                    "This CUPTI (13.0.48) can crash when it is asked for its records, so they come "
                    "only as buffers fill, and at exit. A process that is killed or ends by _exit "
                    "loses its last thousand kernels or so. CUPTI 13.0.85 has the fix.");
    return true;
}
