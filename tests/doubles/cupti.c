/* A libcupti of version VERSION. Like the real one, it fills several buffers at once, gives one up
 * only when it is full or flushed, holds back any that has an unfinished record, and frees nothing
 * that its manual leaves to the client. README.md lists the settings. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cuda_driver.h"
#include "probe/cuda/cupti_abi.h"

enum {
    OPEN_BUFFERS = 3,
    FIRST_NAME = 2000,
    NAMES_MAX = 1024,
    NO_UNIFIED_MEMORY = 28,
    NOT_SUPPORTED = 27
};

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct open_buffer {
    uint8_t *bytes;
    size_t size, used;
    bool unfinished;
} buffers[OPEN_BUFFERS];
static unsigned turn;
static size_t dropped;
static bool enabled[64], wanted[8][1024], system_thread_ids, driver_ready, counters_configured;
static cupti_callback *callback;
static cupti_buffer_wanted *want_buffer;
static cupti_buffer_filled *give_buffer;
static uint64_t (*clock_callback)(void);
static char *names[NAMES_MAX];
static bool silenced[CUPTI_RESOURCE][1024];
static _Atomic bool finalized;

/* The calls whose real ids matter. Others are numbered from FIRST_NAME. */
static const struct {
    uint32_t domain, id;
    const char *name;
} real_ids[] = {
#define X(domain, name, id) {CUPTI_##domain, id, #name},
    CUPTI_QUERY_CALLS(X)
#undef X
};

/* The real one has freed its state by then. */
static void require_alive(void)
{
    if (finalized)
        abort();
}

static bool is_set(const char *setting)
{
    const char *settings = getenv("SIM_CUPTI");
    return settings && strstr(settings, setting);
}

static size_t size_of(uint32_t kind)
{
    switch (kind) {
    case CUPTI_KERNEL:
        return VERSION < 19 ? 200 : VERSION < 130000 ? 208 : VERSION < 130100 ? 216 : 224;
    case CUPTI_COPY:
        return VERSION < 26 ? 88 : 96;
    case CUPTI_MEMSET:
        return 88;
    case CUPTI_PEER_COPY:
        return 96;
    case CUPTI_MIGRATION:
        return VERSION < 26 ? 64 : 104;
    case CUPTI_DEVICE:
        return VERSION < 19 ? 176 : 184;
    default:
        return 40;
    }
}

static void deliver(struct open_buffer *buffer)
{
    struct open_buffer full = *buffer;

    *buffer = (struct open_buffer){0};
    if (full.bytes)
        give_buffer(NULL, 0, full.bytes, full.size, full.used);
}

/* NULL if the kind is off, or the client declines a buffer. */
static void *new_record(uint32_t kind)
{
    struct open_buffer *buffer = &buffers[turn++ * 7 / 5 % OPEN_BUFFERS];
    size_t most;

    if (!enabled[kind])
        return NULL;
    if (buffer->used + size_of(kind) > buffer->size) {
        deliver(buffer);
        want_buffer(&buffer->bytes, &buffer->size, &most);
    }
    if (!buffer->bytes) {
        dropped++;
        return NULL;
    }
    uint8_t *record = buffer->bytes + buffer->used;
    buffer->used += size_of(kind);
    memset(record, 0x5a, size_of(kind)); /* so that a read at a wrong offset shows */
    memcpy(record, &kind, sizeof kind);
    return record;
}

static uint32_t number_of(const char *name)
{
    uint32_t number = 0;

    while (number < NAMES_MAX - 1 && names[number] && strcmp(names[number], name) != 0)
        number++;
    names[number] = names[number] ? names[number] : strdup(name);
    return number;
}

static uint64_t read_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return clock_callback ? clock_callback() : (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec);
}

/* Activities are timed by CLOCK_MONOTONIC, and records by the client's clock. That is read once for
 * both ends, so that the duration is exact. A time of 0 is one that is not known. */
static void stamp(const struct sim_activity *what, uint64_t *start, uint64_t *end)
{
    int64_t before = sim_cuda_now(), clock = (int64_t)read_clock();
    int64_t offset = clock >= before && clock <= sim_cuda_now() ? 0 : clock - before;

    *start = what->start ? (uint64_t)(what->start + offset) : 0;
    *end = what->end ? (uint64_t)(what->end + offset) : 0;
}

