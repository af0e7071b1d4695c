/* Gathers a foreign trace, in any order, and delivers it as a sink expects it: first the job, whose
 * start is known only at the file's end, then the GPUs and threads, and then the events. */
#pragma once

#include "base/clock.h"
#include "import/importer.h"
#include "import/traces/held_events.h"
#include "import/traces/trace_span.h"

/* A file's times are in nanoseconds, from any origin, and lie within this of 0. */
#define TRACE_TIME_MAX (TIME_MAX / 2)

enum { TRACE_LOSSES_QUOTED = 3 };

struct trace_builder {
    struct sink notes; /* for sink_note() */

    /* The importer may set these at any time before it delivers. */
    struct job job;            /* all but its times and its clock */
    enum vendor vendor;        /* of the GPUs that state none */
    int64_t base;              /* the Unix time of the file's time 0, or 0 if it is not stated */
    bool starts_at_zero;       /* the file's time 0 is the job's start */
    bool since_boot;           /* the file's time 0 is the boot of the job's host */
    bool is_cut;               /* the file ends early, other than by gzip's account */
    ARRAY(struct device) gpus; /* each has the file's number for an id */
    /* If it is set, this may change each event just before delivery. It sees the held times. */
    void (*amend)(struct trace_builder *builder, struct event *event);

    /* Events wait here, with TRACE_TIME_MAX added to their times. An event's arguments and stack go
     * into the tables of `held.batch`, just before the event is added. */
    struct held_events held;
    int64_t count, lost;
    struct trace_span span;
    /* How far from time order the events have come, in held times; 0 before the first. */
    struct trace_order {
        int64_t first_start, last_start;
        int64_t
            gpu_lag; /* the most by which a GPU operation ended before `last_start` as it came */
    } order;

    struct input *input;
    struct map gpu_places; /* in `gpus`, by the file's number */
    ARRAY(struct task) tasks;
    ARRAY(struct note) held_notes;
    struct trace_loss {
        const char *path; /* a trace may be in several files, each of which is `input` in turn */
        size_t line;
        const char *cause;
    } losses[TRACE_LOSSES_QUOTED];
};

/* `format` is the kind of file, as reports name it. The builder must not move afterwards. */
void trace_builder_init(struct trace_builder *builder, struct input *input, const char *format,
                        enum vendor vendor);

/* The GPU that has this number, 0 or more, in the file. If it is new, it is added with that number
 * for its index. The pointer is valid until the next GPU is added. Past IMPORT_DEVICES_MAX, this
 * fails the input and returns NULL. */
struct device *trace_builder_gpu(struct trace_builder *builder, int32_t number);

/* The event has the file's times, and the file's number for its GPU. One with impossible times is
 * counted as lost. `line` is where it is in the file, or 0 in a file that has no lines. */
void trace_builder_add(struct trace_builder *builder, const struct event *event, const char *name,
                       size_t line);

/* Counts an event that could not be read. `cause` is a string constant, as "its time is missing".
 */
void trace_builder_lose(struct trace_builder *builder, size_t line, const char *cause);

/* Names a process or a thread. Of several names for one, the longest prevails. */
void trace_builder_name(struct trace_builder *builder, const struct task *task);

/* Fails if the input has failed, TMPDIR was full, or no event could be read. */
bool trace_builder_deliver(struct trace_builder *builder, const struct import_options *options,
                           struct sink *sink, struct error *error);

void trace_builder_free(struct trace_builder *builder);
