/* The pass that adds up collectives by operation and group size: MPI's blocking ones, and the GPUs'
 * communication kernels. It ends in result->collectives. */
#include "analysis/collectives/nccl_launches.h"
#include "analysis/collectives/transfers.h"
#include "analysis/pass.h"
#include "model/job.h"

enum { ARRIVALS_MAX = 1 << 21 };

struct rows {
    ARRAY(struct collective_row) list;
    struct map places; /* in the list, plus one */
};

struct known_call {
    bool is_read;
    struct collective_call call;
};

struct partial {
    const struct telemetry_result *telemetry;
    struct rows rows;
    struct rows nccl_calls; /* which stand in for their kernels if none was traced */
    bool has_kernels;
    struct map mpi_sizes; /* of each communicator's group, by map_key(operation, communicator) */
    struct arrivals arrivals;
    struct nccl_launches launches;
    ARRAY(struct known_call) by_arguments;
};

struct total {
    struct rows rows;
    struct map mpi_sizes;
    struct arrivals arrivals;
    struct collective_rows *out;
    struct transfers transfers;
};

static struct collective_row *get_row(struct rows *rows, enum communication operation, bool is_mpi,
                                      int ranks)
{
    int64_t *place =
        map_get_or_add(&rows->places, map_key((int32_t)operation << 1 | is_mpi, ranks));

    if (*place == 0) {
        ARRAY_PUSH(rows->list,
                   (struct collective_row){operation, is_mpi, ranks, .time = -1, .wait = -1});
        *place = (int64_t)rows->list.count;
    }
    return &rows->list.at[*place - 1];
}

/* For a sum that is -1 until it is known. */
static void add_known_time(int64_t *sum, int64_t more)
{
    if (more < 0)
        return;
    *sum = MAX(*sum, 0);
    add_saturating(sum, more);
}

static void add_row(struct rows *rows, const struct collective_row *more)
{
    struct collective_row *row = get_row(rows, more->operation, more->is_mpi, more->ranks);

    row->count += more->count;
    row->sized_count += more->sized_count;
    add_known_time(&row->time, more->time);
    add_saturating(&row->sized_time, more->sized_time);
    add_saturating(&row->bytes, more->bytes);
}

static struct collective_row row_of(const struct collective_call *call, int64_t time)
{
    return (struct collective_row){.operation = call->operation,
                                   .ranks = call->ranks,
                                   .count = 1,
                                   .time = time,
                                   .sized_count = call->bytes > 0,
                                   .sized_time = call->bytes > 0 ? MAX(time, 0) : 0,
                                   .bytes = call->bytes};
}

static void add_arrival(struct partial *partial, const struct slices *slices,
                        const struct slice *slice, const struct collective_call *call)
{
    const struct timeline_track *track = slices_track(slices, slice);
    int rank = MAX(track->id.rank, 0), member = slice->kind == EVENT_MPI ? rank : track->id.device;

    if (member >= 0 && call->ranks != 1 && !(slice->flags & EVENT_CUT) &&
        partial->arrivals.list.count < ARRIVALS_MAX)
        ARRAY_PUSH(partial->arrivals.list,
                   (struct arrival){{slice->start, slice->end},
                                    *call,
                                    member,
                                    rank,
                                    (int)partial->telemetry->jobs.at[track->file].run,
                                    slice->kind == EVENT_MPI});
}

static struct collective_call read_call(struct partial *partial, const struct slices *slices,
                                        uint32_t arguments)
{
    ARRAY_EXTEND(partial->by_arguments, arguments);
    struct known_call *known = &partial->by_arguments.at[arguments];
    if (!known->is_read)
        *known = (struct known_call){
            true, collective_call_read(arguments_get(&slices->tables->arguments, arguments))};
    return known->call;
}

static bool synchronizes(enum communication operation)
{
    return operation == COMMUNICATION_ALL_REDUCE || operation == COMMUNICATION_ALL_GATHER ||
           operation == COMMUNICATION_REDUCE_SCATTER || operation == COMMUNICATION_ALL_TO_ALL ||
           operation == COMMUNICATION_BARRIER;
}