static void record_kernel(const struct sim_activity *what)
{
    struct cupti_kernel *record = is_set("silent") ? NULL : new_record(CUPTI_KERNEL);

    if (!record)
        return;
    *record = (struct cupti_kernel){CUPTI_KERNEL,
                                    .registers = 32,
                                    .device = what->device,
                                    .stream = what->stream,
                                    .grid = {(int32_t)what->a, 1, 1},
                                    .block = {(int32_t)what->b, 1, 1},
                                    .static_shared = 1024,
                                    .dynamic_shared = 2048,
                                    .correlation = what->correlation,
                                    .name = names[number_of(what->name)],
                                    .graph = (uint32_t)what->c};
    stamp(what, &record->start, &record->end);
    if (what->kind == SIM_HUNG)
        buffers[(turn - 1) * 7 / 5 % OPEN_BUFFERS].unfinished = true;
}

static void record_copy(const struct sim_activity *what)
{
    uint32_t kind = what->kind == SIM_MEMSET ? CUPTI_MEMSET
                    : what->b == 10          ? CUPTI_PEER_COPY
                                             : CUPTI_COPY;
    struct cupti_copy *record = is_set("silent") ? NULL : new_record(kind);

    if (!record)
        return;
    *record = (struct cupti_copy){kind,
                                  (uint8_t)what->b,
                                  (uint8_t)(what->b == 1 ? what->c : 3),
                                  (uint8_t)(what->b == 2 ? what->c : 3),
                                  0,
                                  (uint64_t)what->a,
                                  0,
                                  0,
                                  what->device,
                                  1,
                                  what->stream,
                                  .correlation = kind == CUPTI_PEER_COPY ? 0 : what->correlation};
    stamp(what, &record->start, &record->end);
    if (kind == CUPTI_MEMSET)
        record->runtime_correlation = 3 << 16; /* its flags and its kind of memory */
    if (kind == CUPTI_PEER_COPY) {
        ((struct cupti_peer_copy *)record)->correlation = what->correlation;
        ((struct cupti_peer_copy *)record)->graph = 0;
    }
}

static void record_migration(const struct sim_activity *what)
{
    struct cupti_migration *record = new_record(CUPTI_MIGRATION);
    bool to_host = what->b == CUPTI_MIGRATED_TO_HOST;

    if (!record)
        return;
    *record = (struct cupti_migration){CUPTI_MIGRATION,
                                       (uint32_t)what->b,
                                       (uint64_t)what->a,
                                       0,
                                       0,
                                       0,
                                       to_host ? what->device : UINT32_MAX,
                                       to_host ? UINT32_MAX : what->device,
                                       0xdeadbeef, /* The stream is not valid. */
                                       (uint32_t)getpid(),
                                       (uint32_t)what->c};
    stamp(what, &record->start, &record->end);
}

static void record_call(const struct sim_activity *what)
{
    uint32_t kind = what->kind == SIM_DRIVER_CALL ? CUPTI_DRIVER_CALL : CUPTI_RUNTIME_CALL;
    uint32_t domain = kind == CUPTI_DRIVER_CALL ? CUPTI_DRIVER : CUPTI_RUNTIME, id = 0;
    size_t length = strlen(what->name);
    char name[256];

    for (size_t i = 0; i < sizeof real_ids / sizeof *real_ids; i++) {
        const char *real = real_ids[i].name;
        if (real_ids[i].domain == domain && strncmp(real, what->name, length) == 0 &&
            (!real[length] || strncmp(real + length, "_v", 2) == 0))
            id = real_ids[i].id;
    }
    if (id && !silenced[domain][id] && enabled[kind] && is_set("count-queries"))
        puts("query recorded");
    struct cupti_call *record = silenced[domain][id] ? NULL : new_record(kind);
    snprintf(name, sizeof name, "%s%s", what->name, kind == CUPTI_RUNTIME_CALL ? "_v7000" : "");
    if (!record)
        return;
    *record = (struct cupti_call){kind,
                                  id ? id : FIRST_NAME + number_of(name),
                                  0,
                                  0,
                                  (uint32_t)getpid(),
                                  system_thread_ids ? (uint32_t)syscall(SYS_gettid)
                                                    : (uint32_t)pthread_self(),
                                  what->correlation};
    stamp(what, &record->start, &record->end);
}

/* The first is a GPU that CUDA_VISIBLE_DEVICES hides, whose id means nothing. */
static void record_devices(void)
{
    uint8_t uuid[16] = {0xff};

    for (int ordinal = -1; ordinal < 0 || sim_cuda_uuid(uuid, ordinal); ordinal++) {
        turn = 0;
        struct cupti_device *record = new_record(CUPTI_DEVICE);
        if (!record)
            return;
        record->id = ordinal < 0 ? 0 : (uint32_t)ordinal;
        record->visible = ordinal >= 0;
        record->name = VERSION >= CUPTI_13_0 ? strdup("Simulated") : "Simulated";
        memcpy(record->uuid, uuid, sizeof uuid);
    }
}

