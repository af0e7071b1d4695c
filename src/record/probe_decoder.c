#include "record/probe_decoder.h"

#include <string.h>

#include "base/clock.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "model/device.h"
#include "record/probe_frames.h"
#include "record/probe_ranges.h"

/* A GPU's times are fitted to the host's clock, and may be somewhat off. Another clock is off by
 * the time since boot, or since 1970. */
#define CLOCK_TOLERANCE (10 * SECOND)

#define SHORTEST_PENDING (100 * MILLISECOND)
#define POLLS_LAPSE (3 * SECOND) /* a thread that has not polled for so long has moved on */

struct decoder_thread {
    struct probe_decoder *decoder;
    int id;
    unsigned domain;
    int64_t now;
    bool is_in_call;
    struct open_call call; /* the last that was seen open */
    int64_t call_start;
    int64_t polled; /* when its last run of polls began */
    struct range_stack ranges;
    struct probe_payload payload; /* of its next range or mark */
    struct probe_name *slots[PROBE_NAME_SLOTS];
};

struct probe_decoder {
    struct probe_output output;
    const struct probe_header *header;
    bool communicates;          /* it has called MPI or NCCL */
    int devices[PROBE_GPUS];    /* ids, plus one */
    bool described[PROBE_GPUS]; /* by the probe, when that id was found */
    ARRAY(struct decoder_thread *) threads;
    struct range_endpoints endpoints;
    struct probe_frames frames;
};

static int64_t time_of(struct decoder_thread *thread, uint64_t ticks)
{
    int64_t time = probe_clock_to_time(&thread->decoder->output.context->clock, ticks);
    return thread->now = MAX(thread->now, time);
}

static struct probe_payload take_payload(struct decoder_thread *thread)
{
    struct probe_payload payload = thread->payload;

    thread->payload.type = PAYLOAD_NONE;
    return payload;
}

static struct open_range range_at(struct decoder_thread *thread, struct probe_name *name,
                                  uint64_t ticks)
{
    return (struct open_range){time_of(thread, ticks),   name,  thread->id,
                               (uint16_t)thread->domain, false, take_payload(thread)};
}

static void mark(struct decoder_thread *thread, struct probe_name *name, uint64_t ticks)
{
    struct probe_output *output = &thread->decoder->output;
    struct probe_payload payload = take_payload(thread);
    int64_t time = time_of(thread, ticks);
    struct event event = event_make(EVENT_MARK, time, time);

    if (!decoder_context_wants(output->context, time))
        return;
    event.track = thread->id;
    event.arguments = probe_output_add_payload(output, payload);
    probe_output_emit(output, &event, name);
}

static int find_device(struct probe_decoder *decoder, int number)
{
    if (number < 0 || number >= PROBE_GPUS)
        return -1;
    const struct probe_gpu *reported = &decoder->header->gpus[number];
    if (decoder->devices[number] == 0 || (!decoder->described[number] && reported->known)) {
        bool cuda = number < PROBE_CUDA_GPUS;
        struct device gpu =
            device_new(DEVICE_GPU, cuda ? VENDOR_NVIDIA : VENDOR_NONE, number % PROBE_CUDA_GPUS);
        char pci[sizeof reported->pci];
        decoder->described[number] = reported->known;
        if (decoder->described[number]) {
            TEXT_FORMAT(gpu.uuid, "%.*s", (int)sizeof reported->uuid, reported->uuid);
            TEXT_FORMAT(gpu.name, "%.*s", (int)sizeof reported->name - 1, reported->name);
            TEXT_FORMAT(pci, "%.*s", (int)sizeof pci - 1, reported->pci);
            device_set_pci(&gpu, pci);
        }
        decoder->devices[number] =
            decoder->output.context->find_gpu(decoder->output.context, &gpu) + 1;
    }
    return decoder->devices[number] - 1;
}

/* Keeps the times of some collectives, for aligning clocks. Every rank picks the same ones: the
 * first 16, and then eight each time their count doubles. */
