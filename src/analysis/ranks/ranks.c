/* The pass that compares ranks: their time on the GPU and in MPI, and who waited for whom. A unit
 * only collects its MPI events, since their other ends are in other files; they are matched as the
 * units are combined. It ends in result->ranks. */
#include "analysis/pass.h"
#include "analysis/ranks/collectives.h"
#include "analysis/ranks/messages.h"
#include "base/spool.h"
#include "model/job.h"

enum { BLOCK_RECORDS = 1 << 17, BLOCK_BYTES = BLOCK_RECORDS * sizeof(struct mpi_record) };

struct growing_rank {
    struct rank_result row;
    struct interval mpi_span;
    bool has_finalized;
    int64_t longest_operation;
};

struct partial {
    ARRAY(struct growing_rank) ranks; /* by their numbers in the timeline */
    struct mpi_record *records;       /* the latest block, or NULL; full blocks go to the spool */
    size_t record_count;
    ARRAY(uint64_t) blocks; /* their offsets there */
    struct spool *spool;
};

struct total {
    struct rank_table ranks;
    struct messages messages;
    struct collectives collectives;
};

static void keep_record(struct partial *partial, const struct slice *slice,
                        const struct event_name *name, uint32_t rank)
{
    bool is_collective = !(slice->flags & (EVENT_SENDS | EVENT_RECEIVES));
    /* Ranks may start persistent collectives in any order, so each counts as a communicator. */
    uint32_t persistent =
        is_collective && slice->role == ROLE_MESSAGE ? (uint32_t)slice->mpi.tag : 0;

    if (!partial->records) {
        partial->records = memory_checked(malloc(BLOCK_BYTES));
        partial->spool = spool_new(0);
    } else if (partial->record_count == BLOCK_RECORDS) {
        ARRAY_PUSH(partial->blocks, spool_append(partial->spool, partial->records, BLOCK_BYTES));
        partial->record_count = 0;
    }
    partial->records[partial->record_count++] = (struct mpi_record){
        .start = slice->start,
        .end = slice->end,
        .bytes = slice->bytes,
        .peer = is_collective ? (int32_t)name->communication : slice->mpi.peer,
        .communicator = (int32_t)((uint32_t)slice->mpi.communicator + persistent * 0x85ebca6bU),
        .tag = is_collective ? slice->mpi.sequence : slice->mpi.tag,
        .owner = rank & 0x1fffffff,
        .is_collective = is_collective,
        .sends = slice->flags & (EVENT_SENDS | EVENT_STARTS),
        .shares_call = slice->role == ROLE_MESSAGE,
    };
}

/* Without MPI_Init or MPI_Finalize, the span reaches to the rank's first or last event. */
static void extend_span(struct growing_rank *rank, const struct slice *slice,
                        const struct event_name *name)
{
    if (!rank->row.has_events || name->starts_mpi) {
        rank->mpi_span.start = name->starts_mpi ? slice->end : slice->start;
        rank->row.mpi_time_in_span = 0;
        rank->has_finalized = false;
    }
    if (rank->has_finalized || name->starts_mpi)
        return;
    rank->has_finalized = name->ends_mpi;
    rank->mpi_span.end =
        name->ends_mpi ? slice->start : MAX(rank->mpi_span.end, slice_reach(slice, slice->start));
    if (slice->kind == EVENT_MPI && !name->ends_mpi)
        add_saturating(&rank->row.mpi_time_in_span, slice->end - slice->start);
}

static void add_slice(struct partial *partial, const struct slices *slices,
                      const struct slice *slice)
{
    const struct timeline_track *track = slices_track(slices, slice);
    struct growing_rank *growing = &partial->ranks.at[track->rank];
    struct rank_result *rank = &growing->row;
    int64_t duration = slice->end - slice->start;

    extend_span(growing, slice, slices_name(slices, slice));
    rank->device = rank->has_events ? rank->device : -1;
    rank->pid = rank->has_events ? rank->pid : -1;
    /* PyTorch gives the Python frames of some threads the pid 0. */
    if (rank->pid < 0 && slice->role != ROLE_FRAME)
        rank->pid = track->id.pid;
    rank->has_events = true;
    if (slice->role == ROLE_GPU_OPERATION) {
        if (duration > growing->longest_operation) {
            growing->longest_operation = duration;
            rank->device = track->id.device;
        }
        add_saturating(&rank->gpu_time, duration);
        add_saturating(&rank->communication_time,
                       slices_name(slices, slice)->communicates * duration);
    }
    if (!event_kind_is_mpi(slice->kind))
        return;
    if (slice->role == ROLE_CALL)
        add_saturating(&rank->mpi_time, duration);
    if (slice->flags & EVENT_SENDS) {
        rank->messages++;
        add_saturating(&rank->message_bytes, MAX(slice->bytes, 0));
    }
    if (slice->flags &
        (EVENT_SENDS | EVENT_RECEIVES | EVENT_SYNCHRONIZES | EVENT_STARTS | EVENT_AWAITS_ALL))
        keep_record(partial, slice, slices_name(slices, slice), track->rank);
}

static void take(void *state, const struct slices *slices)
{
    struct partial *partial = state;

    ARRAY_EXTEND(partial->ranks, slices->tables->tracks.ranks.count - 1);
    for (const struct slice *slice = slices->at; slice < slices->at + slices->count; slice++) {
        if (slice->role != ROLE_CONTEXT)
            add_slice(partial, slices, slice);
    }
}

