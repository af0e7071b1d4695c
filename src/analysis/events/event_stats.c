/* The pass that counts and times events by name. It ends in result->events. */
#include <math.h>
#include <string.h>

#include "analysis/pass.h"
#include "base/symbol.h"

struct partial_row {
    struct stats_row stats;
    /* Events mostly come in runs of one rank, whose time is added up here first. */
    uint32_t rank; /* in the timeline's tracks */
    int64_t rank_time;
};

struct partial {
    ARRAY(struct partial_row) rows; /* by name */
    struct map rank_times;          /* by name and rank */
    int64_t count;
    struct interval span;  /* its end leaves out the slices that enclose others */
    int64_t enclosing_end; /* of those slices */
    bool has_start;        /* from a slice that --from did not clip */
};

static void add_bytes(struct stats_row *row, const struct slice *slice)
{
    struct byte_stats *bytes = row->bytes ? row->bytes : (row->bytes = memory_new(sizeof *bytes));
    int64_t duration = slice->end - slice->start;

    histogram_add(&bytes->size, slice->bytes);
    if (slice->role != ROLE_GPU_OPERATION)
        return;
    add_saturating(&bytes->time, duration);
    if (duration > 0)
        histogram_add(&bytes->rate,
                      (int64_t)MIN((double)slice->bytes / clock_seconds(duration), 1e18));
    if (slice->flags & EVENT_PAGEABLE) {
        bytes->pageable_count++;
        add_saturating(&bytes->pageable_bytes, slice->bytes);
        add_saturating(&bytes->pageable_time, duration);
    }
}

static void end_rank_run(struct partial *partial, uint32_t name)
{
    struct partial_row *row = &partial->rows.at[name];

    add_saturating(map_get_or_add(&partial->rank_times, (uint64_t)name << 32 | row->rank),
                   row->rank_time);
    row->rank_time = 0;
}

static inline void add_time(struct partial *partial, uint32_t name, const struct slice *slice,
                            uint32_t rank)
{
    struct partial_row *row = &partial->rows.at[name];
    int64_t duration = slice->end - slice->start;

    if (row->rank != rank && row->stats.time.count > 0)
        end_rank_run(partial, name);
    row->rank = rank;
    add_saturating(&row->rank_time, duration);

    if (slice->kind == EVENT_MPI && slice->flags & EVENT_REPEATED && slice->mpi.calls > 1)
        histogram_add_many(&row->stats.time, duration, slice->mpi.calls);
    else
        histogram_add(&row->stats.time, duration);
    if (slice->flags & EVENT_UNFINISHED)
        row->stats.unfinished++;
    if ((slice->role == ROLE_RANGE || slice->role == ROLE_MARK) && isfinite(slice->nvtx.payload)) {
        row->stats.payload_count++;
        row->stats.payload_sum += slice->nvtx.payload;
    }
    if (slice->role == ROLE_CONSTRUCT)
        memcpy(row->stats.detail, slice->detail, sizeof row->stats.detail);
}

static void add_to_parent(struct partial *partial, const struct event_names *names,
                          const struct relations *relations)
{
    uint32_t folded = names->list.at[relations->parent].folded;

    add_saturating(&partial->rows.at[relations->parent].stats.child_time,
                   relations->time_in_parent);
    if (folded != relations->parent)
        add_saturating(&partial->rows.at[folded].stats.child_time, relations->time_in_parent);
}

/* With --from and --to, the GPU's work outside the span is missing, and must not seem to be idle
 * time. So a range that was open at --from does not begin the trace, and a slice that encloses
 * others does not carry it past --to. */
static void extend_span(struct partial *partial, const struct slice *slice)
{
    bool is_clipped = slice_is_clipped(slice);
    int64_t *end = slice_encloses(slice) ? &partial->enclosing_end : &partial->span.end;

    *end = MAX(*end, slice->end);
    if (!partial->has_start)
        partial->span.start = slice->start;
    else if (!is_clipped)
        partial->span.start = MIN(partial->span.start, slice->start);
    partial->has_start |= !is_clipped;
}

