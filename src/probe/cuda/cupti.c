/* CUDA, through CUPTI. cuInit() loads us. CUPTI hands over a buffer only when it is full or asked
 * to, so a thread of ours keeps asking: a job that is killed loses no more than one period. We ask
 * too when the job has waited for its GPU, since Python's workers then leave by _exit or SIGTERM.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/core/capture_range.h"
#include "probe/core/probe.h"
#include "probe/core/shared_memory.h"
#include "probe/core/writer.h"
#include "probe/cuda/cupti_session.h"
#include "probe/cuda/cupti_stacks.h"
#include "probe/cuda/cupti_yield.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FLUSH_PERIOD INT64_C(200000000)

/* Flushes on the job's own threads may take 50 ms in all, and after that a hundredth of the time.
 * One that took very long was more likely preempted. */
#define FLUSH_ALLOWANCE INT64_C(50000000)
#define FLUSH_COST_MAX INT64_C(2000000)
enum { FLUSH_SHARE = 100 };

static pid_t owner; /* The timer does not survive a fork. */
static pthread_t timer;
static sem_t timer_wake;
static _Atomic bool exiting, has_context, profiler_started;

/* An event must not name a GPU before its UUID is known, so these wait for the timer. */
static struct new_context {
    _Atomic int64_t time; /* 0 if there is none */
    _Atomic int32_t thread;
} new_contexts[PROBE_CUDA_GPUS];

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
            shared_memory_describe_gpu(ordinal, uuid, "", name);
    }
}

static void note_context(const void *data)
{
    void *context = *(void *const *)data;
    uint32_t device;

    if (cupti.cuptiGetDeviceId(context, &device) == CUPTI_OK && device < PROBE_CUDA_GPUS) {
        new_contexts[device].thread = (int32_t)syscall(SYS_gettid);
        new_contexts[device].time = probe_monotonic();
    }
    shared_memory_set_cuda_live(true);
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

static bool is_entry(const void *data)
{
    return ((const struct cupti_call_site *)data)->site == CUPTI_ON_ENTRY;
}

/* cudaProfilerStart() calls cuProfilerStart(), and either may be seen. */
static void set_profiler(bool started)
{
    if (probe_settings.trigger == TRIGGER_PROFILER_API &&
        atomic_exchange(&profiler_started, started) != started)
        capture_range_change(started ? 1 : -1);
}

static void flush_if_affordable(void)
{
    static _Atomic int64_t paid_at; /* when the flushes so far will have had their share of time */
    int64_t start = probe_monotonic(), owed_from = paid_at > start ? paid_at : start;

    if (owed_from - start > FLUSH_ALLOWANCE * FLUSH_SHARE)
        return;
    cupti_session_flush();
    int64_t cost = probe_monotonic() - start;
    paid_at = owed_from + FLUSH_SHARE * (cost < FLUSH_COST_MAX ? cost : FLUSH_COST_MAX);
}

/* The runtime's call makes the driver's, and only the outer one's end counts. */
static void take_wait(bool entry)
{
    static _Thread_local int depth;

    depth += entry ? 1 : -(depth > 0);
    if (depth == 0)
        flush_if_affordable();
}

static void take_fatal_error(const struct cupti_fatal_error *error)
{
    cupti_session_abandon();
    writer_timed_note("cupti-failed", "CUPTI gave up, so the CUDA trace ends there: %s",
                      error->message ? error->message : "it gave no reason");
}

enum meaning {
    DRIVER_READY,
    CONTEXT_CREATED,
    GRAPH_CREATED,
    FATAL_ERROR,
    CONTEXT_ENDING,
    PROFILER_STARTING,
    PROFILER_STOPPING,
    MANAGED_MEMORY,
    WAIT,
};

static const struct {
    enum cupti_domain domain;
    enum cupti_callback_id id;
    enum meaning meaning;
} callbacks[] = {{CUPTI_RESOURCE, CUPTI_DRIVER_READY, DRIVER_READY},
                 {CUPTI_RESOURCE, CUPTI_CONTEXT_CREATED, CONTEXT_CREATED},
                 {CUPTI_RESOURCE, CUPTI_GRAPH_CREATED, GRAPH_CREATED},
                 {CUPTI_STATE, CUPTI_FATAL_ERROR, FATAL_ERROR},
#define X(domain, name, id, meaning) {CUPTI_##domain, CUPTI_ID_##name, meaning},
                 CUPTI_WATCHED_CALLS(X)
#undef X
};

static void act(enum meaning meaning, const void *data)
{
    if (meaning == DRIVER_READY)
        cupti_session_driver_ready();
    else if (meaning == CONTEXT_CREATED)
        note_context(data);
    else if (meaning == GRAPH_CREATED)
        cupti_session_graph_created();
    else if (meaning == FATAL_ERROR)
        take_fatal_error(data);
    else if (meaning == WAIT)
        take_wait(is_entry(data));
    else if (!is_entry(data))
        return;
    else if (meaning == CONTEXT_ENDING)
        cupti_session_flush(); /* Its records would go with it. */
    else if (meaning == MANAGED_MEMORY)
        cupti_session_managed_memory_used();
    else
        set_profiler(meaning == PROFILER_STARTING);
}

static void take_callback(void *user, uint32_t domain, uint32_t id, const void *data)
{
    int saved = errno;

    (void)user;
    if ((domain == CUPTI_DRIVER || domain == CUPTI_RUNTIME) && is_entry(data))
        cupti_stacks_take(((const struct cupti_call_site *)data)->correlation);
    for (size_t i = 0; i < COUNT(callbacks); i++) {
        if (callbacks[i].domain == domain && callbacks[i].id == id)
            act(callbacks[i].meaning, data);
    }
    errno = saved;
}

static void *keep_flushing(void *unused)
{
    bool gpus_known = false;

    cupti_session_own_thread();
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
        cupti_session_check();
        if (!last)
            cupti_session_update();
        if (!last && has_context)
            cupti_session_flush();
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
    if (pthread_timedjoin_np(timer, NULL, &until) == 0)
        cupti_session_finish();
}

/* Each release numbers more calls, so they are found by their names. */
static void listen_for_stacks(void)
{
    for (enum cupti_domain domain = CUPTI_DRIVER; domain <= CUPTI_RUNTIME; domain++) {
        for (uint32_t id = 1; id < CUPTI_CALL_IDS_MAX; id++) {
            const char *name = NULL;
            if (cupti.cuptiGetCallbackName(domain, id, &name) == CUPTI_OK && name &&
                cupti_stacks_wants(name))
                cupti_session_listen(domain, id);
        }
    }
}

static void start(void)
{
    if (!cupti_session_begin(take_callback))
        return;
    if (!start_timer()) {
        writer_note("cupti-failed", "CUDA is not traced: there is no thread to spare.");
        cupti_session_release();
        return;
    }
    owner = getpid();
    for (size_t i = 0; i < COUNT(callbacks); i++)
        cupti_session_listen(callbacks[i].domain, callbacks[i].id);
    if (cupti_stacks_start())
        listen_for_stacks();
    capture_range_watch(cupti_session_update);
    cupti_session_update();
    cupti_yield_to_the_job();
    atexit(flush_at_exit);
}

/* The answer is 1 even when we give up: the job must go on. */
PROBE_ENTRY int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;

    if (probe_start(PROBE_CUDA))
        pthread_once(&once, start);
    errno = saved;
    return 1;
}