static void add_rank(struct rank_table *ranks, struct timeline_rank id,
                     const struct growing_rank *grown)
{
    const struct rank_result *more = &grown->row;
    struct rank_result *rank = rank_table_get(ranks, id.rank);

    if (!rank->has_events || id.file < rank->source) {
        rank->pid = more->pid;
        rank->source = id.file;
    }
    rank->has_events = true;
    rank->device = rank->device < 0 ? more->device : rank->device;
    add_saturating(&rank->mpi_span, MAX(grown->mpi_span.end - grown->mpi_span.start, 0));
    add_saturating(&rank->mpi_time_in_span, more->mpi_time_in_span);
    rank->messages += more->messages;
    add_saturating(&rank->message_bytes, more->message_bytes);
    add_saturating(&rank->mpi_time, more->mpi_time);
    add_saturating(&rank->gpu_time, more->gpu_time);
    add_saturating(&rank->communication_time, more->communication_time);
}

struct matching {
    struct total *total;
    const struct timeline_rank *owners;
    const struct job *jobs;
};

static void match(const struct matching *matching, const struct mpi_record *records, size_t count)
{
    struct total *total = matching->total;

    for (size_t i = 0; i < count; i++) {
        struct timeline_rank owner = matching->owners[records[i].owner];
        uint32_t run = (uint32_t)matching->jobs[owner.file].run;
        if (records[i].is_collective)
            collectives_add(&total->collectives, &records[i], owner.rank, run);
        else
            messages_add(&total->messages, &total->ranks, &records[i], owner.rank, run);
    }
}

static bool match_spooled(const struct matching *matching, const struct partial *partial,
                          struct error *error)
{
    enum { PIECE_RECORDS = 1024 };
    struct mpi_record piece[PIECE_RECORDS];

    FOR_EACH(offset, partial->blocks) {
        for (size_t at = 0; at < BLOCK_BYTES; at += sizeof piece) {
            if (!spool_read(partial->spool, *offset + at, piece, sizeof piece))
                return spool_check(partial->spool, error);
            match(matching, piece, PIECE_RECORDS);
        }
    }
    return true;
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct total *total = state;
    const struct partial *partial = unit_state;
    struct matching matching = {total, unit->tables->tracks.ranks.at,
                                context->result->telemetry.jobs.at};

    for (size_t i = 0; i < partial->ranks.count; i++) {
        if (partial->ranks.at[i].row.has_events)
            add_rank(&total->ranks, unit->tables->tracks.ranks.at[i], &partial->ranks.at[i]);
    }
    if (!match_spooled(&matching, partial, error))
        return false;
    match(&matching, partial->records, partial->record_count);
    collectives_end_ranks(&total->collectives);
    return true;
}

/* A job that is no rank stands for rank 0, unless its own processes are ranks. Returns how many
 * ranks the files say there are. */
static int add_ranks_with_files(struct rank_table *ranks, const struct telemetry_result *telemetry)
{
    int expected = telemetry->expected_ranks;
    bool has_ranks_within = expected > 0 || ranks->list.count > 1;

    FOR_EACH(job, telemetry->jobs) {
        bool is_rank = job->rank >= 0 || (job_has_command(job) && !job->allocation &&
                                          !job_is_driver(job) && !has_ranks_within);
        expected = MAX(expected, job->ranks);
        if (!is_rank || job->samples_only)
            continue;
        struct rank_result *rank = rank_table_get(ranks, MAX(job->rank, 0));
        if (rank->has_own_file && telemetry->jobs.at[rank->source].start > job->start)
            continue; /* A rank is shown as it was in the last run that had it. */
        rank->has_own_file = true;
        rank->source = (int)(job - telemetry->jobs.at);
        rank->pid = job->pid >= 0 ? job->pid : rank->pid;
    }
    return expected;
}

static int compare_ranks(const void *a, const void *b)
{
    return ((const struct rank_result *)a)->rank - ((const struct rank_result *)b)->rank;
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct total *total = state;
    struct ranks *ranks = &result->ranks;

    ranks->expected = add_ranks_with_files(&total->ranks, &context->result->telemetry);
    collectives_add_waits(&total->collectives, &total->ranks);
    collectives_list_waits(&total->collectives, ranks);
    FOR_EACH(rank, total->ranks.list) {
        ARRAY_PUSH(ranks->list, *rank);
        ranks->with_events += rank->has_events;
    }
    if (ranks->list.count > 0)
        qsort(ranks->list.at, ranks->list.count, sizeof *ranks->list.at, compare_ranks);
    messages_sort_routes(&total->messages);
    FOR_EACH(route, total->messages.routes)
        ARRAY_PUSH(ranks->routes, *route);
    if (total->messages.overflowed || total->collectives.overflowed)
        sink_note(notes, "too-many-messages",
                  "There were too many messages or collectives to pair them all, so the waiting "
                  "times are lower bounds. Take a shorter span, with --from and --to.");
}

static void free_partial(void *state)
{
    struct partial *partial = state;

    if (partial->spool)
        spool_free(partial->spool);
    free(partial->ranks.at);
    free(partial->records);
    free(partial->blocks.at);
}

static void free_total(void *state)
{
    struct total *total = state;

    free(total->ranks.list.at);
    map_free(&total->ranks.by_rank);
    messages_free(&total->messages);
    collectives_free(&total->collectives);
}

const struct pass ranks_pass = {
    .partial_size = sizeof(struct partial),
    .total_size = sizeof(struct total),
    .take = take,
    .combine = combine,
    .finish = finish,
    .free_partial = free_partial,
    .free_total = free_total,
};
