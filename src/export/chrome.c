/* Viewers pass over metadata that they do not know, so the job's facts and exact samples are
 * written as metadata too. Those and the events of each file stay in a sink's order. */
#include "export/chrome.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/map.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "export/chrome_args.h"
#include "export/frame_writer.h"
#include "export/lanes.h"
#include "model/device.h"
#include "model/track.h"

/* A viewer's process is one of ours, or a device. Ranks on different hosts may share a pid. */
enum { FIRST_DEVICE_PID = 1000000, WRITE_AT = 1 << 20, ROWS_PER_ENTRY = 256 };

#define COUNTERS                                                                         \
    METRIC_SET(METRIC_UTIL, METRIC_MEM_USED, METRIC_POWER, METRIC_TEMP, METRIC_SM_CLOCK, \
               METRIC_PCIE_RX, METRIC_PCIE_TX, METRIC_CPU)

struct batch_name {
    char *quoted;
    bool launches;
};

/* An event's entry, but for its thread. Its name and arguments follow as text. */
struct drawn_event {
    int64_t pid, time;
    int64_t flow; /* the id of the arrow that it begins or ends, or 0 */
    int thread;
    char phase;
    bool on_gpu;
};

struct writer {
    struct sink sink;
    struct output *output;
    gzFile zipped;
    struct buffer text;
    bool any_entry;
    int64_t base;
    int64_t part;
    ARRAY(struct end) ends; /* they are written last, so that a file that is cut short lacks them */
    struct buffer entry;
    struct lanes lanes;
    struct map spare_threads; /* the viewer's, by its pid, thread and lane */
    struct event last_message;
    int64_t message_offset;
    ARRAY(struct device) devices;
    struct map pids;            /* the viewer's, by rank and pid */
    struct track_table streams; /* a viewer's thread is the number here, plus one */
    struct frame_writer frames;
    ARRAY(struct batch_name) names;
    ARRAY(char *) arguments; /* the present batch's lists as JSON, once they are needed */
};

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

static void add_label(struct writer *writer, int64_t pid, int thread, const char *label,
                      const struct task *task)
{
    struct buffer *out = begin_entry(writer, 'M', pid, MAX(thread, 0));

    buffer_printf(out,
                  ",\"name\":\"%s_name\",\"args\":{\"name\":", thread < 0 ? "process" : "thread");
    chrome_add_quoted(out, label);
    if (task) {
        chrome_add_number(out, "process", task->pid);
        chrome_add_number(out, "gpuwhy rank", task->rank);
    }
    buffer_add_text(out, "}}");
}

static int64_t viewer_pid(struct writer *writer, int rank, int pid, const char *program)
{
    int64_t *known = map_get_or_add(&writer->pids, map_key(rank, pid));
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

    ARRAY_EXTEND(writer->devices, device->id);
    writer->devices.at[device->id] = *device;
    TEXT_FORMAT(label, "%s%s%s %s", device->host, *device->host ? " " : "",
                device_label(device).text, device->name);
    if (device->kind != DEVICE_CORE && device->kind != DEVICE_JOB)
        add_label(writer, FIRST_DEVICE_PID + device->id, -1, text_trim(label), NULL);
}

static struct buffer *begin_own_entry(struct writer *writer, const char *name, const char *kind)
{
    struct buffer *out = begin_entry(writer, 'M', 0, 0);

    buffer_printf(out, ",\"name\":\"gpuwhy_%s\",\"args\":{\"name\":\"%s\",\"gpuwhy text\":", name,
                  kind);
    return out;
}

static void add_fact(struct writer *writer, const struct fact *fact)
{
    writer->entry.size = 0;
    fact_format(fact, &writer->entry);
    struct buffer *out = begin_own_entry(writer, "fact", fact_kind_name(fact->kind));
    chrome_add_quoted(out, buffer_text(&writer->entry));
    buffer_add_text(out, "}}");
}

static void define_frame(void *writer, const char *definition)
{
    struct buffer *out = begin_own_entry(writer, "frame", "frame");

    chrome_add_quoted(out, definition);
    buffer_add_text(out, "}}");
}

/* Threads that no system has, counted down. */
static int spare_thread(struct writer *writer, const struct drawn_event *event, int lane)
{
    uint64_t key = map_mix(map_key((int32_t)event->pid, event->thread), (uint64_t)lane);
    int64_t *known = map_get_or_add(&writer->spare_threads, key);
    char label[64];

    if (*known)
        return (int)*known;
    *known = INT32_MAX - (int64_t)writer->spare_threads.count;
    TEXT_FORMAT(label, "%s %d, overlapping", event->on_gpu ? "stream" : "thread",
                event->on_gpu ? writer->streams.list.at[event->thread - 1].id : event->thread);
    add_label(writer, event->pid, (int)*known, label, NULL);
    return (int)*known;
}