static void sample_collective(struct probe_decoder *decoder, const struct event *event)
{
    int32_t sequence = event->mpi.sequence;

    if (event->flags & EVENT_SYNCHRONIZES && event->mpi.communicator == 0 && sequence > 0 &&
        sequence >> __builtin_ctz((unsigned)sequence) < 16)
        sink_fact(decoder->output.context->batch.sink,
                  &(struct fact){.kind = FACT_COLLECTIVE,
                                 .collective = {sequence, event->start, event->end}});
}

void probe_decoder_note_dropped(struct decoder_context *context)
{
    if (!context->noted_dropped)
        sink_note(context->batch.sink, "events-spoilt",
                  "The GPU's tracing library dropped some records, or gave them no time or an "
                  "impossible one, as happens to work that is still running at exit. They are "
                  "counted as lost.");
    context->noted_dropped = true;
}

static bool has_possible_times(const struct decoder_context *context, const struct event *event)
{
    return event->start > 0 && event->start <= event->end &&
           event->start >= clock_to_monotonic(context->began) - CLOCK_TOLERANCE &&
           event->end <= clock_to_monotonic(context->now) + CLOCK_TOLERANCE;
}

static uint64_t event_words(uint64_t value)
{
    return value & ((1 << PROBE_EVENT_SIZE_BITS) - 1);
}

static void add_group_size(struct batch *batch, struct event *event)
{
    struct argument size = {ARGUMENT_GROUP_SIZE, ARGUMENT_INTEGER, .integer = event->mpi.ranks};

    if (event->mpi.ranks > 0)
        event->arguments = arguments_add(&batch->arguments, (struct argument_list){1, &size});
    event->mpi.ranks = -1;
}

static void take_event(struct decoder_thread *thread, struct probe_name *name,
                       const uint64_t *words, uint64_t value, bool timed)
{
    struct probe_decoder *decoder = thread->decoder;
    struct decoder_context *context = decoder->output.context;
    struct event event = event_make(EVENT_KINDS, 0, 0);

    memcpy(&event, words, MIN(event_words(value) * 8, offsetof(struct event, arguments)));
    if (timed && !has_possible_times(context, &event)) {
        context->lost++;
        probe_decoder_note_dropped(context);
        return;
    }
    event.start = timed ? clock_from_monotonic(event.start)
                        : probe_clock_to_time(&context->clock, (uint64_t)event.start);
    event.end = timed ? clock_from_monotonic(event.end)
                      : probe_clock_to_time(&context->clock, (uint64_t)event.end);
    sample_collective(decoder, &event);
    if (event.kind >= EVENT_KINDS || event.kind == EVENT_STACK ||
        event_role(&event) == ROLE_STATUS ||
        (event.kind != EVENT_CONTEXT && !decoder_context_wants(context, event.start)))
        return;
    event.track = event.track < 0 ? thread->id : event.track;
    event.device = find_device(decoder, event.device);
    if (event.kind == EVENT_API && !name->trimmed) {
        name->text[symbol_api_length(name->text)] = '\0';
        name->trimmed = true;
    }
    if (event_details(&event) == DETAILS_MPI) {
        add_group_size(&context->batch, &event);
        thread->polled = event.start;
        decoder->communicates = true;
    }
    event.stack =
        probe_frames_copy(&decoder->frames, value >> PROBE_EVENT_SIZE_BITS, &context->batch);
    probe_output_emit(&decoder->output, &event, name);
}

