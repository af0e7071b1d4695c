#include "analysis/activity.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/symbol.h"

enum { STRETCHES_MAX = 1 << 20, NAMES_IN_CACHE = 500 };

static const enum ledger_kind ledger_for[EVENT_KINDS] = {
    [EVENT_RANGE] = LEDGER_RANGES,   [EVENT_MARK] = LEDGER_MARKS,         [EVENT_API] = LEDGER_API,
    [EVENT_KERNEL] = LEDGER_KERNELS, [EVENT_TRANSFER] = LEDGER_TRANSFERS, [EVENT_MPI] = LEDGER_MPI,
    [EVENT_MESSAGE] = LEDGER_MPI,    [EVENT_OPENACC] = LEDGER_OPENACC,
};

static struct gpu_activity *reach_gpu(struct activity *activity, int device)
{
    ARRAY_REACH(activity->gpus, device);
    return &activity->gpus.at[device];
}

static void take_work(struct activity *activity, const struct lane *lane, const struct span *span,
                      uint32_t path)
{
    struct gpu_activity *gpu = reach_gpu(activity, lane->device);
    enum work_kind kind = WORK_COPY;

    if (span->kind == SPAN_KERNEL)
        kind = activity->ledgers[LEDGER_KERNELS].rows.at[span->row]->communicates
                   ? WORK_COMMUNICATION
                   : WORK_COMPUTE;
    if (gpu->busy.in_file && span->start > gpu->busy.until[WORK_COPY])
        gaps_add(&gpu->gaps, (struct interval){gpu->busy.until[WORK_COPY], span->start},
                 &activity->doings, lane->pid);
    busy_add(&gpu->busy, kind, (struct interval){span->start, span->end},
             &activity->stretch_allowance);
    if (activity->specimens && (activity->keeps_all_work ||
                                specimens_reach(activity->specimens, lane->device)->last_poll.time))
        specimens_add_piece(
            activity->specimens, lane->device,
            (struct piece){span->start, span->end, span->row & INT32_MAX, kind == WORK_COPY, path});
}

static void sweep(struct order *order, const struct span *span)
{
    struct activity *activity = (struct activity *)order;
    const struct lane *lane = &activity->launches.lanes.at[span->lane];
    struct ledger *folded = &activity->ledgers[LEDGER_FOLDED];

    if (span->kind == SPAN_CALL) {
        doings_add(&activity->doings,
                   (struct doing){{span->start, span->end},
                                  lane->pid,
                                  activity->ledgers[span->folded].rows.at[span->row]});
        return;
    }
    uint32_t path = launches_take(&activity->launches, span);
    if (lane->device >= 0)
        take_work(activity, lane, span, path);
    else if (span->kind == SPAN_RANGE && span->end - span->start >= GAP_LONG / 2)
        doings_add(
            &activity->doings,
            (struct doing){{span->start, span->end}, lane->pid, folded->rows.at[span->folded]});
    else if (span->kind == SPAN_CLOSE)
        doings_close(
            &activity->doings,
            (struct doing){{span->end, span->start}, lane->pid, folded->rows.at[span->folded]});
}

struct activity *activity_new(void)
{
    struct activity *activity = memory_new(sizeof *activity);

    activity->order.take = sweep;
    activity->start = TIME_MAX;
    activity->stretch_allowance = STRETCHES_MAX;
    return activity;
}

static void find_rows(struct activity *activity, struct named_rows *named, int kind,
                      const char *name)
{
    *named =
        (struct named_rows){ledger_row(&activity->ledgers[ledger_for[kind]], name), NULL, kind + 1};
    if (kind != EVENT_RANGE)
        return;
    char *folded = memory_checked(strndup(name, symbol_folded_length(name)));
    named->folded = ledger_row(&activity->ledgers[LEDGER_FOLDED], folded);
    free(folded);
}

