#include "import/traces/chrome_events.h"

#include <string.h>

#include "base/clock.h"
#include "base/symbol.h"
#include "base/text.h"
#include "import/importer.h"
#include "import/traces/json_stream.h"
#include "model/device.h"

enum { IGNORED = EVENT_KINDS, BEGUN_MAX = 1 << 20 };

/* Any other category is a range. Older PyTorch wrote some of these with capitals. */
static int kind_of(const char *category)
{
    static const struct {
        const char *category;
        int kind;
    } known[] = {
        {"cpu_op", IGNORED},
        {"python_function", IGNORED},
        {"kernel", EVENT_KERNEL},
        {"cuda_runtime", EVENT_API},
        {"cuda_driver", EVENT_API},
        {"runtime", EVENT_API},
        {"xpu_runtime", EVENT_API},
        {"gpu_memcpy", EVENT_TRANSFER},
        {"memcpy", EVENT_TRANSFER},
        {"gpu_memset", EVENT_TRANSFER},
        {"memset", EVENT_TRANSFER},
        {"mpi", EVENT_MPI},
        {"mpi_message", EVENT_MESSAGE},
        {"openacc", EVENT_OPENACC},
        {"gpu_context", EVENT_CONTEXT},
        {"operator", IGNORED},
        {"gpu_user_annotation", IGNORED},
        {"cpu_instant_event", IGNORED},
        {"cuda_sync", IGNORED},
        {"overhead", IGNORED},
        {"trace", IGNORED},
        {"external_correlation", IGNORED},
    };

    for (size_t i = 0; i < LENGTH(known); i++) {
        if (strcasecmp(known[i].category, category) == 0)
            return known[i].kind;
    }
    return EVENT_RANGE;
}

/* A process or a thread may be a number, "stream 7", or any text. */
static int32_t number_for(json_object *entry, const char *key)
{
    const char *text = json_text_at(entry, key), *last_word = strrchr(text, ' ');
    int64_t number = json_number_at(entry, key, -1);
    uint32_t hash = 0;

    if (number >= 0 || !*text ||
        (last_word && text_to_integer(last_word + 1, &number) && text_after(text, "stream")))
        return number < 0 ? -1 : (int32_t)((number ^ number >> 31) & INT32_MAX);
    for (; *text; text++)
        hash = hash * 31 + (uint8_t)*text;
    return (int32_t)(hash >> 2 | 1U << 30);
}

static int32_t small(json_object *object, const char *key)
{
    int64_t number = json_number_at(object, key, -1);
    return number >= 0 && number < INT32_MAX ? (int32_t)number : -1;
}

static void describe_gpu(const struct chrome_events *events, int number, struct device *gpu)
{
    size_t count = json_object_is_type(events->gpus, json_type_array)
                       ? json_object_array_length(events->gpus)
                       : 0;

    for (size_t i = 0; i < count; i++) {
        json_object *said = json_object_array_get_idx(events->gpus, i);
        if (json_number_at(said, "id", -1) != number)
            continue;
        TEXT_COPY(gpu->name, json_text_at(said, "name"));
        TEXT_COPY(gpu->uuid, json_text_at(said, "uuid"));
        TEXT_COPY(gpu->host, json_text_at(said, "host"));
        device_set_pci(gpu, json_text_at(said, "pci"));
        if (text_equal(json_text_at(said, "vendor"), "amd"))
            gpu->vendor = VENDOR_AMD;
        gpu->index = small(said, "index") >= 0 ? small(said, "index") : number;
    }
}

static int32_t find_device(struct chrome_events *events, int32_t number)
{
    number = MAX(number, 0);
    if (events->devices.count == IMPORT_DEVICES_MAX &&
        !map_find(&events->devices, (uint64_t)number))
        return -1;
    int64_t *id = map_reach(&events->devices, (uint64_t)number);

    if (*id == 0) {
        struct device gpu = device_new(DEVICE_GPU, events->vendor, number);
        *id = (int64_t)events->devices.count;
        gpu.id = (int)*id - 1;
        describe_gpu(events, number, &gpu);
        sink_device(events->batch.sink, &gpu);
    }
    return (int32_t)*id - 1;
}

