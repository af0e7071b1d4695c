/* The pass that finds when each GPU was busy, and with what kind of work. It ends in
 * result->gpu_times. */
#include <inttypes.h>

#include "analysis/pass.h"

struct gpu_state {
    struct busy busy;
    /* For each kind of work together with the earlier kinds: the time covered, and up to when. */
    int64_t covered[WORK_KINDS], until[WORK_KINDS];
};

struct partial {
    ARRAY(struct gpu_state) gpus; /* by their numbers in the timeline */
    struct map contexts;
    int64_t before_launch;
};

struct total {
    struct gpu_times times;
    int64_t operations;
    int64_t before_launch; /* operations that seem to begin before their launch does */
};

/* Widens the bins until the span fits. */
static void fit_curve(struct busy_curve *curve, int64_t from, int64_t until)
{
    struct busy_curve fitted = {.shift = curve->shift};

    while ((until >> fitted.shift) - (from >> fitted.shift) >= BUSY_BINS)
        fitted.shift++;
    fitted.first = from >> fitted.shift;
    for (int64_t i = 0; i < BUSY_BINS; i++) {
        if (curve->covered[i])
            fitted.covered[((curve->first + i) >> (fitted.shift - curve->shift)) - fitted.first] +=
                curve->covered[i];
    }
    *curve = fitted;
}

static void add_to_curve(struct busy *busy, struct interval work)
{
    struct busy_curve *curve = busy->curve;

    if ((busy->last >> curve->shift) - curve->first >= BUSY_BINS)
        fit_curve(curve, busy->first, busy->last);
    for (int64_t at = work.start, next; at < work.end; at = next) {
        next = MIN(((at >> curve->shift) + 1) << curve->shift, work.end);
        curve->covered[(at >> curve->shift) - curve->first] += next - at;
    }
}

static void add_operation(struct gpu_state *gpu, enum work_kind kind, const struct slice *operation)
{
    struct busy *busy = &gpu->busy;

    if (busy->count++ == 0) {
        busy->curve = memory_new(sizeof *busy->curve);
        busy->first = busy->curve->first = operation->start;
    }
    busy->last = MAX(busy->last, operation->end);
    add_to_curve(busy,
                 (struct interval){MAX(operation->start, gpu->until[WORK_COPY]), operation->end});
    for (int level = (int)kind; level < WORK_KINDS; level++) {
        gpu->covered[level] += MAX(operation->end - MAX(operation->start, gpu->until[level]), 0);
        gpu->until[level] = MAX(gpu->until[level], operation->end);
    }
}

static enum work_kind kind_of(const struct slices *slices, const struct slice *operation)
{
    if (slices_name(slices, operation)->copies)
        return WORK_COPY;
    return slices_name(slices, operation)->communicates ? WORK_COMMUNICATION : WORK_COMPUTE;
}

static void take(void *state, const struct slices *slices)
{
    struct partial *partial = state;

    for (const struct slice *slice = slices->at; slice < slices->at + slices->count; slice++) {
        if (slice->role == ROLE_CONTEXT && slice->context.device >= 0)
            map_get_or_add(&partial->contexts, (uint64_t)slice->context.device);
    }
    FOR_EACH(i, slices->operations) {
        const struct slice *slice = &slices->at[*i];
        uint32_t gpu = slices_track(slices, slice)->gpu;
        if (gpu == NO_GPU)
            continue;
        ARRAY_EXTEND(partial->gpus, gpu);
        add_operation(&partial->gpus.at[gpu], kind_of(slices, slice), slice);
        partial->before_launch += slice->start < slices->relations[*i].launch.start;
    }
}

static struct busy take_busy(struct gpu_state *gpu)
{
    struct busy busy = gpu->busy;

    busy.total = gpu->covered[WORK_KINDS - 1];
    for (int kind = 0; kind < WORK_KINDS; kind++)
        busy.exposed[kind] = gpu->covered[kind] - (kind > 0 ? gpu->covered[kind - 1] : 0);
    gpu->busy.curve = NULL;
    return busy;
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct total *total = state;
    struct partial *partial = unit_state;
    const struct tracks *tracks = &unit->tables->tracks;
    uint64_t device;
    int64_t unused;

    (void)context, (void)error;
    for (size_t gpu = 0; gpu < partial->gpus.count; gpu++) {
        ARRAY_EXTEND(total->times.by_device, tracks->gpus.at[gpu]);
        total->times.by_device.at[tracks->gpus.at[gpu]] = take_busy(&partial->gpus.at[gpu]);
        total->operations += partial->gpus.at[gpu].busy.count;
    }
    FOR_EACH(track, tracks->list) {
        if (track->gpu != NO_GPU)
            map_get_or_add(&total->times.workers, map_key(track->id.pid, track->id.device));
    }
    for (size_t cursor = 0; map_next(&partial->contexts, &cursor, &device, &unused);)
        map_get_or_add(&total->times.contexts, device);
    total->before_launch += partial->before_launch;
    return true;
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct total *total = state;

    (void)context;
    if (total->before_launch * 100 > total->operations)
        sink_note(notes, "before-launch",
                  "%" PRId64 " kernels or copies seem to begin before their launch, so the GPU's "
                  "clock is a little off the host's. Their durations are not affected.",
                  total->before_launch);
    result->gpu_times = total->times;
    total->times = (struct gpu_times){0};
}

static void free_partial(void *state)
{
    struct partial *partial = state;

    FOR_EACH(gpu, partial->gpus)
        free(gpu->busy.curve);
    free(partial->gpus.at);
    map_free(&partial->contexts);
}

static void free_total(void *state)
{
    gpu_times_free(&((struct total *)state)->times);
}

const struct pass gpu_time_pass = {
    .partial_size = sizeof(struct partial),
    .total_size = sizeof(struct total),
    .take = take,
    .takes_outside = true,
    .combine = combine,
    .finish = finish,
    .free_partial = free_partial,
    .free_total = free_total,
};