static void draw(void *context, int lane, const void *payload, size_t size)
{
    struct writer *writer = context;
    struct drawn_event event;

    memcpy(&event, payload, sizeof event);
    int thread = lane ? spare_thread(writer, &event, lane) : event.thread;
    struct buffer *out = begin_entry(writer, event.phase, event.pid, thread);
    add_time(writer, event.time);
    buffer_add(out, (const char *)payload + sizeof event, size - sizeof event);
    if (lane && !event.on_gpu)
        buffer_printf(out, "%s\"gpuwhy thread\":%d", chrome_separator(out), event.thread);
    buffer_add_text(out, "}}");
    if (!event.flow)
        return;
    begin_entry(writer, event.on_gpu ? 'f' : 's', event.pid, thread);
    add_time(writer, event.time);
    buffer_printf(out, ",\"cat\":\"ac2g\",\"name\":\"launch\",\"id\":%" PRId64 "%s}", event.flow,
                  event.on_gpu ? ",\"bp\":\"e\"" : "");
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct writer *writer = (struct writer *)sink;
    const struct task *task = &fact->task;

    if (fact->kind == FACT_JOB && fact->job.part != writer->part) {
        lanes_drain(&writer->lanes, draw, writer);
        writer->part = fact->job.part;
    }
    if (fact->kind == FACT_END)
        ARRAY_PUSH(writer->ends, fact->end);
    else
        add_fact(writer, fact);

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
static void add_counter(struct writer *writer, const struct samples *samples, size_t column)
{
    const struct metric_info *metric = &metric_table[samples->metric[column]];
    int64_t last = UNKNOWN;

    for (size_t row = 0; row < samples->rows; row++) {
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

static void add_rows(struct writer *writer, const struct samples *samples, size_t first, size_t end)
{
    struct buffer *out = begin_own_entry(writer, "samples", samples->ticks ? "sample" : "extra");

    buffer_add_char(out, '"');
    for (size_t column = 0; column < samples->width; column++)
        buffer_printf(out, "%s%s", column ? " " : "", metric_table[samples->metric[column]].name);
    for (size_t row = first; row < end; row++) {
        const int64_t *values = samples->value + row * samples->width;
        buffer_add_char(out, ';');
        units_add_fixed(out, samples->time[row] - writer->base, 0);
        for (size_t column = 0; column < samples->width; column++) {
            buffer_add_text(out, values[column] == UNKNOWN ? " -" : " ");
            if (values[column] != UNKNOWN)
                units_add_fixed(out, values[column], 0);
        }
    }
    buffer_printf(out, "\",\"device\":%d}}", samples->device);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct writer *writer = (struct writer *)sink;

    for (size_t first = 0; first < samples->rows; first += ROWS_PER_ENTRY)
        add_rows(writer, samples, first, MIN(first + ROWS_PER_ENTRY, samples->rows));
    for (size_t column = 0; column < samples->width; column++) {
        if (writer->devices.at[samples->device].kind != DEVICE_CORE &&
            metric_set_has(COUNTERS, samples->metric[column]))
            add_counter(writer, samples, column);
    }
}

static void add_arguments(struct writer *writer, const struct events *events, uint32_t number)
{
    ARRAY_EXTEND(writer->arguments, number);
    char **formatted = &writer->arguments.at[number];
    struct buffer *out = &writer->entry;

    if (!*formatted)
        *formatted = chrome_format_arguments(arguments_get(events->arguments, number));
    buffer_printf(out, "%s%s", chrome_separator(out), *formatted);
}

/* Processes that share a GPU have streams of the same numbers. */
static int viewer_stream(struct writer *writer, const struct event *event)
{
    size_t known = writer->streams.list.count;
    uint32_t number = track_table_add(&writer->streams, event_track(event));
    char label[64];

    if (number == known) {
        TEXT_FORMAT(label, "stream %d of %s %d", event->track,
                    event->rank >= 0 ? "rank" : "process",
                    event->rank >= 0 ? event->rank : event->pid);
        add_label(writer, FIRST_DEVICE_PID + event->device, (int)number + 1, label, NULL);
    }
    return (int)number + 1;
}

/* A call's messages are instants a nanosecond apart, since viewers stack those of one time. */
static int64_t place_message(struct writer *writer, const struct event *message)
{
    bool same_call = track_equal(event_track(message), event_track(&writer->last_message)) &&
                     message->start == writer->last_message.start;

    writer->message_offset = same_call ? writer->message_offset + 1 : 0;
    writer->last_message = *message;
    return writer->message_offset;
}

static void add_event(struct writer *writer, const struct events *events, const struct event *event)
{
    const struct batch_name *name = &writer->names.at[event->name];
    enum event_role role = event_role(event);
    bool on_gpu = event_is_on_gpu(event) && event->device >= 0,
         instant = role == ROLE_MARK || role == ROLE_CONTEXT || role == ROLE_MESSAGE ||
                   role == ROLE_STACK_SAMPLE || role == ROLE_STATUS;
    uint64_t stack = frame_writer_number(&writer->frames, events, event);
    int64_t process = viewer_pid(writer, event->rank, event->pid, NULL),
            offset = role == ROLE_MESSAGE ? place_message(writer, event) : 0;
    bool has_flow = event->correlation && (on_gpu || (role == ROLE_CALL && name->launches));
    struct drawn_event drawn = {.pid = on_gpu ? FIRST_DEVICE_PID + event->device : process,
                                .time = event->start + offset,
                                .flow = has_flow ? process << 32 | event->correlation : 0,
                                .thread = on_gpu ? viewer_stream(writer, event) : event->track,
                                .phase = (char)(event->flags & EVENT_OPENS ? 'M'
                                                : instant                  ? 'i'
                                                                           : 'X'),
                                .on_gpu = on_gpu};
    struct buffer *out = &writer->entry;

    out->size = 0;
    buffer_add(out, &drawn, sizeof drawn);
    buffer_add_text(out, instant ? ",\"s\":\"t\"" : ",\"dur\":");
    if (!instant)
        units_add_fixed(out, event->end - event->start, 3);
    if (event->flags & EVENT_OPENS)
        buffer_printf(out, ",\"name\":\"range_opens\",\"args\":{\"name\":%s", name->quoted);
    else
        buffer_printf(out, ",\"cat\":\"%s\",\"name\":%s,\"args\":{",
                      event_kinds[event->kind].category, name->quoted);
    chrome_add_fields(out, event);
    if (instant && event->end > event->start)
        chrome_add_number(out, "gpuwhy duration", event->end - event->start);
    if (role == ROLE_MESSAGE)
        chrome_add_number(out, "gpuwhy offset", offset);
    chrome_add_number(out, "gpuwhy stack", stack ? (int64_t)stack : -1);
    if (event->arguments)
        add_arguments(writer, events, event->arguments);

    if (drawn.phase == 'X')
        lanes_add(&writer->lanes, (int64_t)map_key((int32_t)drawn.pid, drawn.thread), event->start,
                  event->end, out->data, out->size);
    else
        draw(writer, 0, out->data, out->size);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct writer *writer = (struct writer *)sink;

    writer->names.count = 0;
    frame_writer_begin_batch(&writer->frames);
    for (size_t i = 0; i < events->name_count; i++) {
        struct buffer quoted = {0};
        char *readable = symbol_readable(events->names[i]);
        chrome_add_quoted(&quoted, readable);
        ARRAY_PUSH(writer->names,
                   (struct batch_name){buffer_text(&quoted), symbol_launches(readable)});
        free(readable);
    }
    for (size_t i = 0; i < events->count; i++)
        add_event(writer, events, &events->at[i]);
    FOR_EACH(name, writer->names)
        free(name->quoted);
    FOR_EACH(formatted, writer->arguments) {
        free(*formatted);
        *formatted = NULL;
    }
    writer->arguments.count = 0;
}

struct sink *chrome_writer_new(struct output *output, bool gzipped)
{
    struct writer *writer = memory_new(sizeof *writer);

    writer->sink = (struct sink){take_fact, take_samples, take_events, NULL};
    writer->output = output;
    writer->frames = (struct frame_writer){define_frame, .context = writer};
    writer->zipped =
        gzipped && output->fd >= 0 ? memory_checked(gzdopen(dup(output->fd), "wb3")) : NULL;
    writer->base = UNKNOWN;
    buffer_add_text(&writer->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    return &writer->sink;
}

/* For tools that read PyTorch's traces. */
static void add_gpus(struct writer *writer)
{
    const char *comma = "";

    FOR_EACH(gpu, writer->devices) {
        if (gpu->kind != DEVICE_GPU)
            continue;
        buffer_printf(&writer->text, "%s\n{\"id\":%d,\"name\":", comma, gpu->id);
        chrome_add_quoted(&writer->text, gpu->name);
        if (gpu->multiprocessors > 0)
            buffer_printf(&writer->text, ",\"numSms\":%d", gpu->multiprocessors);
        if (gpu->compute_major > 0)
            buffer_printf(&writer->text, ",\"computeMajor\":%d,\"computeMinor\":%d",
                          gpu->compute_major, gpu->compute_minor);
        buffer_add_char(&writer->text, '}');
        comma = ",";
    }
}

bool chrome_writer_close(struct sink *sink, struct error *error)
{
    struct writer *writer = (struct writer *)sink;

    lanes_drain(&writer->lanes, draw, writer);
    bool sorted = lanes_check(&writer->lanes, error);
    FOR_EACH(end, writer->ends)
        add_fact(writer, &(struct fact){.kind = FACT_END, .end = *end});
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
    buffer_free(&writer->entry);
    free(writer->ends.at);
    map_free(&writer->spare_threads);
    map_free(&writer->pids);
    frame_writer_free(&writer->frames);
    track_table_free(&writer->streams);
    free((void *)writer->arguments.at);
    free(writer->devices.at);
    free(writer->names.at);
    free(writer);
    return sorted;
}