static void add_slice(struct partial *partial, const struct slices *slices,
                      const struct slice *slice)
{
    const struct event_name *name = slices_name(slices, slice);
    uint32_t rank = slices_track(slices, slice)->rank;

    extend_span(partial, slice);
    partial->count++;
    /* Of a call that both sends and receives, the bytes are those sent. */
    if (slice->bytes >= 0 && !(name->exchanges && slice->flags & EVENT_RECEIVES))
        add_bytes(&partial->rows.at[slice->name].stats, slice);
    if (slice->role == ROLE_MESSAGE)
        return; /* It has the times of its call, which is counted by itself. */
    add_time(partial, slice->name, slice, rank);
    if (name->folded != slice->name)
        add_time(partial, name->folded, slice, rank);
}

/* With thousands of names, most of the time would go in waiting for memory: first for a row, and
 * then for the bucket in its histogram. */
static void prefetch(const struct partial *partial, const struct slices *slices, size_t at)
{
    enum { AHEAD = 6, ROWS_IN_CACHE = 500 };

    if (partial->rows.count <= ROWS_IN_CACHE || at + 2 * AHEAD >= slices->count)
        return;
    const struct slice *near = &slices->at[at + AHEAD], *far = near + AHEAD;
    __builtin_prefetch(slices_name(slices, far));
    __builtin_prefetch(&partial->rows.at[far->name].stats.time, 1);
    __builtin_prefetch(&partial->rows.at[far->name].stats.child_time, 1);
    __builtin_prefetch(&partial->rows.at[far->name].rank_time, 1);
    histogram_prefetch(&partial->rows.at[near->name].stats.time, near->end - near->start);
}

static void take(void *state, const struct slices *slices)
{
    struct partial *partial = state;

    ARRAY_EXTEND(partial->rows, slices->tables->names.list.count - 1);
    for (size_t i = 0; i < slices->count; i++) {
        const struct slice *slice = &slices->at[i];
        prefetch(partial, slices, i);
        if (slice->role != ROLE_CONTEXT && !(slice->flags & EVENT_OPENS))
            add_slice(partial, slices, slice);
        if (slices->relations[i].time_in_parent > 0)
            add_to_parent(partial, &slices->tables->names, &slices->relations[i]);
    }
}

static void merge_bytes(struct stats_row *row, struct byte_stats *from)
{
    struct byte_stats *bytes = row->bytes ? row->bytes : (row->bytes = memory_new(sizeof *bytes));

    histogram_merge(&bytes->size, &from->size);
    histogram_merge(&bytes->rate, &from->rate);
    add_saturating(&bytes->time, from->time);
    add_saturating(&bytes->pageable_count, from->pageable_count);
    add_saturating(&bytes->pageable_bytes, from->pageable_bytes);
    add_saturating(&bytes->pageable_time, from->pageable_time);
}

static void merge_row(struct stats_row *row, struct stats_row *from)
{
    if (from->time.count > 0)
        memcpy(row->detail, from->detail, sizeof row->detail);
    if (from->bytes)
        merge_bytes(row, from->bytes);
    histogram_merge(&row->time, &from->time);
    add_saturating(&row->child_time, from->child_time);
    row->unfinished += from->unfinished;
    row->payload_count += from->payload_count;
    row->payload_sum += from->payload_sum;
}

static void add_rank_time(struct rank_spread *spread, int rank, int64_t time)
{
    if (spread->ranks == 0 || time > spread->max ||
        (time == spread->max && rank < spread->slowest)) {
        spread->max = time;
        spread->slowest = rank;
    }
    spread->min = spread->ranks++ ? MIN(spread->min, time) : time;
}

