/* Small made-up traces, and a producer of a job that has them as its files. */
#pragma once

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/batch.h"
#include "model/device.h"
#include "model/producer.h"
#include "unit.h"

enum { TRACE_PID = 100, TRACE_FILES_MAX = 16 };

struct named_event {
    struct event event;
    char name[40];
    char stack[160];
};

struct trace {
    ARRAY(struct named_event) events;
};

static inline struct event *trace_add(struct trace *trace, enum event_kind kind, const char *name,
                                      int64_t start, int64_t end)
{
    ARRAY_PUSH(trace->events, (struct named_event){event_make(kind, start, end), "", ""});
    struct named_event *added = &trace->events.at[trace->events.count - 1];
    TEXT_COPY(added->name, name);
    added->event.pid = added->event.track = TRACE_PID;
    added->event.device = event_is_on_gpu(&added->event) ? 0 : -1;
    return &added->event;
}

/* Each line is "KIND NAME START END", with times in microseconds, and then any of thread=, id= (the
 * correlation id), gpu=, bytes=, pageable=1, rank=, to=, from=, collective=, opens=1 and closes=1.
 * A "~" in a name is a space. in=main:3,f:9 gives a stack of a.py, and in=lib.so/f:-1 of a file. */
static inline struct trace trace_parse(const char *text)
{
    struct trace trace = {0};
    char *copy = strdup(text), *rest = copy, *words[12];

    for (char *line; (line = strsep(&rest, "\n"));) {
        size_t count = text_split_words(line, words, LENGTH(words));
        int kind = 0;
        if (count < 4)
            continue;
        while (!text_equal(event_kinds[kind].name, words[0]))
            kind++;
        for (char *space; (space = strchr(words[1], '~'));)
            *space = ' ';
        struct event *event = trace_add(&trace, (enum event_kind)kind, words[1],
                                        (int64_t)(strtod(words[2], NULL) * 1000),
                                        (int64_t)(strtod(words[3], NULL) * 1000));
        for (size_t i = 4; i < count; i++) {
            const char *key = strsep(&words[i], "=");
            int32_t value = (int32_t)strtol(words[i], NULL, 10);
            if (text_equal(key, "in")) {
                TEXT_COPY(trace.events.at[trace.events.count - 1].stack, words[i]);
                continue;
            }
            event->track = text_equal(key, "thread") ? value : event->track;
            event->correlation = text_equal(key, "id") ? (uint32_t)value : event->correlation;
            event->device = text_equal(key, "gpu") ? value : event->device;
            event->rank = text_equal(key, "rank") ? value : event->rank;
            event->bytes = text_equal(key, "bytes") ? value : event->bytes;
            event->flags |=
                text_equal(key, "pageable") * EVENT_PAGEABLE |
                text_equal(key, "opens") * EVENT_OPENS | text_equal(key, "closes") * EVENT_CLOSES |
                text_equal(key, "to") * EVENT_SENDS | text_equal(key, "from") * EVENT_RECEIVES |
                text_equal(key, "collective") * EVENT_SYNCHRONIZES |
                text_equal(key, "unseen") * EVENT_UNSEEN;
            if (kind == EVENT_MPI && !text_equal(key, "rank"))
                *(text_equal(key, "collective") ? &event->mpi.sequence : &event->mpi.peer) = value;
        }
    }
    free(copy);
    return trace;
}

static inline void trace_shuffle(struct trace *trace)
{
    for (size_t left = trace->events.count; left > 1; left--) {
        struct named_event *other = &trace->events.at[random_below((int64_t)left)], last = *other;
        *other = trace->events.at[left - 1];
        trace->events.at[left - 1] = last;
    }
}

static inline uint32_t trace_add_stack(struct stack_table *stacks, const char *text)
{
    char *copy = strdup(text), *rest = *copy ? copy : NULL;
    uint32_t stack = 0;

    for (char *frame; (frame = strsep(&rest, ","));) {
        char *path = strsep(&frame, ":"), *slash = strrchr(path, '/');
        if (slash)
            *slash = '\0';
        stack = stacks_add(stacks,
                           (struct stack_frame){stack, (int32_t)strtol(frame, NULL, 10),
                                                slash ? slash + 1 : path, slash ? path : "a.py"});
    }
    free(copy);
    return stack;
}

/* An operator gets its name as its one argument, and a Python call a frame of its name. */
static inline void trace_play(const struct trace *trace, struct sink *sink)
{
    struct batch batch = {.sink = sink};

    FOR_EACH(each, trace->events) {
        struct event event = each->event;
        event.stack = trace_add_stack(&batch.stacks, each->stack);
        if (event.kind == EVENT_OPERATOR)
            event.arguments =
                arguments_add(&batch.arguments,
                              (struct argument_list){
                                  1, &(struct argument){"of", ARGUMENT_TEXT, .text = each->name}});
        if (event.kind == EVENT_PYTHON)
            event.stack = stacks_add(&batch.stacks, (struct stack_frame){0, 1, each->name, "a.py"});
        batch_add(&batch, &event, each->name, NULL);
    }
    batch_deliver(&batch);
    batch_free(&batch);
}

/* Each file declares all the GPUs. The first has GPU 0's samples. */
struct traced_job {
    struct producer producer;
    struct trace files[TRACE_FILES_MAX];
    int file_count, gpus;
    int64_t interval;
    int ranks; /* if not 0, each run has this many files */
    struct table samples;
};

static inline bool traced_job_play_samples(struct producer *producer, struct sink *sink,
                                           struct error *error)
{
    struct traced_job *traced = (struct traced_job *)producer;
    struct job job = fact_new(FACT_JOB).job;

    (void)error;
    job.interval = traced->interval;
    for (job.source = 0; job.source < traced->file_count; job.source++) {
        job.run = traced->ranks ? job.source / traced->ranks : 0;
        sink_job(sink, &job);
        for (int id = 0; id < traced->gpus; id++) {
            struct device gpu = device_new(DEVICE_GPU, VENDOR_NVIDIA, id);
            gpu.id = id;
            sink_device(sink, &gpu);
        }
        if (job.source == 0)
            sink_samples(sink, &traced->samples.samples);
    }
    return true;
}

static inline bool traced_job_play_events(struct producer *producer, int file, struct sink *sink,
                                          struct error *error)
{
    (void)error;
    trace_play(&((struct traced_job *)producer)->files[file], sink);
    return true;
}

static inline struct traced_job traced_job_new(int files, int gpus)
{
    return (struct traced_job){{true, traced_job_play_samples, traced_job_play_events},
                               .file_count = files,
                               .gpus = gpus,
                               .interval = UNKNOWN,
                               .samples.samples.ticks = true};
}

static inline void traced_job_free(struct traced_job *job)
{
    for (int file = 0; file < job->file_count; file++)
        free(job->files[file].events.at);
    table_free(&job->samples);
}
