#include "export/chrome.h"

#include <inttypes.h>
#include <json.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/map.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "model/device.h"

/* A viewer's process is one of ours, or a device. Ranks on different hosts may share a pid. */
enum { FIRST_DEVICE_PID = 1000000, WRITE_AT = 1 << 20 };

#define COUNTERS                                                                         \
    METRIC_SET(METRIC_UTIL, METRIC_MEM_USED, METRIC_POWER, METRIC_TEMP, METRIC_SM_CLOCK, \
               METRIC_PCIE_RX, METRIC_PCIE_TX, METRIC_CPU)

struct batch_name {
    char *quoted;
    bool launches;
};

struct writer {
    struct sink sink;
    struct output *output;
    gzFile zipped;
    struct buffer text;
    bool any_entry;
    int64_t base;
    ARRAY(struct device) devices;
    struct map pids; /* the viewer's, by rank and pid */
    struct map streams;
    ARRAY(struct batch_name) names;
};

static void add_quoted(struct buffer *out, const char *text)
{
    json_object *string = memory_checked(json_object_new_string(text));

    buffer_add_text(out, json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(string);
}

static void write_text(struct writer *writer)
{
    if (!writer->zipped)
        output_write(writer->output, writer->text.data, writer->text.size);
    else if (gzfwrite(writer->text.data, 1, writer->text.size, writer->zipped) != writer->text.size)
        output_fail(writer->output);
    writer->text.size = 0;
}

static struct buffer *begin_entry(struct writer *writer, char phase, int64_t pid, int thread)
{
    if (writer->text.size > WRITE_AT)
        write_text(writer);
    buffer_printf(&writer->text, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId64 ",\"tid\":%d",
                  writer->any_entry ? "," : "", phase, pid, thread);
    writer->any_entry = true;
    return &writer->text;
}

static void add_time(struct writer *writer, int64_t time)
{
    buffer_add_text(&writer->text, ",\"ts\":");
    units_add_fixed(&writer->text, time - MAX(writer->base, 0), 3);
}

static void add_number(struct buffer *out, const char *key, int64_t number)
{
    if (number < 0)
        return;
    buffer_printf(out, "%s\"%s\":", out->data[out->size - 1] == '{' ? "" : ",", key);
    units_add_fixed(out, number, 0);
}

static void add_label(struct writer *writer, int64_t pid, int thread, const char *label,
                      const struct task *task)
{
    struct buffer *out = begin_entry(writer, 'M', pid, MAX(thread, 0));

    buffer_printf(out,
                  ",\"name\":\"%s_name\",\"args\":{\"name\":", thread < 0 ? "process" : "thread");
    add_quoted(out, label);
    if (task) {
        add_number(out, "process", task->pid);
        add_number(out, "gpuwhy rank", task->rank);
    }
    buffer_add_text(out, "}}");
}

static int64_t viewer_pid(struct writer *writer, int rank, int pid, const char *program)
{
    int64_t *known = map_reach(&writer->pids, map_key(rank, pid));
    char label[200];

    if (*known && !program)
        return *known;
    *known = *known ? *known : (int64_t)writer->pids.count;
    if (rank >= 0)
        TEXT_FORMAT(label, "rank %d %s (%d)", rank, program ? program : "process", pid);
    else
        TEXT_FORMAT(label, "%s (%d)", program ? program : "process", pid);
    add_label(writer, *known, -1, label, NULL);
    return *known;
}

static void take_device(struct writer *writer, const struct device *device)
{
    char label[256];

    ARRAY_REACH(writer->devices, device->id);
    writer->devices.at[device->id] = *device;
    TEXT_FORMAT(label, "%s%s%s %s", device->host, *device->host ? " " : "",
                device_label(device).text, device->name);
    if (device->kind != DEVICE_CORE && device->kind != DEVICE_JOB)
        add_label(writer, FIRST_DEVICE_PID + device->id, -1, text_trim(label), NULL);
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct writer *writer = (struct writer *)sink;
    const struct task *task = &fact->task;

    if (fact->kind == FACT_JOB && writer->base == UNKNOWN)
        writer->base = MAX(fact->job.start, 0);
    else if (fact->kind == FACT_DEVICE)
        take_device(writer, &fact->device);
    else if (fact->kind == FACT_TASK && task->thread < 0)
        viewer_pid(writer, task->rank, task->pid, task->name);
    else if (fact->kind == FACT_TASK)
        add_label(writer, viewer_pid(writer, task->rank, task->pid, NULL), task->thread, task->name,
                  task);
}

/* A counter keeps its value until the next, so only changes are written. */
static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct writer *writer = (struct writer *)sink;

    for (size_t column = 0;
         column < samples->width && writer->devices.at[samples->device].kind != DEVICE_CORE;
         column++) {
        const struct metric_info *metric = &metric_table[samples->metric[column]];
        int64_t last = UNKNOWN;
        for (size_t row = 0;
             row < samples->rows && metric_set_has(COUNTERS, samples->metric[column]); row++) {
            int64_t value = samples->value[row * samples->width + column];
            if (value == UNKNOWN || value == last)
                continue;
            struct buffer *out = begin_entry(writer, 'C', FIRST_DEVICE_PID + samples->device, 0);
            add_time(writer, samples->time[row]);
            buffer_printf(out, ",\"name\":\"%s\",\"args\":{\"%s\":", metric->label, metric->unit);
            units_add_fixed(out, last = value, metric->decimals);
            buffer_add_text(out, "}}");
        }
    }
}