static void take_mpi(struct decoder_thread *thread, struct probe_name *name, const void *record,
                     uint64_t ticks)
{
    struct probe_decoder *decoder = thread->decoder;
    struct decoder_context *context = decoder->output.context;
    struct probe_mpi mpi;

    memcpy(&mpi, record, sizeof mpi);
    struct event event = event_make(mpi.kind == EVENT_MESSAGE ? EVENT_MESSAGE : EVENT_MPI,
                                    probe_clock_to_time(&context->clock, ticks),
                                    probe_clock_to_time(&context->clock, ticks + mpi.ticks));
    if (!decoder_context_wants(context, event.start))
        return;
    event.bytes = mpi.bytes;
    event.flags = mpi.flags;
    event.track = thread->id;
    event.mpi.peer = mpi.peer;
    event.mpi.tag = mpi.tag;
    event.mpi.communicator = mpi.communicator;
    event.stack = probe_frames_copy(&decoder->frames, mpi.stack, &context->batch);
    decoder->communicates = true;
    probe_output_emit(&decoder->output, &event, name);
}

static void fill_slot(struct probe_name **slot, const void *text, size_t length)
{
    probe_name_release(*slot);
    *slot = memory_new(sizeof **slot + length + 1);
    (*slot)->users = 1;
    memcpy((*slot)->text, text, length);
}

/* Replaces the call site that the slot's `length` bytes start with by the site's name. */
static void name_call_site(struct probe_decoder *decoder, struct probe_name **slot, size_t length)
{
    const char *site = (*slot)->text, *suffix = site + MIN(strlen(site) + 1, length);
    struct site_name name =
        symbolizer_name(&decoder->output.context->files, decoder->output.task.task.pid, site);
    char text[2 * sizeof name];

    TEXT_FORMAT(text, "%s%s", name.text, suffix);
    fill_slot(slot, text, strlen(text));
}

static void name_thread(struct probe_decoder *decoder, uint64_t thread, const char *text)
{
    struct fact fact = decoder->output.task;

    fact.task.thread = (int)(thread % INT32_MAX);
    TEXT_COPY(fact.task.name, text);
    sink_fact(decoder->output.context->batch.sink, &fact);
}

static void pass_on_note(struct probe_decoder *decoder, const char *text, uint64_t ticks)
{
    struct decoder_context *context = decoder->output.context;
    struct fact fact = fact_new(FACT_NOTE);
    int length = (int)strcspn(text, " ");
    const char *rest = text + length + (text[length] == ' ');

    TEXT_FORMAT(fact.note.code, "%.*s", length, text);
    TEXT_COPY(fact.note.text, rest);
    if (ticks) {
        fact.note.time = MIN(MAX(probe_clock_to_time(&context->clock, ticks), context->began),
                             context->now + CLOCK_TOLERANCE);
        TEXT_FORMAT(fact.note.text, "%s into the job, %s",
                    units_duration(fact.note.time - context->began).text, rest);
    }
    sink_fact(context->batch.sink, &fact);
}

/* When the thread's open call began, or 0 if it has none. */
static int64_t call_start(const struct decoder_thread *thread)
{
    return thread->is_in_call && thread->slots[thread->call.name] ? thread->call_start : 0;
}

static void close_call(struct decoder_thread *thread, int64_t time)
{
    struct probe_decoder *decoder = thread->decoder;
    struct event call = event_make(EVENT_MPI, call_start(thread), time);

    if (!call.start || thread->call.polls ||
        !decoder_context_wants(decoder->output.context, call.start))
        return;
    call.track = thread->id;
    call.flags = EVENT_UNFINISHED;
    call.stack =
        probe_frames_copy(&decoder->frames, thread->call.stack, &decoder->output.context->batch);
    probe_output_emit(&decoder->output, &call, thread->slots[thread->call.name]);
}

static void end_thread(struct decoder_thread *thread, int64_t time)
{
    struct probe_decoder *decoder = thread->decoder;

    close_call(thread, time);
    range_stack_close(&thread->ranges, &decoder->output, MAX(time, thread->now));
    for (size_t slot = 0; slot < PROBE_NAME_SLOTS; slot++)
        probe_name_release(thread->slots[slot]);
    for (size_t i = decoder->threads.count; i-- > 0;) {
        if (decoder->threads.at[i] == thread) {
            decoder->threads.at[i] = decoder->threads.at[--decoder->threads.count];
            break;
        }
    }
    free(thread);
}

