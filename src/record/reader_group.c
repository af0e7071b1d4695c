#include "record/reader_group.h"

#include "base/text.h"

enum { ROWS_MAX = 1 << 17 }; /* kept for a group while the disk stalls */

struct reader_group *reader_group_new(int device, enum thread_class class, int64_t period)
{
    struct reader_group *group = memory_new(sizeof *group);

    group->device = group->filling.samples.device = group->collected.samples.device = device;
    group->class = class;
    group->period = period;
    return group;
}

void reader_group_add(struct reader_group *group, struct reader_call call)
{
    struct reader_call *kept = memory_new(sizeof *kept);

    *kept = call;
    ARRAY_PUSH(group->calls, kept);
}

/* Memory is read because a jump in it has the processes listed. */
bool reader_group_wants(const struct reader_group *group, const struct reader_call *call)
{
    return !group->standby || metric_set_is_empty(call->reader.metrics) ||
           metric_set_has(call->reader.metrics, METRIC_MEM_USED);
}

bool reader_group_is_finished(const struct reader_group *group)
{
    FOR_EACH(call, group->calls) {
        if ((*call)->paused_until != SCHEDULE_NEVER && reader_group_wants(group, *call))
            return false;
    }
    return true;
}

/* The readers that have no metric list processes. */
bool reader_group_lists_processes(const struct reader_group *group)
{
    FOR_EACH(call, group->calls) {
        const struct reader *reader = &(*call)->reader;
        if (metric_set_is_empty(reader->metrics) && reader->period <= USE_JUMP_PERIOD)
            return true;
    }
    return false;
}

static void keep_row(struct reader_group *group, int64_t time, const struct reading *reading)
{
    bool ever_known = !metric_set_is_empty(reading->known) || group->filling.samples.width ||
                      group->collected.samples.width;

    if (group->standby || !ever_known)
        return;
    if (group->filling.samples.rows < ROWS_MAX)
        table_add(&group->filling, time - time % MICROSECOND, reading);
    else if (group->filling.samples.ticks)
        group->lost_samples++;
}

void reader_group_end_round(struct reader_group *group, const struct schedule *schedule,
                            int64_t began, int64_t stopped, const struct reading *reading)
{
    keep_row(group, began, reading);
    if (schedule->low_overhead)
        group->cost = MIN(clock_now() - began, 2 * group->cost + MICROSECOND);
    int64_t period = schedule_lengthen_for_cost(schedule, group->period, group->cost);
    if (group->filling.samples.ticks && !group->standby && group->last_round && began > group->due)
        group->lost_samples += (began - group->due) / period;
    group->last_round = began;
    if (reader_group_is_finished(group) || (stopped && began >= stopped))
        group->due = SCHEDULE_NEVER;
    else if (stopped)
        group->due = group->class == THREAD_BLOCKING ? SCHEDULE_NEVER : stopped;
    else
        group->due = schedule_next(schedule, period, began);
}

bool reader_group_note_hang(struct reader_group *group, int64_t before, struct fact *note)
{
    FOR_EACH(member, group->calls) {
        struct reader_call *call = *member;
        if (!call->hung_since || call->hung_since > before || call->noted)
            continue;
        *note = fact_new(FACT_NOTE);
        note->note.time = call->hung_since;
        note->note.device = group->device;
        TEXT_COPY(note->note.code, "call-hung");
        TEXT_FORMAT(note->note.text, "%s did not return, so what it reads is missing.",
                    call->reader.name);
        call->noted = true;
        return true;
    }
    return false;
}

bool reader_group_collect(struct reader_group *group)
{
    if (group->filling.samples.rows == 0)
        return false;
    struct table empty = group->collected;
    group->collected = group->filling;
    group->filling = empty;
    return true;
}

void reader_group_deliver(struct reader_group *group, struct sink *sink)
{
    sink_samples(sink, &group->collected.samples);
    table_clear(&group->collected);
}