/* NULL for a range that the job's full table refused. Its events are in its folded row already. */
static struct stats_row *total_row(struct event_stats *total, const struct unit_view *unit,
                                   const struct event_names *names, uint32_t name)
{
    uint32_t number = unit->names[name];

    return names->list.at[number].table == unit->tables->names.list.at[name].table
               ? &total->by_name.at[number]
               : NULL;
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct event_stats *total = state;
    struct partial *partial = unit_state;
    uint64_t key;
    int64_t time;

    (void)error;
    if (partial->count == 0)
        return true;
    total->start = total->count ? MIN(total->start, partial->span.start) : partial->span.start;
    total->end = MAX(MAX(total->end, partial->span.end),
                     MIN(partial->enclosing_end, result_selected_until(context->result)));
    total->count += partial->count;
    ARRAY_EXTEND(total->by_name, context->names->list.count - 1);
    for (uint32_t name = 0; name < partial->rows.count; name++) {
        struct stats_row *row = total_row(total, unit, context->names, name);
        if (partial->rows.at[name].stats.time.count > 0)
            end_rank_run(partial, name);
        if (row)
            merge_row(row, &partial->rows.at[name].stats);
    }
    for (size_t cursor = 0; map_next(&partial->rank_times, &cursor, &key, &time);) {
        struct stats_row *row = total_row(total, unit, context->names, (uint32_t)(key >> 32));
        if (row)
            add_rank_time(&row->spread, unit->tables->tracks.ranks.at[(uint32_t)key].rank, time);
    }
    return true;
}

static int compare_rows(const void *a, const void *b)
{
    const struct stats_row *x = *(const struct stats_row *const *)a,
                           *y = *(const struct stats_row *const *)b;

    if (x->time.total != y->time.total)
        return x->time.total < y->time.total ? 1 : -1;
    if (x->time.count != y->time.count)
        return x->time.count < y->time.count ? 1 : -1;
    int names = strcmp(x->name, y->name);
    return names ? names : (x > y) - (x < y);
}

static void add_to_table(struct stats_table *table, const struct stats_row *row)
{
    ARRAY_PUSH(table->rows, row);
    table->count += row->time.count;
    add_saturating(&table->total, row->time.total);
}

static void note_full_tables(const struct event_names *names, struct sink *notes)
{
    if (names->tables[EVENT_RANGE].overflowed && !names->tables[FOLDED_RANGES].overflowed)
        sink_note(notes, "too-many-names",
                  "There are too many different names of ranges (the limit is %d), so ranges are "
                  "counted without their per-call suffixes, such as \", op_id = 12\".",
                  NAMES_PER_TABLE_MAX);
    for (int table = 0; table < NAME_TABLES; table++) {
        if (names->tables[table].overflowed && table != EVENT_RANGE)
            sink_note(notes, "too-many-names",
                      "There are too many different names of %s events (the limit is %d). Later "
                      "names that take little time are counted together as " OTHER_NAME ".",
                      event_kinds[table == FOLDED_RANGES ? EVENT_RANGE : table].name,
                      NAMES_PER_TABLE_MAX);
    }
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct event_stats *total = state;
    bool only_folded = context->names->tables[EVENT_RANGE].overflowed;

    FOR_EACH(row, total->by_name) {
        row->number = (uint32_t)(row - total->by_name.at);
        const struct event_name *name = &context->names->list.at[row->number];
        if (row->time.count == 0 || (only_folded && name->table == EVENT_RANGE))
            continue;
        row->name = symbol_readable(name->text);
        if ((size_t)row->spread.ranks < context->result->ranks.with_events)
            row->spread.min = 0;
        add_to_table(&total->tables[name->table], row);
        if (only_folded && name->table == FOLDED_RANGES)
            add_to_table(&total->tables[EVENT_RANGE], row);
    }
    for (struct stats_table *table = total->tables; table < total->tables + NAME_TABLES; table++) {
        if (table->rows.count > 0)
            qsort((void *)table->rows.at, table->rows.count, sizeof *table->rows.at, compare_rows);
    }
    note_full_tables(context->names, notes);
    result->events = *total;
    *total = (struct event_stats){0};
}

static void free_partial(void *state)
{
    struct partial *partial = state;

    FOR_EACH(row, partial->rows)
        stats_row_free(&row->stats);
    free(partial->rows.at);
    map_free(&partial->rank_times);
}

static void free_total(void *total)
{
    event_stats_free(total);
}

const struct pass event_stats_pass = {
    .partial_size = sizeof(struct partial),
    .total_size = sizeof(struct event_stats),
    .take = take,
    .combine = combine,
    .finish = finish,
    .free_partial = free_partial,
    .free_total = free_total,
};