/* How many words follow a record's first. */
static uint64_t payload_size(enum probe_operation operation, uint64_t value)
{
    if (operation == OP_NAME || operation == OP_SITE_NAME || operation == OP_FRAME)
        return (value + 7) / 8;
    if (operation == OP_EVENT || operation == OP_TIMED_EVENT)
        return event_words(value);
    if (operation == OP_MPI)
        return sizeof(struct probe_mpi) / 8;
    return operation == OP_START || operation == OP_END || operation == OP_PAYLOAD;
}

/* Returns false for a malformed record. */
static inline bool take_record(struct decoder_thread *thread, uint64_t word,
                               const uint64_t *payload)
{
    enum probe_operation operation = word & 63;
    unsigned slot = word >> 6 & (PROBE_NAME_SLOTS - 1);
    uint64_t value = word >> 16;
    struct probe_name *name = thread->slots[slot];
    struct probe_output *output = &thread->decoder->output;

    switch (operation) {
    case OP_PUSH:
    case OP_PUSH_UNSEEN:
        range_stack_push(&thread->ranges, output,
                         range_at(thread, operation == OP_PUSH ? name : NULL, value));
        return true;
    case OP_POP:
        range_stack_pop(&thread->ranges, output, thread->domain, time_of(thread, value));
        return true;
    case OP_START:
    case OP_END:
        range_endpoints_add(
            &thread->decoder->endpoints, output,
            (struct range_endpoint){*payload & INT64_MAX, operation == OP_END,
                                    range_at(thread, operation == OP_START ? name : NULL, value)});
        return true;
    case OP_DOMAIN:
        thread->domain = slot % PROBE_DOMAINS;
        return true;
    case OP_NAME:
        fill_slot(&thread->slots[slot], payload, value);
        return true;
    case OP_SITE_NAME:
        fill_slot(&thread->slots[slot], payload, value);
        name_call_site(thread->decoder, &thread->slots[slot], value);
        return true;
    case OP_FRAME:
        return probe_frames_add(&thread->decoder->frames, &thread->decoder->output.context->files,
                                thread->decoder->output.task.task.pid, payload, value);
    case OP_PAYLOAD:
        thread->payload = (struct probe_payload){slot, .integer = (int64_t)*payload};
        return true;
    case OP_GAP:
        thread->payload.type = PAYLOAD_NONE;
        range_stack_forget(&thread->ranges);
        return true;
    default:
        break;
    }
    if (name && operation == OP_MARK)
        mark(thread, name, value);
    else if (name && (operation == OP_EVENT || operation == OP_TIMED_EVENT))
        take_event(thread, name, payload, value, operation == OP_TIMED_EVENT);
    else if (name && operation == OP_MPI)
        take_mpi(thread, name, payload, value);
    else if (name && operation == OP_THREAD_NAME)
        name_thread(thread->decoder, value, name->text);
    else if (name && operation == OP_NOTE)
        pass_on_note(thread->decoder, name->text, value);
    else
        return false;
    return true;
}

bool probe_decoder_read(struct decoder_thread *thread, const uint64_t *words, size_t count)
{
    thread->is_in_call = false;
    for (const uint64_t *at = words, *end = words + count; at < end;) {
        uint64_t word = *at++, size = payload_size(word & 63, word >> 16);
        if ((word & 63) == OP_EXIT) {
            end_thread(thread, time_of(thread, word >> 16));
            return false;
        }
        if (size > (uint64_t)(end - at) || !take_record(thread, word, at)) {
            sink_note(thread->decoder->output.context->batch.sink, "probe-overwritten",
                      "Process %d wrote over the probe's memory, so the rest of one thread's "
                      "events are missing.",
                      thread->decoder->output.task.task.pid);
            end_thread(thread, thread->now);
            return false;
        }
        at += size;
    }
    return true;
}