static void call_back(uint32_t domain, uint32_t id, const void *data)
{
    if (wanted[domain][id] && callback)
        callback(NULL, domain, id, data);
}

/* A call that was under way is given the time to return. */
static void fail_fatally(void)
{
    call_back(CUPTI_STATE, CUPTI_FATAL_ERROR,
              &(struct cupti_fatal_error){CUPTI_FAILED, "out of device memory"});
    usleep(200000);
    finalized = true;
}

static void listen(const struct sim_activity *what)
{
    const void *context = &what->device;

    if (finalized)
        return;
    if (what->kind == SIM_ENTER || what->kind == SIM_EXIT)
        call_back(
            what->b ? CUPTI_RUNTIME : CUPTI_DRIVER, (uint32_t)what->a,
            &(struct cupti_call_site){what->kind == SIM_EXIT, .correlation = what->correlation});
    if (what->kind == SIM_MIGRATION && !is_set("managed-variable"))
        call_back(CUPTI_DRIVER, CUPTI_ID_cuMemAllocManaged,
                  &(struct cupti_call_site){.site = CUPTI_ON_ENTRY});
    if (what->kind == SIM_GRAPH)
        call_back(CUPTI_RESOURCE, CUPTI_GRAPH_CREATED, (const void *)&context);
    if (what->kind == SIM_FATAL)
        fail_fatally();
    if (what->kind == SIM_CONTEXT)
        call_back(CUPTI_RESOURCE, CUPTI_CONTEXT_CREATED, (const void *)&context);
    pthread_mutex_lock(&mutex);
    driver_ready = true;
    if (what->kind == SIM_READY)
        record_devices();
    else if (what->kind == SIM_KERNEL || what->kind == SIM_HUNG)
        record_kernel(what);
    else if (what->kind == SIM_COPY || what->kind == SIM_MEMSET)
        record_copy(what);
    else if (what->kind == SIM_MIGRATION)
        record_migration(what);
    else if (what->kind == SIM_DRIVER_CALL || what->kind == SIM_RUNTIME_CALL)
        record_call(what);
    else if (what->kind == SIM_DROPPED)
        dropped += (size_t)what->a;
    pthread_mutex_unlock(&mutex);
    if (what->kind == SIM_READY)
        call_back(CUPTI_RESOURCE, CUPTI_DRIVER_READY, (const void *)&context);
}

uint32_t cuptiGetVersion(uint32_t *version)
{
    if (is_set("crash"))
        abort();
    *version = is_set("old") ? 16 : is_set("13.0.48") ? CUPTI_13_0 : VERSION;
    return CUPTI_OK;
}

uint32_t cuptiSubscribe(void **subscriber, cupti_callback *given, void *user)
{
    (void)user;
    if (is_set("taken") || callback)
        return CUPTI_TAKEN;
    if (is_set("driver-12") && VERSION >= CUPTI_13_0)
        return CUPTI_NOT_STARTED;
    callback = given;
    sim_cuda_listener = listen;
    *subscriber = &callback;
    return CUPTI_OK;
}

uint32_t cuptiUnsubscribe(void *subscriber)
{
    *(cupti_callback **)subscriber = NULL;
    memset(wanted, 0, sizeof wanted);
    return CUPTI_OK;
}

uint32_t cuptiEnableCallback(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id)
{
    (void)subscriber;
    wanted[domain][id] = enable;
    return CUPTI_OK;
}

uint32_t cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name)
{
    *name = id >= FIRST_NAME ? names[id - FIRST_NAME] : NULL;
    for (size_t i = 0; i < sizeof real_ids / sizeof *real_ids; i++)
        *name = real_ids[i].domain == domain && real_ids[i].id == id ? real_ids[i].name : *name;
#define X(call, number) *name = domain == CUPTI_DRIVER && id == (number) ? #call : *name;
    SIM_CALLS_WITH_CALLBACKS(X)
#undef X
    return CUPTI_OK;
}

uint32_t cuptiGetTimestamp(uint64_t *time)
{
    require_alive();
    pthread_mutex_lock(&mutex);
    *time = read_clock();
    pthread_mutex_unlock(&mutex);
    return CUPTI_OK;
}

#if VERSION >= 23
static uint32_t enable_call(uint32_t domain, uint32_t id, uint8_t enable)
{
    pthread_mutex_lock(&mutex);
    silenced[domain][id] = !enable;
    pthread_mutex_unlock(&mutex);
    return CUPTI_OK;
}