static void add_triple(struct buffer *out, const char *key, const int32_t values[3])
{
    if (values[0] >= 0)
        buffer_printf(out, ",\"%s\":[%d,%d,%d]", key, values[0], values[1], values[2]);
}

/* Where PyTorch has a key for it, this uses the same. */
static void add_args(struct buffer *out, const struct event *event)
{
    static const char *const details[][3] = {{"peer", "tag", "communicator"},
                                             {"gangs", "workers", "vector length"}};

    add_number(out, "process", event->pid);
    add_number(out, "gpuwhy rank", event->rank);
    add_number(out, "gpuwhy flags", event->flags ? event->flags : -1);
    add_number(out, "correlation", event_link(event) ? (int64_t)event_link(event) : -1);
    add_number(out, "bytes", event->bytes);
    add_number(out, "device", event->device);
    for (int i = 0; i < 3 && event->kind >= EVENT_MPI; i++)
        add_number(out, details[event->kind == EVENT_OPENACC][i], event->detail[i]);
    if (event_is_on_gpu(event)) {
        add_number(out, "stream", event->track);
        add_number(out, "graph id", event->kernel.graph);
    }
    if (event->kind == EVENT_KERNEL && event->device >= 0) {
        add_triple(out, "grid", event->kernel.grid);
        add_triple(out, "block", event->kernel.block);
        add_number(out, "registers per thread", event->kernel.registers);
        add_number(out, "shared memory", event->kernel.shared_bytes);
    }
    buffer_add_text(out, "}}");
}

/* Processes that share a GPU have streams of the same numbers. */
static int viewer_stream(struct writer *writer, const struct event *event, int64_t process)
{
    int64_t *known = map_reach(&writer->streams,
                               map_key((int32_t)(process * 4099 + event->device), event->track));
    char label[64];

    if (*known == 0) {
        *known = (int64_t)writer->streams.count;
        TEXT_FORMAT(label, "stream %d of %s %d", event->track,
                    event->rank >= 0 ? "rank" : "process",
                    event->rank >= 0 ? event->rank : event->pid);
        add_label(writer, FIRST_DEVICE_PID + event->device, (int)*known, label, NULL);
    }
    return (int)*known;
}