struct probe_decoder *probe_decoder_new(struct decoder_context *context,
                                        const struct probe_header *header, int pid,
                                        const char *name)
{
    struct probe_decoder *decoder = memory_new(sizeof *decoder);

    decoder->output.context = context;
    decoder->header = header;
    decoder->output.task = fact_new(FACT_TASK);
    decoder->output.task.task.pid = pid;
    TEXT_COPY(decoder->output.task.task.name, name);
    return decoder;
}

void probe_decoder_set_rank(struct probe_decoder *decoder, int rank, int ranks)
{
    struct task *task = &decoder->output.task.task;

    decoder->output.task_sent &= rank == task->rank && ranks == task->ranks;
    if (rank != task->rank)
        *map_get_or_add(&decoder->output.context->ranks, (uint32_t)task->pid) = rank;
    task->rank = rank;
    task->ranks = ranks;
}

struct decoder_thread *probe_decoder_add_thread(struct probe_decoder *decoder, int id)
{
    struct decoder_thread *thread = memory_new(sizeof *thread);

    thread->decoder = decoder;
    thread->id = id;
    ARRAY_PUSH(decoder->threads, thread);
    return thread;
}

void probe_decoder_announce(struct probe_decoder *decoder)
{
    FOR_EACH(thread, decoder->threads)
        range_stack_announce(&(*thread)->ranges, &decoder->output);
    range_endpoints_announce(&decoder->endpoints, &decoder->output);
}

void probe_decoder_set_call(struct decoder_thread *thread, struct open_call call)
{
    thread->is_in_call = call.ticks != 0;
    if (!thread->is_in_call)
        return;
    if (call.ticks != thread->call.ticks)
        thread->call_start =
            probe_clock_to_time(&thread->decoder->output.context->clock, (uint64_t)call.ticks);
    thread->call = call;
}

static struct event status_at(struct probe_decoder *decoder, enum event_kind kind, int64_t time)
{
    struct event status = event_make(kind, time, time);

    probe_output_claim(&decoder->output, &status);
    status.track = status.pid;
    return status;
}

void probe_decoder_report_calls(struct probe_decoder *decoder)
{
    struct decoder_context *context = decoder->output.context;
    struct open_call_output output = {.batch = &context->batch};
    ARRAY(struct waiting_thread) waiting = {0};

    FOR_EACH(each, decoder->threads) {
        struct decoder_thread *thread = *each;
        int64_t start = call_start(thread), waited = context->now - start;
        if (!start || waited < SHORTEST_PENDING || !decoder_context_wants(context, context->now) ||
            (thread->call.polls &&
             thread->polled < MAX(start + SHORTEST_PENDING, context->now - POLLS_LAPSE)))
            continue;
        output.like = status_at(decoder, EVENT_PENDING, context->now);
        open_calls_add(&output, &thread->call, thread->id, thread->slots[thread->call.name]->text,
                       probe_frames_copy(&decoder->frames, thread->call.stack, &context->batch),
                       waited);
        ARRAY_PUSH(waiting, (struct waiting_thread){thread->id, thread->call.polls == POLLS_VARIOUS
                                                                    ? -1
                                                                    : thread->call.ticks});
        decoder->communicates = true;
    }
    if (waiting.count > 0)
        open_calls_add_requests(&output, decoder->header, waiting.at, waiting.count);
    free(waiting.at);
}

void probe_decoder_close(struct probe_decoder *decoder, int64_t time)
{
    while (decoder->threads.count > 0)
        end_thread(decoder->threads.at[decoder->threads.count - 1], time);
    if (decoder->communicates) {
        struct event exit = status_at(decoder, EVENT_EXIT, time);
        batch_add(&decoder->output.context->batch, &exit, "exit", NULL);
    }
    range_endpoints_close(&decoder->endpoints, &decoder->output, time);
    free((void *)decoder->threads.at);
    probe_frames_free(&decoder->frames);
    free(decoder);
}
