#include "record/probe_decoder.h"

#include <string.h>

#include "base/clock.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "model/device.h"
#include "record/probe_frames.h"

/* A GPU's times are fitted to the host's clock, and may be somewhat off. Another clock is off by
 * the time since boot, or since 1970. */
#define CLOCK_TOLERANCE (10 * SECOND)

#define SHORTEST_PENDING (100 * MILLISECOND)
#define POLLS_LAPSE (3 * SECOND) /* a thread that has not polled for so long has moved on */

enum { DEPTH_MAX = 1 << 14, UNMATCHED_MAX = 1 << 18 };

/* A slot may be filled again while a range with its old name is still open. */
struct name {
    unsigned users;
    bool trimmed;
    struct batch_memo memo;
    char text[];
};

struct open_range {
    int64_t start;
    struct name *name; /* NULL if the range is not wanted */
    int thread;
    uint16_t domain;
    bool announced;
};

/* One end of a start/end range. Threads are read in turn, so the end may be read first. */
struct range_endpoint {
    uint64_t id;
    bool is_end;
    struct open_range range;
};

struct decoder_thread {
    struct probe_decoder *decoder;
    int id;
    unsigned domain;
    bool gapped;
    int64_t now;
    bool is_in_call;
    struct open_call call; /* the last that was seen open */
    int64_t call_start;
    int64_t polled; /* when its last run of polls began */
    ARRAY(struct open_range) stack;
    unsigned too_deep[PROBE_DOMAINS];
    struct name *slots[PROBE_NAME_SLOTS];
};

struct probe_decoder {
    struct decoder_context *context;
    const struct probe_header *header;
    struct fact task;
    bool task_sent;
    bool communicates;          /* it has called MPI or NCCL */
    int devices[PROBE_GPUS];    /* ids, plus one */
    bool described[PROBE_GPUS]; /* by the probe, when that id was found */
    ARRAY(struct decoder_thread *) threads;
    ARRAY(struct range_endpoint) unmatched;
    struct map unmatched_by_id;
    struct probe_frames frames;
};

static struct name *hold(struct name *name)
{
    if (name)
        name->users++;
    return name;
}

static void release(struct name *name)
{
    if (name && --name->users == 0)
        free(name);
}

static bool is_wanted(const struct decoder_context *context, int64_t start)
{
    return start >= context->from && start < context->until;
}

static inline void send_task(struct probe_decoder *decoder)
{
    if (!decoder->task_sent)
        sink_fact(decoder->context->batch.sink, &decoder->task);
    decoder->task_sent = true;
}

static inline void emit(struct probe_decoder *decoder, struct event *event, struct name *name)
{
    struct decoder_context *context = decoder->context;

    send_task(decoder);
    event->rank = decoder->task.task.rank;
    event->pid = decoder->task.task.pid;
    context->written++;
    batch_add(&context->batch, event, name->text, &name->memo);
}

static inline void emit_range(struct probe_decoder *decoder, const struct open_range *range,
                              int64_t end, unsigned flags)
{
    struct event event = event_make(EVENT_RANGE, range->start, end);

    event.track = range->thread;
    event.flags = (uint16_t)(flags | (range->announced ? EVENT_CLOSES : 0));
    emit(decoder, &event, range->name);
}

static inline void close_range(struct probe_decoder *decoder, const struct open_range *range,
                               int64_t end, unsigned flags)
{
    if (range->name)
        emit_range(decoder, range, end, flags);
    release(range->name);
}

static int64_t time_of(struct decoder_thread *thread, uint64_t ticks)
{
    int64_t time = probe_clock_to_time(&thread->decoder->context->clock, ticks);
    return thread->now = MAX(thread->now, time);
}

static struct open_range open_range(struct decoder_thread *thread, struct name *name,
                                    uint64_t ticks)
{
    int64_t start = time_of(thread, ticks);
    bool wanted = is_wanted(thread->decoder->context, start);

    return (struct open_range){start, hold(wanted ? name : NULL), thread->id,
                               (uint16_t)thread->domain, false};
}