static void read_triple(json_object *args, const char *key, int32_t values[3])
{
    json_object *list = json_object_object_get(args, key);

    for (size_t i = 0;
         json_object_is_type(list, json_type_array) && i < 3 && i < json_object_array_length(list);
         i++)
        values[i] = json_object_get_int(json_object_array_get_idx(list, i));
}

static void read_gpu_work(struct chrome_events *events, json_object *args, struct event *event)
{
    event->device =
        find_device(events, small(args, "device") >= 0 ? small(args, "device") : event->pid);
    event->track = small(args, "stream") >= 0 ? small(args, "stream") : event->track;
    event->pid = small(args, "process") >= 0 ? small(args, "process") : events->pid;
    event->kernel.graph = small(args, "graph id") > 0 ? small(args, "graph id") : -1;
    if (event->kind != EVENT_KERNEL || !args)
        return;
    read_triple(args, "grid", event->kernel.grid);
    read_triple(args, "block", event->kernel.block);
    event->kernel.registers = small(args, "registers per thread");
    event->kernel.shared_bytes = small(args, "shared memory");
}

/* PyTorch's are like "Memcpy HtoD (Pageable -> Device)". */
static const char *transfer_name(const char *name, struct event *event)
{
    static const char *const directions[] = {"",     "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                             "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
    const char *rest = text_after(name, "Memcpy ");

    event->flags |= strstr(name, "Pageable") ? EVENT_PAGEABLE
                    : strstr(name, "Pinned") ? EVENT_PINNED
                                             : 0;
    for (size_t i = 1; rest && i < LENGTH(directions); i++) {
        if (text_after(rest, directions[i]))
            return event_copy_name((int64_t)i);
    }
    return text_after(name, "Memset") ? "memset" : name;
}

/* These are gpuwhy's own, from its export. */
static void read_own_args(json_object *args, struct event *event)
{
    static const char *const details[][3] = {{"peer", "tag", "communicator"},
                                             {"gangs", "workers", "vector length"}};

    event->rank = small(args, "gpuwhy rank");
    event->flags = (uint16_t)MAX(small(args, "gpuwhy flags"), 0);
    if (event->kind != IGNORED && !event_is_on_gpu(event) && small(args, "process") >= 0)
        event->pid = small(args, "process");
    for (int i = 0; i < 3 && event->kind >= EVENT_MPI; i++)
        event->detail[i] = small(args, details[event->kind == EVENT_OPENACC][i]);
}

static void add(struct chrome_events *events, const struct event *event, const char *name)
{
    char *trimmed =
        event->kind == EVENT_API ? memory_checked(strndup(name, symbol_api_length(name))) : NULL;

    batch_add(&events->batch, event, trimmed ? trimmed : name, NULL);
    events->latest = MAX(events->latest, event->end);

    free(trimmed);
}

/* One that is ignored still pairs with its end. */
static const char *begin(struct chrome_events *events, uint64_t thread, struct event event,
                         const char *name)
{
    size_t place = events->spare ? events->spare : events->begun.count + 1;

    if (place > BEGUN_MAX)
        return "too many events have begun and not ended";
    ARRAY_REACH(events->begun, place - 1);
    events->spare = events->begun.at[place - 1].below;
    int64_t *top = map_reach(&events->stack_tops, thread);
    events->begun.at[place - 1] =
        (struct begun){event, memory_checked(strndup(name, EVENT_NAME_MAX)), (size_t)*top};
    *top = (int64_t)place;
    event.flags |= EVENT_OPENS;
    if (event.kind == EVENT_RANGE)
        add(events, &event, name);
    return NULL;
}

static void close_begun(struct chrome_events *events, struct begun *begun, int64_t time,
                        unsigned flags)
{
    begun->event.end = time;
    begun->event.flags |= (uint16_t)(flags | (begun->event.kind == EVENT_RANGE ? EVENT_CLOSES : 0));
    if (begun->event.kind != IGNORED)
        add(events, &begun->event, begun->name);
    free(begun->name);
    begun->name = NULL;
}

static const char *end(struct chrome_events *events, uint64_t thread, int64_t time)
{
    int64_t *top = map_find(&events->stack_tops, thread);

    if (!top || *top == 0)
        return "it ends an event that has not begun";
    size_t place = (size_t)*top;
    struct begun *begun = &events->begun.at[place - 1];
    *top = (int64_t)begun->below;
    begun->below = events->spare;
    events->spare = place;
    close_begun(events, begun, time, 0);
    return NULL;
}

static void name_thread(struct chrome_events *events, json_object *entry, json_object *args)
{
    struct fact fact = fact_new(FACT_TASK);

    fact.task.pid = small(args, "process") >= 0 ? small(args, "process") : number_for(entry, "pid");
    fact.task.thread = number_for(entry, "tid");
    fact.task.rank = small(args, "gpuwhy rank");
    TEXT_COPY(fact.task.name, json_text_at(args, "name"));
    if (text_equal(json_text_at(entry, "name"), "thread_name") &&
        !text_after(fact.task.name, "stream "))
        sink_fact(events->batch.sink, &fact);
}

const char *chrome_events_take(struct chrome_events *events, json_object *entry)
{
    const char *name = json_text_at(entry, "name");
    char phase = *json_text_at(entry, "ph");
    int kind = kind_of(json_text_at(entry, "cat"));
    json_object *args = json_object_object_get(entry, "args");
    bool instant = phase == 'i' || phase == 'I';
    int64_t start, duration = 0;

    args = json_object_is_type(args, json_type_object) ? args : NULL;
    if (phase == 'M' && text_equal(name, "range_opens")) {
        name = json_text_at(args, "name");
        phase = 'X';
    }
    if (phase == 'M')
        name_thread(events, entry, args);
    /* PyTorch marks the ends of its own window with global instants. */
    if (!(phase == 'B' || phase == 'E' || ((phase == 'X' || instant) && kind != IGNORED)) ||
        (instant && text_equal(json_text_at(entry, "s"), "g") &&
         !json_object_object_get(entry, "cat")))
        return NULL;
    if (!json_microseconds(json_object_object_get(entry, "ts"), &start) ||
        (phase == 'X' &&
         (!json_microseconds(json_object_object_get(entry, "dur"), &duration) || duration < 0)) ||
        ((kind == EVENT_KERNEL || kind == EVENT_TRANSFER) && phase == 'X' && !start && !duration))
        return "its time or its duration is missing or impossible";

    start = MIN(MAX(start + events->base, 0), TIME_MAX - 1);
    struct event event =
        event_make(instant && kind == EVENT_RANGE ? EVENT_MARK : kind, start, start + duration);
    event.pid = number_for(entry, "pid");
    event.track = number_for(entry, "tid");
    uint64_t thread = map_key(event.pid, event.track);
    if (phase == 'E')
        return end(events, thread, start);

    event.bytes = kind == EVENT_TRANSFER || kind >= EVENT_MPI
                      ? MAX(json_number_at(args, "bytes", -1), -1)
                      : -1;
    read_own_args(args, &event);
    event_set_link(&event, (uint32_t)json_number_at(args, "correlation", 0));
    if (kind != IGNORED && event_is_on_gpu(&event))
        read_gpu_work(events, args, &event);
    if (kind == EVENT_CONTEXT)
        event.device = find_device(events, small(args, "device"));
    if (kind == EVENT_TRANSFER)
        name = transfer_name(name, &event);
    if (phase == 'B')
        return begin(events, thread, event, name);
    add(events, &event, name);
    return NULL;
}

void chrome_events_finish(struct chrome_events *events)
{
    FOR_EACH(begun, events->begun) {
        if (begun->name)
            close_begun(events, begun, events->latest, EVENT_UNFINISHED);
    }
    batch_deliver(&events->batch);
    batch_free(&events->batch);
    json_object_put(events->gpus);
    free(events->begun.at);
    map_free(&events->devices);
    map_free(&events->stack_tops);
}
