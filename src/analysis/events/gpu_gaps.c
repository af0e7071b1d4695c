/* The pass that measures the idle gaps between each GPU's operations, and finds what the host was
 * doing in the long ones. The host is the process, and first the thread, that launched the
 * operation that ends the gap. It ends in result->gaps. */
#include "analysis/events/host_spans.h"
#include "analysis/pass.h"

struct gpu_state {
    struct gaps gaps;
    int64_t busy_until;
    bool has_worked;
    int last_file; /* of its last operation */
};

struct partial {
    ARRAY(struct gpu_state) gpus;   /* by their numbers in the timeline */
    ARRAY(struct host_spans) hosts; /* by process */
    ARRAY(int64_t) host_time_by_name;
    struct map files_on_gpus; /* the set of (file, GPU) that has had an operation */
};

static int64_t earliest_idle_since(const struct partial *partial, int64_t now)
{
    FOR_EACH(gpu, partial->gpus)
        now = gpu->has_worked ? MIN(now, gpu->busy_until) : now;
    return now;
}

static void add_host_slice(struct partial *partial, const struct slices *slices,
                           const struct slice *slice)
{
    struct host_spans *spans = &partial->hosts.at[slices_track(slices, slice)->process];
    struct host_span span = {
        slice->start, slice->end,
        slice->role == ROLE_RANGE ? slices_name(slices, slice)->folded : slice->name, slice->track};

    if (slice->flags & EVENT_CLOSES) {
        host_spans_close(spans, span);
        return;
    }
    if (spans->list.count >= spans->prune_at)
        host_spans_prune(spans, earliest_idle_since(partial, slice->start), slice->start);
    ARRAY_PUSH(spans->list, span);
}

/* The time before a file's first operation on a GPU is no gap: it may be another run's file. */
static bool is_first_of_file(struct partial *partial, const struct timeline_track *stream)
{
    struct gpu_state *gpu = &partial->gpus.at[stream->gpu];

    if (gpu->has_worked && gpu->last_file == stream->file)
        return false;
    gpu->has_worked = true;
    gpu->last_file = stream->file;
    return (*map_get_or_add(&partial->files_on_gpus,
                            map_key(stream->file, (int32_t)stream->gpu)))++ == 0;
}

static void add_operation(struct partial *partial, const struct timeline_track *stream,
                          const struct slice *operation, const struct launch *launch)
{
    struct gpu_state *gpu = &partial->gpus.at[stream->gpu];
    struct gaps *gaps = &gpu->gaps;
    struct interval gap = {gpu->busy_until, operation->start};
    int64_t length = gap.end - gap.start;

    gpu->busy_until = MAX(gpu->busy_until, operation->end);
    if (is_first_of_file(partial, stream) || length <= 0)
        return;
    if (length < GAP_LONG) {
        gaps->short_count++;
        gaps->short_time += length;
        return;
    }
    gaps->long_count++;
    gaps->long_time += length;
    if (length > gaps->longest.end - gaps->longest.start)
        gaps->longest = gap;
    host_spans_credit(&partial->hosts.at[stream->process], gap, launch->track,
                      partial->host_time_by_name.at);
}

static void take(void *state, const struct slices *slices)
{
    struct partial *partial = state;
    const struct tracks *tracks = &slices->tables->tracks;

    ARRAY_EXTEND(partial->hosts, tracks->processes.count - 1);
    ARRAY_EXTEND(partial->host_time_by_name, slices->tables->names.list.count - 1);
    if (tracks->gpus.count > 0)
        ARRAY_EXTEND(partial->gpus, tracks->gpus.count - 1);
    for (size_t i = 0; i < slices->count; i++) {
        const struct slice *slice = &slices->at[i];
        if (slice->role == ROLE_RANGE || slice->role == ROLE_CALL)
            add_host_slice(partial, slices, slice);
        else if (slice->role == ROLE_GPU_OPERATION && slices_track(slices, slice)->gpu != NO_GPU)
            add_operation(partial, slices_track(slices, slice), slice,
                          &slices->relations[i].launch);
    }
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct gpu_gaps *total = state;
    const struct partial *partial = unit_state;

    (void)context, (void)error;
    for (size_t gpu = 0; gpu < partial->gpus.count; gpu++) {
        int device = unit->tables->tracks.gpus.at[gpu];
        ARRAY_EXTEND(total->by_device, device);
        total->by_device.at[device] = partial->gpus.at[gpu].gaps;
    }
    for (size_t name = 0; name < partial->host_time_by_name.count; name++) {
        ARRAY_EXTEND(total->host_time_by_name, unit->names[name]);
        add_saturating(&total->host_time_by_name.at[unit->names[name]],
                       partial->host_time_by_name.at[name]);
    }
    return true;
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct gpu_gaps *total = state;

    (void)context, (void)notes;
    result->gaps = *total;
    *total = (struct gpu_gaps){0};
}

static void free_partial(void *state)
{
    struct partial *partial = state;

    FOR_EACH(spans, partial->hosts)
        free(spans->list.at);
    free(partial->hosts.at);
    free(partial->gpus.at);
    free(partial->host_time_by_name.at);
    map_free(&partial->files_on_gpus);
}

static void free_total(void *state)
{
    struct gpu_gaps *total = state;

    free(total->by_device.at);
    free(total->host_time_by_name.at);
}

const struct pass gpu_gaps_pass = {
    sizeof(struct partial),
    sizeof(struct gpu_gaps),
    NULL,
    take,
    combine,
    finish,
    free_partial,
    free_total,
};