static void add_event(struct writer *writer, const struct event *event,
                      const struct batch_name *name)
{
    bool on_gpu = event_is_on_gpu(event) && event->device >= 0,
         instant = event->kind == EVENT_MARK || event->kind == EVENT_CONTEXT;
    int64_t process = viewer_pid(writer, event->rank, event->pid, NULL),
            pid = on_gpu ? FIRST_DEVICE_PID + event->device : process;
    int thread = on_gpu ? viewer_stream(writer, event, process) : event->track;
    struct buffer *out = begin_entry(writer,
                                     (char)(event->flags & EVENT_OPENS ? 'M'
                                            : instant                  ? 'i'
                                                                       : 'X'),
                                     pid, thread);

    add_time(writer, event->start);
    buffer_add_text(out, instant ? ",\"s\":\"t\"" : ",\"dur\":");
    if (!instant)
        units_add_fixed(out, event->end - event->start, 3);
    /* Viewers pass over metadata that they do not know. */
    if (event->flags & EVENT_OPENS)
        buffer_printf(out, ",\"name\":\"range_opens\",\"args\":{\"name\":%s", name->quoted);
    else
        buffer_printf(out, ",\"cat\":\"%s\",\"name\":%s,\"args\":{",
                      event_kinds[event->kind].category, name->quoted);
    add_args(out, event);

    if (event->correlation && (on_gpu || (event->kind == EVENT_API && name->launches))) {
        begin_entry(writer, on_gpu ? 'f' : 's', pid, thread);
        add_time(writer, event->start);
        buffer_printf(out, ",\"cat\":\"ac2g\",\"name\":\"launch\",\"id\":%" PRId64 "%s}",
                      process << 32 | event->correlation, on_gpu ? ",\"bp\":\"e\"" : "");
    }
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct writer *writer = (struct writer *)sink;

    writer->names.count = 0;
    for (size_t i = 0; i < events->name_count; i++) {
        struct buffer quoted = {0};
        char *readable = symbol_readable(events->names[i]);
        add_quoted(&quoted, readable);
        ARRAY_PUSH(writer->names,
                   (struct batch_name){buffer_text(&quoted), symbol_launches(readable)});
        free(readable);
    }
    for (size_t i = 0; i < events->count; i++)
        add_event(writer, &events->at[i], &writer->names.at[events->at[i].name]);
    FOR_EACH(name, writer->names)
        free(name->quoted);
}

struct sink *chrome_writer_new(struct output *output, bool gzipped)
{
    struct writer *writer = memory_new(sizeof *writer);

    writer->sink = (struct sink){take_fact, take_samples, take_events, NULL};
    writer->output = output;
    writer->zipped =
        gzipped && output->fd >= 0 ? memory_checked(gzdopen(dup(output->fd), "wb3")) : NULL;
    writer->base = UNKNOWN;
    buffer_add_text(&writer->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    return &writer->sink;
}

static void add_gpus(struct writer *writer)
{
    const char *separator = "";

    FOR_EACH(gpu, writer->devices) {
        const char *const texts[][2] = {{"name", gpu->name},
                                        {"uuid", gpu->uuid},
                                        {"pci", gpu->pci},
                                        {"host", gpu->host},
                                        {"vendor", vendor_name(gpu->vendor)}};
        if (gpu->kind != DEVICE_GPU)
            continue;
        buffer_printf(&writer->text, "%s\n{\"id\":%d,\"index\":%d", separator, gpu->id, gpu->index);
        for (size_t i = 0; i < LENGTH(texts); i++) {
            buffer_printf(&writer->text, ",\"%s\":", texts[i][0]);
            add_quoted(&writer->text, texts[i][1]);
        }
        buffer_add_char(&writer->text, '}');
        separator = ",";
    }
}

void chrome_writer_close(struct sink *sink)
{
    struct writer *writer = (struct writer *)sink;

    buffer_add_text(&writer->text, "\n],\n\"deviceProperties\":[");
    add_gpus(writer);
    buffer_printf(&writer->text,
                  "],\n\"baseTimeNanoseconds\":%" PRId64 ",\"gpuwhyVersion\":\"" GPUWHY_VERSION
                  "\"}\n",
                  MAX(writer->base, 0));
    write_text(writer);
    if (writer->zipped && gzclose(writer->zipped) != Z_OK)
        output_fail(writer->output);
    buffer_free(&writer->text);
    map_free(&writer->pids);
    map_free(&writer->streams);
    free(writer->devices.at);
    free(writer->names.at);
    free(writer);
}