static void push(struct decoder_thread *thread, struct name *name, uint64_t ticks)
{
    if (thread->stack.count < DEPTH_MAX && !thread->too_deep[thread->domain]) {
        ARRAY_PUSH(thread->stack, open_range(thread, name, ticks));
        return;
    }
    thread->too_deep[thread->domain]++;
    thread->decoder->context->lost += name != NULL;
}

static void pop(struct decoder_thread *thread, uint64_t ticks)
{
    struct open_range *stack = thread->stack.at;
    size_t at = thread->stack.count;

    if (thread->too_deep[thread->domain]) {
        thread->too_deep[thread->domain]--;
        return;
    }
    while (at > 0 && stack[at - 1].domain != thread->domain)
        at--;
    if (at == 0) {
        /* With no gap, the push was in the parent of a fork. */
        thread->decoder->context->lost += thread->gapped;
        return;
    }
    close_range(thread->decoder, &stack[at - 1], time_of(thread, ticks), 0);
    for (; at < thread->stack.count; at++)
        stack[at - 1] = stack[at];
    thread->stack.count--;
}

/* Which pops were dropped is not known, so no later one can be paired with these. */
static void forget_stack(struct decoder_thread *thread)
{
    FOR_EACH(range, thread->stack)
        release(range->name);
    thread->stack.count = 0;
    thread->gapped = true;
    memset(thread->too_deep, 0, sizeof thread->too_deep);
}

static void match_endpoint(struct probe_decoder *decoder, struct range_endpoint endpoint)
{
    const int64_t *found = map_find(&decoder->unmatched_by_id, endpoint.id);

    if (!found && decoder->unmatched.count >= UNMATCHED_MAX) {
        decoder->context->lost += !endpoint.is_end;
        release(endpoint.range.name);
    } else if (!found) {
        *map_get_or_add(&decoder->unmatched_by_id, endpoint.id) = (int64_t)decoder->unmatched.count;
        ARRAY_PUSH(decoder->unmatched, endpoint);
    } else {
        struct range_endpoint *other = &decoder->unmatched.at[*found];
        const struct range_endpoint *start = endpoint.is_end ? other : &endpoint,
                                    *end = endpoint.is_end ? &endpoint : other;
        close_range(decoder, &start->range, end->range.start, 0);
        release(end->range.name);
        *other = decoder->unmatched.at[--decoder->unmatched.count];
        *map_get_or_add(&decoder->unmatched_by_id, other->id) = other - decoder->unmatched.at;
        map_remove(&decoder->unmatched_by_id, endpoint.id);
    }
}

