/* CUDA, through CUPTI. cuInit() loads us. CUPTI hands over a buffer only when it is full or asked
 * to, so a thread of ours keeps asking: a job that is killed loses no more than one period. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/cupti_library.h"
#include "probe/cupti_records.h"
#include "probe/writer.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FLUSH_PERIOD INT64_C(200000000)

/* Small, because one unfinished kernel holds back all that shares its buffer. */
enum { BUFFER_SIZE = 256 << 10 };

static struct cupti cupti;
static pid_t owner; /* CUDA does not survive a fork, so a child leaves all this alone. */
static pthread_t timer;
static _Atomic uint32_t timer_id;
static sem_t timer_wake;
static _Atomic bool exiting, has_context, profiler_started;

/* An event must not name a GPU before its UUID is known, so these wait for the timer. */
static struct new_context {
    _Atomic int64_t time; /* 0 if there is none */
    _Atomic int32_t thread;
} new_contexts[PROBE_CUDA_GPUS];

static pthread_mutex_t switch_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool tracing, counts_migrations;

static uint64_t now(void)
{
    return (uint64_t)probe_monotonic();
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = calloc(1, BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static void count_dropped(void *context, uint32_t stream)
{
    size_t dropped = 0;

    if (cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_OK)
        link_count_spoilt(dropped);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    int saved = errno;

    (void)size;
    cupti_records_read(&cupti, buffer, used, timer_id);
    count_dropped(context, stream);
    free(buffer);
    errno = saved;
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
    if (counts_migrations)
        turn(CUPTI_MIGRATION);
}

/* Outside the wanted time the job runs at full speed. The recorder trims to the exact moments. */
static void update_tracing(void)
{
    int64_t time = probe_monotonic();

    pthread_mutex_lock(&switch_mutex);
    bool wanted = link_is_capturing() && time + 2 * FLUSH_PERIOD >= probe_settings.from &&
                  time < probe_settings.until;
    if (wanted != tracing)
        switch_kinds(wanted);
    tracing = wanted;
    pthread_mutex_unlock(&switch_mutex);
}

/* It fails on systems with no unified-memory profiling, which is nothing to report. */
static void count_migrations(void)
{
    struct cupti_migration_counter counters[] = {
        {CUPTI_ALL_DEVICES, CUPTI_MIGRATED_TO_DEVICE, 0, 1},
        {CUPTI_ALL_DEVICES, CUPTI_MIGRATED_TO_HOST, 0, 1},
        {CUPTI_ALL_DEVICES, CUPTI_MIGRATED_TO_PEER, 0, 1}};

    pthread_mutex_lock(&switch_mutex);
    counts_migrations = cupti.cuptiActivityConfigureUnifiedMemoryCounter(counters, 3) == CUPTI_OK ||
                        cupti.cuptiActivityConfigureUnifiedMemoryCounter(counters, 2) == CUPTI_OK;
    if (counts_migrations && tracing)
        cupti.cuptiActivityEnable(CUPTI_MIGRATION);
    pthread_mutex_unlock(&switch_mutex);
}

/* CUPTI's own device records may come late, or for GPUs that are hidden. The driver is the
 * authority, but may not be called from a callback. Under MIG, this older call gives the whole
 * GPU's UUID. */
static void ask_driver_for_gpus(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int (*get_device)(int *device, int ordinal), (*get_uuid)(uint8_t * uuid, int device);
    int (*get_name)(char *name, int size, int device);

    if (!driver || !(*(void **)&get_device = dlsym(driver, "cuDeviceGet")) ||
        !(*(void **)&get_uuid = dlsym(driver, "cuDeviceGetUuid")) ||
        !(*(void **)&get_name = dlsym(driver, "cuDeviceGetName")))
        return;
    for (int ordinal = 0, device; ordinal < PROBE_CUDA_GPUS && get_device(&device, ordinal) == 0;
         ordinal++) {
        uint8_t uuid[16];
        char name[96] = "";
        if (get_uuid(uuid, device) == 0 && get_name(name, sizeof name - 1, device) == 0)
            link_describe_gpu(ordinal, uuid, "", name);
    }
}

static void note_context(void *context)
{
    uint32_t device;

    if (cupti.cuptiGetDeviceId(context, &device) == CUPTI_OK && device < PROBE_CUDA_GPUS) {
        new_contexts[device].thread = (int32_t)syscall(SYS_gettid);
        new_contexts[device].time = probe_monotonic();
    }
    link_set_unflushed(true);
    has_context = true;
    sem_post(&timer_wake);
}

static void send_contexts(void)
{
    for (int device = 0; device < PROBE_CUDA_GPUS; device++) {
        int64_t time = atomic_exchange(&new_contexts[device].time, 0);
        struct event event = event_make(EVENT_CONTEXT, time, time);
        event.device = device;
        event.track = new_contexts[device].thread;
        if (time)
            writer_event(OP_TIMED_EVENT, &event, "CUDA context");
    }
}

/* cudaProfilerStart() calls cuProfilerStart(), and either may be seen. */
static void set_profiler(bool started)
{
    if (probe_settings.trigger == TRIGGER_PROFILER_API &&
        atomic_exchange(&profiler_started, started) != started)
        link_change_capture(started ? 1 : -1);
}

static void take_call(uint32_t id)
{
    if (id == CUPTI_PROFILER_START || id == CUPTI_RUNTIME_PROFILER_START)
        set_profiler(true);
    else if (id == CUPTI_PROFILER_STOP || id == CUPTI_RUNTIME_PROFILER_STOP)
        set_profiler(false);
    else
        cupti.cuptiActivityFlushAll(0); /* A context is about to go, with its records. */
}

static void take_callback(void *user, uint32_t domain, uint32_t id, const void *data)
{
    int saved = errno;

    (void)user;
    if (domain == CUPTI_RESOURCE && id == CUPTI_DRIVER_READY) {
        count_migrations();
    } else if (domain == CUPTI_RESOURCE) {
        note_context(*(void *const *)data);
    } else if (domain == CUPTI_STATE) {
        const struct cupti_fatal_error *error = data;
        writer_note("cupti-failed", "CUPTI gave up, so the CUDA trace ends early: %s",
                    error->message ? error->message : cupti_status_text(&cupti, error->status));
    } else if (*(const uint32_t *)data == CUPTI_ON_ENTRY) {
        take_call(id);
    }
    errno = saved;
}

static void *keep_flushing(void *unused)
{
    bool gpus_known = false;

    timer_id = (uint32_t)syscall(SYS_gettid);
    for (bool last = false; !last;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + FLUSH_PERIOD) / 1000000000;
        until.tv_nsec = (until.tv_nsec + FLUSH_PERIOD) % 1000000000;
        sem_timedwait(&timer_wake, &until);
        last = exiting;
        if (has_context && !gpus_known) {
            ask_driver_for_gpus();
            gpus_known = true;
        }
        if (gpus_known)
            send_contexts();
        if (!last)
            update_tracing();
        if (!last && has_context)
            cupti.cuptiActivityFlushAll(0);
    }
    return unused;
}

/* The thread takes none of the job's signals. */
static bool start_timer(void)
{
    sigset_t all, usual;

    sem_init(&timer_wake, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    bool started = pthread_create(&timer, NULL, keep_flushing, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    if (started)
        pthread_setname_np(timer, "gpuwhy-flush");
    return started;
}

/* If the timer is stuck in the driver, so would we be, and the job's exit with us. */
static void flush_at_exit(void)
{
    struct timespec until;

    if (getpid() != owner)
        return;
    exiting = true;
    sem_post(&timer_wake);
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 5;
    if (pthread_timedjoin_np(timer, NULL, &until) != 0)
        return;
    cupti.cuptiActivityFlushAll(CUPTI_FORCED);
    count_dropped(NULL, 0);
    link_set_unflushed(false);
}

static void enable_callbacks(void *subscriber)
{
    static const uint32_t wanted[][2] = {
        {CUPTI_RESOURCE, CUPTI_DRIVER_READY},
        {CUPTI_RESOURCE, CUPTI_CONTEXT_CREATED},
        {CUPTI_STATE, CUPTI_FATAL_ERROR},
        {CUPTI_RUNTIME, CUPTI_DEVICE_RESET},
        {CUPTI_DRIVER, CUPTI_CONTEXT_DESTROY},
        {CUPTI_RUNTIME, CUPTI_RUNTIME_PROFILER_START},
        {CUPTI_RUNTIME, CUPTI_RUNTIME_PROFILER_STOP},
        {CUPTI_DRIVER, CUPTI_PROFILER_START},
        {CUPTI_DRIVER, CUPTI_PROFILER_STOP},
    };

    /* Older versions lack some, and say so. */
    for (size_t i = 0; i < COUNT(wanted); i++)
        cupti.cuptiEnableCallback(1, subscriber, wanted[i][0], wanted[i][1]);
}

static void start(void)
{
    void *subscriber = cupti_library_open(&cupti, take_callback);
    if (!subscriber)
        return;

    uint32_t status = cupti.cuptiActivityRegisterTimestampCallback(now);
    if (status == CUPTI_OK)
        status = cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    if (status != CUPTI_OK || !start_timer()) {
        writer_note("cupti-failed", "CUDA is not traced: %s.",
                    status ? cupti_status_text(&cupti, status) : "there is no thread to spare");
        cupti.cuptiUnsubscribe(subscriber);
        return;
    }
    owner = getpid();
    cupti.cuptiSetThreadIdType(CUPTI_SYSTEM_THREAD_IDS);
    cupti.cuptiActivitySetAttribute(CUPTI_BUFFERS_ARE_ZEROED, &(size_t){1}, &(uint8_t){1});
    enable_callbacks(subscriber);
    cupti.cuptiActivityEnable(CUPTI_DEVICE);
    link_watch_capture(update_tracing);
    update_tracing();
    atexit(flush_at_exit);
}

/* The answer is 1 even when we give up: the job must go on. */
PROBE_ENTRY int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;

    if (link_start(PROBE_CUDA))
        pthread_once(&once, start);
    errno = saved;
    return 1;
}