/* A graph's replay makes no calls. */
static void add_kernel(struct partial *partial, const struct slices *slices,
                       const struct slice *kernel, const struct launch *launch)
{
    struct collective_call call = read_call(partial, slices, kernel->arguments);
    bool is_continued = false;

    if (call.operation == COMMUNICATION_NONE)
        call = read_call(partial, slices, launch->arguments);
    if (call.operation == COMMUNICATION_NONE && kernel->kernel.graph < 0 &&
        strcasestr(slices_name(slices, kernel)->text, "ccl"))
        call = nccl_launches_claim(&partial->launches, launch, &is_continued);
    /* The arguments know better than the name: an all-to-all runs in a SendRecv kernel. */
    if (call.operation == COMMUNICATION_NONE || call.operation == COMMUNICATION_UNKNOWN)
        call.operation = slices_name(slices, kernel)->communication;

    call.bytes = kernel->flags & EVENT_CUT ? 0 : call.bytes;
    struct collective_row row = row_of(&call, kernel->end - kernel->start);
    if (is_continued)
        row.count = row.sized_count = row.bytes = 0;
    add_row(&partial->rows, &row);
    partial->has_kernels = true;
    if (synchronizes(call.operation) && !is_continued)
        add_arrival(partial, slices, kernel, &call);
}

static void add_mpi_call(struct partial *partial, const struct slices *slices,
                         const struct slice *slice)
{
    const struct job *job = &partial->telemetry->jobs.at[slices_track(slices, slice)->file];
    struct collective_call call = collective_call_of(
        slices, slice, job->ranks > 0 ? job->ranks : partial->telemetry->expected_ranks);

    /* Other tools count a collective's bytes in ways of their own. */
    call.bytes = job_is_recording(job) ? call.bytes : 0;
    struct collective_row row = row_of(&call, slice->end - slice->start);
    row.is_mpi = true;
    add_row(&partial->rows, &row);
    if (!(slice->flags & EVENT_SYNCHRONIZES))
        return;
    *map_get_or_add(&partial->mpi_sizes, map_key(call.operation, slice->mpi.communicator)) =
        call.ranks;
    if (call.bytes >= LARGE_TRANSFER)
        add_arrival(partial, slices, slice, &call);
}

static void add_nccl_call(struct partial *partial, const struct slices *slices,
                          const struct slice *slice)
{
    struct collective_call call = collective_call_of(slices, slice, 0);
    struct collective_row row = row_of(&call, -1);

    add_row(&partial->nccl_calls, &row);
    nccl_launches_add_call(&partial->launches, slice, call);
}

static void begin(void *state, const struct pass_context *context)
{
    ((struct partial *)state)->telemetry = &context->result->telemetry;
}

static void take(void *state, const struct slices *slices)
{
    struct partial *partial = state;

    for (size_t i = 0; i < slices->count; i++) {
        const struct slice *slice = &slices->at[i];
        if (slice->kind == EVENT_KERNEL && slices_name(slices, slice)->communicates)
            add_kernel(partial, slices, slice, &slices->relations[i].launch);
        else if (slice->kind == EVENT_MPI && slice->flags & EVENT_COLLECTIVE)
            add_mpi_call(partial, slices, slice);
        else if (slice->kind == EVENT_NCCL && slice->flags)
            add_nccl_call(partial, slices, slice);
        else if (partial->launches.threads.count > 0 && slices_name(slices, slice)->launches)
            nccl_launches_add_launch(&partial->launches, slice);
    }
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct total *total = state;
    const struct partial *partial = unit_state;
    uint64_t key;
    int64_t ranks;

    (void)unit, (void)context, (void)error;
    FOR_EACH(row, partial->rows.list)
        add_row(&total->rows, row);
    for (size_t i = 0; !partial->has_kernels && i < partial->nccl_calls.list.count; i++)
        add_row(&total->rows, &partial->nccl_calls.list.at[i]);
    for (size_t at = 0; map_next(&partial->mpi_sizes, &at, &key, &ranks);)
        *map_get_or_add(&total->mpi_sizes, key) = ranks;
    /* With only some of a GPU's kernels, the rest would be paired wrongly. */
    if (total->arrivals.list.count + partial->arrivals.list.count >= ARRIVALS_MAX)
        return true;
    FOR_EACH(arrival, partial->arrivals.list)
        ARRAY_PUSH(total->arrivals.list, *arrival);
    return true;
}