/* Returns false for an event that the sweep has no use for. */
static bool make_span(const struct event *event, const struct named_rows *named, struct span *span)
{
    *span = (struct span){event->start, event->end, event->correlation, .row = named->row->number};
    switch (event->kind) {
    case EVENT_RANGE:
        span->folded = named->folded->number;
        span->kind = event->flags & EVENT_CLOSES ? SPAN_CLOSE : SPAN_RANGE;
        span->start = event->flags & EVENT_CLOSES ? event->end : event->start;
        span->end = event->flags & EVENT_CLOSES  ? event->start
                    : event->flags & EVENT_OPENS ? TIME_MAX
                                                 : event->end;
        return true;
    case EVENT_API:
        /* A moment well inside the call: ranges may be on a clock that is 0.1 us off its own. */
        span->start += MIN((event->end - event->start) / 2, MICROSECOND);
        span->kind = SPAN_LAUNCH;
        span->folded = named->row->launches_many;
        return named->row->launches && event->correlation;
    case EVENT_KERNEL:
    case EVENT_TRANSFER:
        span->kind = event->kind == EVENT_KERNEL ? SPAN_KERNEL : SPAN_TRANSFER;
        return true;
    default:
        return false;
    }
}

static bool share_lane(const struct event *a, const struct event *b)
{
    return a->kind == b->kind && a->track == b->track && a->pid == b->pid &&
           a->device == b->device && a->rank == b->rank;
}

static void count_for_rank(struct activity *activity, const struct event *event,
                           const struct ledger_row *row, int rank, int source)
{
    struct rank_summary *its = ranks_reach(&activity->ranks, rank);

    if (!its->has_events && !its->has_own_file) {
        its->pid = event->pid;
        its->source = source;
    }
    its->has_events = true;
    if (event_is_on_gpu(event))
        tally_grow(&its->gpu_time, event->end - event->start);
    if (event->kind == EVENT_KERNEL && row->communicates)
        tally_grow(&its->communication_time, event->end - event->start);
    if (event->kind == EVENT_MPI)
        tally_grow(&its->mpi_time, event->end - event->start);
    if (event->kind != EVENT_MPI && event->kind != EVENT_MESSAGE)
        return;
    if (event->flags & (EVENT_SENDS | EVENT_RECEIVES))
        messages_add(&activity->messages, &activity->ranks, event, rank);
    if (event->flags & EVENT_SYNCHRONIZES)
        meetings_add(&activity->meetings, event, rank);
}

static void count_event(struct activity *activity, const struct event *event,
                        const struct named_rows *named, int rank)
{
    ledger_add(&activity->ledgers[ledger_for[event->kind]], named->row, event, rank);
    if (named->folded)
        ledger_add(&activity->ledgers[LEDGER_FOLDED], named->folded, event, rank);
    activity->count++;
    activity->start = MIN(activity->start, event->start);
    activity->end = MAX(activity->end, event->end);
}

static uint32_t find_lane(struct activity *activity, const struct event *event)
{
    size_t known = activity->launches.lanes.count;
    uint32_t lane = launches_lane(&activity->launches, event);

    if (lane == known && event_is_on_gpu(event))
        map_reach(&activity->workers, map_key(event->pid, event->device));
    return lane;
}

static bool is_a_long_call(const struct event *event)
{
    return event->end - event->start >= GAP_LONG / 2 &&
           (event->kind == EVENT_API || event->kind == EVENT_MPI);
}

/* With thousands of names, most of the time would go in waiting for memory: first for a row, and
 * then for the place in its histogram. */
static void look_ahead(struct activity *activity, const struct events *events, size_t from)
{
    enum { AHEAD = 8 };

    if (from + 2 * AHEAD >= events->count)
        return;
    const struct event *near = &events->at[from + AHEAD], *far = near + AHEAD;
    struct named_rows *named = &activity->named.at[far->name];
    if (!named->kind && far->kind != EVENT_CONTEXT)
        find_rows(activity, named, far->kind, events->names[far->name]);
    if (named->row) {
        __builtin_prefetch(&named->row->time, 1);
        __builtin_prefetch(&named->row->bytes, 1);
        __builtin_prefetch(&named->row->rank, 1);
    }
    named = &activity->named.at[near->name];
    if (named->row)
        tally_expect(&named->row->time, near->end - near->start);
    if (named->folded)
        tally_expect(&named->folded->time, near->end - near->start);
}