uint32_t cuptiActivityEnableRuntimeApi(uint32_t id, uint8_t enable)
{
    return enable_call(CUPTI_RUNTIME, id, enable);
}

uint32_t cuptiActivityEnableDriverApi(uint32_t id, uint8_t enable)
{
    return enable_call(CUPTI_DRIVER, id, enable);
}
#endif

uint32_t cuptiGetResultString(uint32_t status, const char **text)
{
    *text =
        status == CUPTI_NOT_STARTED ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR_NOT_SUPPORTED";
    return CUPTI_OK;
}

uint32_t cuptiGetDeviceId(void *context, uint32_t *device)
{
    *device = *(uint32_t *)context;
    return CUPTI_OK;
}

uint32_t cuptiSetThreadIdType(uint32_t type)
{
    system_thread_ids = type == CUPTI_SYSTEM_THREAD_IDS;
    return CUPTI_OK;
}

static uint32_t set_kind(uint32_t kind, bool on)
{
    require_alive();
    pthread_mutex_lock(&mutex);
    if (kind == CUPTI_DRIVER_CALL || kind == CUPTI_RUNTIME_CALL)
        memset(silenced[kind == CUPTI_DRIVER_CALL ? CUPTI_DRIVER : CUPTI_RUNTIME], 0,
               sizeof *silenced);
    bool refused = (kind == CUPTI_MIGRATION && !counters_configured) ||
                   (kind == CUPTI_KERNEL && is_set("new-gpu"));
    enabled[kind] = on && !refused;
    pthread_mutex_unlock(&mutex);
    return refused ? NOT_SUPPORTED : CUPTI_OK;
}

uint32_t cuptiActivityEnable(uint32_t kind)
{
    return set_kind(kind, true);
}

uint32_t cuptiActivityDisable(uint32_t kind)
{
    return set_kind(kind, false);
}

/* With no answers from the driver, the devices' records must come first to be of any use. */
uint32_t cuptiActivityFlushAll(uint32_t flags)
{
    require_alive();
    if (is_set("13.0.48") && !(flags & CUPTI_FORCED))
        abort();
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < OPEN_BUFFERS; i++) {
        struct open_buffer *buffer =
            &buffers[getenv("SIM_CUDA_NO_UUID") ? i : OPEN_BUFFERS - 1 - i];
        if (!buffer->unfinished || flags & CUPTI_FORCED)
            deliver(buffer);
    }
    pthread_mutex_unlock(&mutex);
    return CUPTI_OK;
}

uint32_t cuptiActivitySetAttribute(uint32_t attribute, size_t *size, void *value)
{
    return attribute == CUPTI_BUFFERS_ARE_ZEROED && *size == 1 && value ? CUPTI_OK : NOT_SUPPORTED;
}

uint32_t cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **record)
{
    static uint32_t (*real)(uint8_t *, size_t, void **);
    const char *walker = getenv("SIM_CUPTI_WALKER");

    if (walker && !real &&
        !(*(void **)&real = dlsym(dlopen(walker, RTLD_LAZY | RTLD_DEEPBIND), __func__)))
        abort();
    if (real)
        return real(buffer, used, record);
    uint8_t *next = *record ? (uint8_t *)*record + size_of(*(uint32_t *)*record) : buffer;
    *record = next < buffer + used ? next : NULL;
    return *record ? CUPTI_OK : CUPTI_END_OF_BUFFER;
}

uint32_t cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    pthread_mutex_lock(&mutex);
    *count = dropped;
    dropped = 0;
    pthread_mutex_unlock(&mutex);
    return CUPTI_OK;
}

uint32_t cuptiActivityRegisterCallbacks(cupti_buffer_wanted *wants, cupti_buffer_filled *filled)
{
    want_buffer = wants;
    give_buffer = filled;
    sim_cuda_listener = listen;
    return CUPTI_OK;
}

uint32_t cuptiActivityRegisterTimestampCallback(uint64_t (*now)(void))
{
    pthread_mutex_lock(&mutex);
    clock_callback = now;
    pthread_mutex_unlock(&mutex);
    return CUPTI_OK;
}

uint32_t cuptiActivityConfigureUnifiedMemoryCounter(struct cupti_migration_counter *counters,
                                                    uint32_t count)
{
    pthread_mutex_lock(&mutex);
    uint32_t status = !driver_ready                    ? CUPTI_NOT_STARTED
                      : count > 2 || !counters->enable ? NO_UNIFIED_MEMORY
                                                       : CUPTI_OK;
    counters_configured |= status == CUPTI_OK;
    pthread_mutex_unlock(&mutex);
    return status;
}
