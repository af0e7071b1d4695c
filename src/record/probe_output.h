/* Where the events that are decoded from a probe's records go, and the names that they carry. */
#pragma once

#include "model/batch.h"
#include "probe/core/layout.h"
#include "record/probe_clock.h"
#include "stacks/symbolizer.h"

/* The state that all of a recording's decoders share. */
struct decoder_context {
    struct batch batch; /* the decoded events, on their way to batch.sink */
    struct probe_clock clock;
    struct symbol_files files;
    struct map ranks;    /* of the processes, by pid */
    int64_t from, until; /* events that start outside this span are left out */
    int64_t began, now;  /* the job's start and the present, which bound possible times */
    int64_t lost;        /* events, since the owner last reported them */
    size_t written;      /* events, in all */
    bool noted_unflushed, noted_dropped; /* each of these notes is given once */
    /* Returns the device id of a GPU that a probe describes, after announcing it to the sink. */
    int (*find_gpu)(struct decoder_context *context, const struct device *gpu);
};

static inline bool decoder_context_wants(const struct decoder_context *context, int64_t start)
{
    return start >= context->from && start < context->until;
}

/* It is counted, since a slot may be filled again while a range with its old name is still open. */
struct probe_name {
    unsigned users;
    bool trimmed;
    struct batch_memo memo;
    char text[];
};

/* Both take NULL. */
static inline struct probe_name *probe_name_hold(struct probe_name *name)
{
    if (name)
        name->users++;
    return name;
}

static inline void probe_name_release(struct probe_name *name)
{
    if (name && --name->users == 0)
        free(name);
}

/* One process's. */
struct probe_output {
    struct decoder_context *context;
    struct fact task;
    bool task_sent;
};

/* Gives the event the process's rank and pid, which the sink is first told of. */
static inline void probe_output_claim(struct probe_output *output, struct event *event)
{
    if (!output->task_sent)
        sink_fact(output->context->batch.sink, &output->task);
    output->task_sent = true;
    event->rank = output->task.task.rank;
    event->pid = output->task.task.pid;
}

/* Returns the arguments of the next event, which has this payload. */
static inline uint32_t probe_output_add_payload(struct probe_output *output,
                                                struct probe_payload payload)
{
    if (payload.type != PAYLOAD_INTEGER && payload.type != PAYLOAD_REAL)
        return 0;
    struct argument number = {ARGUMENT_PAYLOAD,
                              payload.type == PAYLOAD_REAL ? ARGUMENT_REAL : ARGUMENT_INTEGER,
                              .integer = payload.integer};
    return arguments_add(&output->context->batch.arguments, (struct argument_list){1, &number});
}

static inline void probe_output_emit(struct probe_output *output, struct event *event,
                                     struct probe_name *name)
{
    probe_output_claim(output, event);
    output->context->written++;
    batch_add(&output->context->batch, event, name->text, &name->memo);
}