void activity_add(struct activity *activity, const struct events *events, int source)
{
    const struct event *in_lane = NULL;
    uint32_t lane = 0;

    ARRAY_RESERVE(activity->named, events->name_count);
    memset(activity->named.at, 0, events->name_count * sizeof *activity->named.at);
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        struct named_rows *named = &activity->named.at[event->name];
        int rank = MAX(event->rank, 0);
        struct span span;

        if (events->name_count > NAMES_IN_CACHE)
            look_ahead(activity, events, (size_t)(event - events->at));
        if (event->kind == EVENT_CONTEXT) {
            if (event->device >= 0)
                reach_gpu(activity, event->device)->has_context = true;
            continue;
        }
        if (event_role(event) == ROLE_OPERATOR || event_role(event) == ROLE_FRAME)
            continue;
        if (named->kind != event->kind + 1)
            find_rows(activity, named, event->kind, events->names[event->name]);
        count_for_rank(activity, event, named->row, rank, source);
        /* Work must be counted whatever its flags say, since its row is referred to. */
        if (event->kind != EVENT_RANGE || !(event->flags & EVENT_OPENS))
            count_event(activity, event, named, rank);
        if (is_a_long_call(event))
            order_add(&activity->order,
                      (struct span){event->start, event->end, 0, find_lane(activity, event),
                                    named->row->number, ledger_for[event->kind], SPAN_CALL});
        if (!make_span(event, named, &span))
            continue;
        if (!in_lane || !share_lane(event, in_lane))
            lane = find_lane(activity, in_lane = event);
        span.lane = lane;
        order_add(&activity->order, span);
    }
}

void activity_end_file(struct activity *activity)
{
    order_drain(&activity->order);
    FOR_EACH(lane, activity->launches.lanes) {
        if (lane->device >= 0)
            busy_end_file(&reach_gpu(activity, lane->device)->busy);
    }
    launches_forget_processes(&activity->launches);
    activity->doings.count = 0;
    meetings_end_file(&activity->meetings);
    for (int kind = 0; kind < LEDGER_KINDS; kind++)
        ledger_end_ranks(&activity->ledgers[kind]);
}

void activity_finish(struct activity *activity, struct sink *notes)
{
    int64_t work = 0;

    activity_end_file(activity);
    launches_settle(&activity->launches, &activity->ledgers[LEDGER_RANGES],
                    &activity->ledgers[LEDGER_FOLDED]);
    meetings_settle(&activity->meetings, &activity->ranks);
    messages_finish(&activity->messages);
    ranks_sort(&activity->ranks);
    for (int kind = 0; kind < LEDGER_KINDS; kind++)
        ledger_finish(&activity->ledgers[kind], ranks_with_events(&activity->ranks));
    if (activity->messages.overflowed || activity->meetings.overflowed)
        sink_note(notes, "too-many-messages",
                  "There were too many messages or collectives to pair them all, so the waiting "
                  "times are lower bounds. Take a shorter span, with --from and --to.");
    FOR_EACH(gpu, activity->gpus) {
        busy_finish(&gpu->busy);
        work += gpu->busy.count;
        if (gpu->busy.rough)
            sink_note(notes, "busy-rough",
                      "Several files have work on one GPU, and too much of it to compare, so that "
                      "GPU's busy time is an upper bound.");
    }
    if (work && activity->order.late)
        sink_note(notes, "events-late",
                  "%" PRId64 " events were too far out of time order, so busy times and the GPU "
                  "time under ranges may be too low. The other figures are exact.",
                  activity->order.late);
    if (activity->launches.early * 100 > work)
        sink_note(notes, "before-launch",
                  "%" PRId64 " kernels or copies seem to begin before their launch, so the GPU's "
                  "clock is a little off the host's. Their durations are not affected.",
                  activity->launches.early);
}

void activity_free(struct activity *activity)
{
    for (int kind = 0; kind < LEDGER_KINDS; kind++)
        ledger_free(&activity->ledgers[kind]);
    FOR_EACH(gpu, activity->gpus)
        busy_free(&gpu->busy);
    order_free(&activity->order);
    launches_free(&activity->launches);
    ranks_free(&activity->ranks);
    map_free(&activity->workers);
    messages_free(&activity->messages);
    meetings_free(&activity->meetings);
    free(activity->gpus.at);
    free(activity->named.at);
    free(activity);
}

const struct busy *activity_busy(const struct activity *activity, int device)
{
    return (size_t)device < activity->gpus.count && activity->gpus.at[device].busy.count
               ? &activity->gpus.at[device].busy
               : NULL;
}

bool activity_worked_on(const struct activity *activity, int pid, int device)
{
    return map_find(&activity->workers, map_key(pid, device)) != NULL;
}