static void mark(struct decoder_thread *thread, struct name *name, uint64_t ticks)
{
    int64_t time = time_of(thread, ticks);
    struct event event = event_make(EVENT_MARK, time, time);

    event.track = thread->id;
    if (is_wanted(thread->decoder->context, time))
        emit(thread->decoder, &event, name);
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
        decoder->devices[number] = decoder->context->find_gpu(decoder->context, &gpu) + 1;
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
        sink_fact(decoder->context->batch.sink,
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

static void take_event(struct decoder_thread *thread, struct name *name, const uint64_t *words,
                       uint64_t value, bool timed)
{
    struct probe_decoder *decoder = thread->decoder;
    struct decoder_context *context = decoder->context;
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
        (event.kind != EVENT_CONTEXT && !is_wanted(context, event.start)))
        return;
    event.track = event.track < 0 ? thread->id : event.track;
    event.device = find_device(decoder, event.device);
    if (event.kind == EVENT_API && !name->trimmed) {
        name->text[symbol_api_length(name->text)] = '\0';
        name->trimmed = true;
    }
    if (event_details(&event) == DETAILS_MPI) {
        add_group_size(&context->batch, &event);
        thread->polled = event.flags & EVENT_REPEATED ? event.start : thread->polled;
        decoder->communicates = true;
    }
    event.stack =
        probe_frames_copy(&decoder->frames, value >> PROBE_EVENT_SIZE_BITS, &context->batch);
    emit(decoder, &event, name);
}

static void take_mpi(struct decoder_thread *thread, struct name *name, const void *record,
                     uint64_t ticks)
{
    struct probe_decoder *decoder = thread->decoder;
    struct decoder_context *context = decoder->context;
    struct probe_mpi mpi;

    memcpy(&mpi, record, sizeof mpi);
    struct event event = event_make(mpi.kind == EVENT_MESSAGE ? EVENT_MESSAGE : EVENT_MPI,
                                    probe_clock_to_time(&context->clock, ticks),
                                    probe_clock_to_time(&context->clock, ticks + mpi.ticks));
    if (!is_wanted(context, event.start))
        return;
    event.bytes = mpi.bytes;
    event.flags = mpi.flags;
    event.track = thread->id;
    event.mpi.peer = mpi.peer;
    event.mpi.tag = mpi.tag;
    event.mpi.communicator = mpi.communicator;
    event.stack = probe_frames_copy(&decoder->frames, mpi.stack, &context->batch);
    decoder->communicates = true;
    emit(decoder, &event, name);
}

static void fill_slot(struct name **slot, const void *text, size_t length)
{
    release(*slot);
    *slot = memory_new(sizeof **slot + length + 1);
    (*slot)->users = 1;
    memcpy((*slot)->text, text, length);
}

/* Replaces the call site that the slot's `length` bytes start with by the site's name. */
static void name_call_site(struct probe_decoder *decoder, struct name **slot, size_t length)
{
    const char *site = (*slot)->text, *suffix = site + MIN(strlen(site) + 1, length);
    struct site_name name = symbolizer_name(&decoder->context->files, decoder->task.task.pid, site);
    char text[2 * sizeof name];

    TEXT_FORMAT(text, "%s%s", name.text, suffix);
    fill_slot(slot, text, strlen(text));
}

static void name_thread(struct probe_decoder *decoder, uint64_t thread, const char *text)
{
    struct fact fact = decoder->task;

    fact.task.thread = (int)(thread % INT32_MAX);
    TEXT_COPY(fact.task.name, text);
    sink_fact(decoder->context->batch.sink, &fact);
}

static void pass_on_note(struct probe_decoder *decoder, const char *text, uint64_t ticks)
{
    struct decoder_context *context = decoder->context;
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

    if (!call.start || thread->call.polls || !is_wanted(decoder->context, call.start))
        return;
    call.track = thread->id;
    call.flags = EVENT_UNFINISHED;
    call.stack = probe_frames_copy(&decoder->frames, thread->call.stack, &decoder->context->batch);
    emit(decoder, &call, thread->slots[thread->call.name]);
}

static void end_thread(struct decoder_thread *thread, int64_t time)
{
    struct probe_decoder *decoder = thread->decoder;

    close_call(thread, time);
    while (thread->stack.count > 0)
        close_range(decoder, &thread->stack.at[--thread->stack.count], MAX(time, thread->now),
                    EVENT_UNFINISHED);
    for (size_t slot = 0; slot < PROBE_NAME_SLOTS; slot++)
        release(thread->slots[slot]);
    for (size_t i = decoder->threads.count; i-- > 0;) {
        if (decoder->threads.at[i] == thread) {
            decoder->threads.at[i] = decoder->threads.at[--decoder->threads.count];
            break;
        }
    }
    free(thread->stack.at);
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
    return operation == OP_START || operation == OP_END;
}

/* Returns false for a malformed record. */
static inline bool take_record(struct decoder_thread *thread, uint64_t word,
                               const uint64_t *payload)
{
    enum probe_operation operation = word & 63;
    unsigned slot = word >> 6 & (PROBE_NAME_SLOTS - 1);
    uint64_t value = word >> 16;
    struct name *name = thread->slots[slot];

    switch (operation) {
    case OP_PUSH:
    case OP_PUSH_UNSEEN:
        push(thread, operation == OP_PUSH ? name : NULL, value);
        return true;
    case OP_POP:
        pop(thread, value);
        return true;
    case OP_START:
    case OP_END:
        match_endpoint(thread->decoder,
                       (struct range_endpoint){
                           *payload & INT64_MAX, operation == OP_END,
                           open_range(thread, operation == OP_START ? name : NULL, value)});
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
        return probe_frames_add(&thread->decoder->frames, &thread->decoder->context->files,
                                thread->decoder->task.task.pid, payload, value);
    case OP_GAP:
        forget_stack(thread);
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
            sink_note(thread->decoder->context->batch.sink, "probe-overwritten",
                      "Process %d wrote over the probe's memory, so the rest of one thread's "
                      "events are missing.",
                      thread->decoder->task.task.pid);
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

    decoder->context = context;
    decoder->header = header;
    decoder->task = fact_new(FACT_TASK);
    decoder->task.task.pid = pid;
    TEXT_COPY(decoder->task.task.name, name);
    return decoder;
}

void probe_decoder_set_rank(struct probe_decoder *decoder, int rank, int ranks)
{
    struct task *task = &decoder->task.task;

    decoder->task_sent &= rank == task->rank && ranks == task->ranks;
    if (rank != task->rank)
        *map_get_or_add(&decoder->context->ranks, (uint32_t)task->pid) = rank;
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

static void announce(struct probe_decoder *decoder, struct open_range *range)
{
    if (range->name && !range->announced)
        emit_range(decoder, range, range->start, EVENT_OPENS);
    range->announced = true;
}

void probe_decoder_announce(struct probe_decoder *decoder)
{
    FOR_EACH(thread, decoder->threads) {
        FOR_EACH(range, (*thread)->stack)
            announce(decoder, range);
    }
    FOR_EACH(endpoint, decoder->unmatched)
        announce(decoder, &endpoint->range);
}

/* Ticks can be converted only for some hours, and a call may stay open for days. */
void probe_decoder_set_call(struct decoder_thread *thread, struct open_call call)
{
    thread->is_in_call = call.ticks != 0;
    if (!thread->is_in_call || call.ticks == thread->call.ticks)
        return;
    thread->call_start =
        probe_clock_to_time(&thread->decoder->context->clock, (uint64_t)call.ticks);
    thread->call = call;
}

static struct event status_at(struct probe_decoder *decoder, enum event_kind kind, int64_t time)
{
    struct event status = event_make(kind, time, time);

    send_task(decoder);
    status.rank = decoder->task.task.rank;
    status.pid = status.track = decoder->task.task.pid;
    return status;
}

void probe_decoder_report_calls(struct probe_decoder *decoder)
{
    struct decoder_context *context = decoder->context;
    struct open_call_output output = {.batch = &context->batch};
    ARRAY(struct waiting_thread) waiting = {0};

    FOR_EACH(each, decoder->threads) {
        struct decoder_thread *thread = *each;
        int64_t start = call_start(thread), waited = context->now - start;
        if (!start || waited < SHORTEST_PENDING || !is_wanted(context, context->now) ||
            (thread->call.polls && thread->polled < MAX(start, context->now - POLLS_LAPSE)))
            continue;
        output.like = status_at(decoder, EVENT_PENDING, context->now);
        open_calls_add(&output, &thread->call, thread->id, thread->slots[thread->call.name]->text,
                       probe_frames_copy(&decoder->frames, thread->call.stack, &context->batch),
                       waited);
        ARRAY_PUSH(waiting, (struct waiting_thread){thread->id, thread->call.ticks});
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
        batch_add(&decoder->context->batch, &exit, "exit", NULL);
    }
    FOR_EACH(endpoint, decoder->unmatched)
        close_range(decoder, &endpoint->range, MAX(time, endpoint->range.start), EVENT_UNFINISHED);
    free((void *)decoder->threads.at);
    free(decoder->unmatched.at);
    map_free(&decoder->unmatched_by_id);
    probe_frames_free(&decoder->frames);
    free(decoder);
}
