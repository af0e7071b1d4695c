#include "record/process_filter.h"

enum { HELD_MAX = 1024 };

static void emit(struct sink *sink, const struct process *process)
{
    sink_fact(sink, &(struct fact){.kind = FACT_PROCESS, .process = *process});
}

static void release(struct process_filter *filter, int device, struct sink *sink)
{
    size_t kept = 0;

    ARRAY_EXTEND(filter->users, device);
    filter->users.at[device] = USED_BY_JOB;
    FOR_EACH(process, filter->held) {
        if (process->device == device)
            emit(sink, process);
        else
            filter->held.at[kept++] = *process;
    }
    filter->held.count = kept;
}

/* Keeps the latest fact about each process. Past the cap, it replaces one that left its GPU. */
static void hold(struct process_filter *filter, const struct process *process)
{
    struct process *place = NULL;

    FOR_EACH(held, filter->held) {
        if ((held->device == process->device && held->pid == process->pid) ||
            (!place && held->gone && filter->held.count == HELD_MAX))
            place = held;
    }
    if (place)
        *place = *process;
    else if (filter->held.count < HELD_MAX)
        ARRAY_PUSH(filter->held, *process);
}

static void emit_unnamed(struct sink *sink, const struct process *process)
{
    struct process anonymous = fact_new(FACT_PROCESS).process;

    anonymous.time = process->time;
    anonymous.device = process->device;
    anonymous.owner = process->owner;
    anonymous.service = process->service;
    emit(sink, &anonymous);
}

static void announce(struct process_filter *filter, const struct process *process,
                     struct sink *sink)
{
    if (filter->users.at[process->device] == USED_BY_NOBODY)
        emit_unnamed(sink, process);
    if (!process->service)
        filter->users.at[process->device] = USED_BY_OTHERS;
}

void process_filter_apply(struct process_filter *filter, const struct fact *fact, struct sink *sink)
{
    const struct process *process = fact->kind == FACT_PROCESS ? &fact->process : NULL;

    if (process && process->owner != OWNER_JOB && filter->names_only_the_job) {
        if (!process->service && !process->gone)
            emit_unnamed(sink, process);
        return;
    }
    if (process && process->owner == OWNER_OTHER) {
        ARRAY_EXTEND(filter->users, process->device);
        if (filter->users.at[process->device] != USED_BY_JOB) {
            announce(filter, process, sink);
            hold(filter, process);
            return;
        }
    }
    if (process && process->owner == OWNER_JOB)
        release(filter, process->device, sink);
    sink_fact(sink, fact);
    if (fact->kind == FACT_DEVICE && fact->device.given)
        release(filter, fact->device.id, sink);
}