static struct peer_waits *waits_of(struct collective_rows *out, const struct arrival *arrival)
{
    ARRAY_EXTEND(out->by_device, arrival->member);
    struct peer_waits *waits = &out->by_device.at[arrival->member];

    waits->is_known = true;
    waits->rank = arrival->rank;
    return waits;
}

/* MPI's waits come from the pass over ranks, which has all its calls. */
static void add_paired(void *state, const struct paired_collective *collective)
{
    struct total *total = state;

    transfers_add(&total->transfers, collective);
    for (size_t i = 0; !collective->last->is_mpi && i < collective->count; i++) {
        const struct arrival *arrival = &collective->arrivals[i];
        int64_t wait = arrival_time(arrival) - arrival_time(collective->last);
        add_known_time(
            &get_row(&total->rows, arrival->call.operation, false, arrival->call.ranks)->wait,
            wait);
        add_saturating(&waits_of(total->out, collective->last)->caused_wait, wait);
        struct peer_waits *waits = waits_of(total->out, arrival);
        add_saturating(&waits->wait, wait);
        if (wait > 0)
            ARRAY_PUSH(waits->spans,
                       (struct interval){arrival->span.start, arrival->span.start + wait});
    }
}

static void add_mpi_waits(struct total *total, const struct ranks *ranks)
{
    FOR_EACH(waits, ranks->collective_waits) {
        const int64_t *size =
            map_find(&total->mpi_sizes, map_key(waits->operation, waits->communicator));
        if (size)
            add_known_time(&get_row(&total->rows, waits->operation, true, (int)*size)->wait,
                           waits->time);
    }
}

static int compare_rows(const void *a, const void *b)
{
    const struct collective_row *x = a, *y = b;

    if (x->time != y->time)
        return x->time < y->time ? 1 : -1;
    if (x->operation != y->operation)
        return (int)x->operation - (int)y->operation;
    return x->ranks != y->ranks ? x->ranks - y->ranks : x->is_mpi - y->is_mpi;
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct total *total = state;
    struct collective_rows *out = total->out = &result->collectives;

    (void)context, (void)notes;
    arrivals_pair(&total->arrivals, add_paired, total);
    out->slowest = transfers_find_slowest(&total->transfers);
    add_mpi_waits(total, &result->ranks);
    FOR_EACH(gpu, out->by_device) {
        if (gpu->spans.at)
            qsort(gpu->spans.at, gpu->spans.count, sizeof *gpu->spans.at, interval_compare_starts);
    }
    FOR_EACH(row, total->rows.list) {
        row->wait = MIN(row->wait, row->time);
        row->bus_bytes_per_second =
            row->bytes < INT64_MAX
                ? collective_bus_rate(row, (double)row->bytes, (double)row->sized_time)
                : NAN;
        ARRAY_PUSH(out->rows, *row);
    }
    if (out->rows.at)
        qsort(out->rows.at, out->rows.count, sizeof *out->rows.at, compare_rows);
}

static void free_rows(struct rows *rows)
{
    free(rows->list.at);
    map_free(&rows->places);
}

static void free_partial(void *state)
{
    struct partial *partial = state;

    free_rows(&partial->rows);
    free_rows(&partial->nccl_calls);
    map_free(&partial->mpi_sizes);
    free(partial->arrivals.list.at);
    nccl_launches_free(&partial->launches);
    free(partial->by_arguments.at);
}

static void free_total(void *state)
{
    struct total *total = state;

    free_rows(&total->rows);
    map_free(&total->mpi_sizes);
    free(total->arrivals.list.at);
}

const struct pass collectives_pass = {
    .partial_size = sizeof(struct partial),
    .total_size = sizeof(struct total),
    .begin = begin,
    .take = take,
    .combine = combine,
    .finish = finish,
    .free_partial = free_partial,
    .free_total = free_total,
};
