/* The pass that adds up the GPU work of each operator and each of its shapes, with their FLOPs. It
 * ends in result->operators. */
#include <string.h>

#include "analysis/operators/flops.h"
#include "analysis/pass.h"
#include "analysis/stats/sums.h"
#include "base/text.h"

enum {
    /* Past this many, in a unit or in the job, a new shape counts only towards its operator. */
    SHAPES_MAX = 1 << 17,
    /* Far more calls than begin while one call's kernels are still to run. */
    RECENT_CALLS = 1 << 14,
    NO_KERNEL = -1,
};

/* The calls of one operator that had the same arguments, on one GPU. */
struct variant {
    uint32_t name, arguments, gpu;
    int64_t time, operations, calls;
    int64_t kernel_calls[PRECISIONS]; /* those that ran a kernel, by what its name says */
};

struct recent_call {
    uint32_t number;
    uint32_t variant;
    int precision; /* under which it is counted, or NO_KERNEL */
};

struct partial {
    ARRAY(struct variant) variants; /* in the order of their first work */
    struct map by_key;              /* their indices, plus one */
    struct recent_call *recent;     /* by the low bits of their numbers */
};

struct total {
    struct operators operators; /* its list is by name, until finish() */
    ARRAY(bool) is_operator;    /* by name */
    struct map shapes;          /* by name, dims and type: an index in that operator's, plus one */
};

static uint32_t find_variant(struct partial *partial, uint32_t name, uint32_t arguments,
                             uint32_t gpu)
{
    uint64_t key = map_mix(map_mix(0, (uint64_t)name << 32 | arguments), gpu);
    const int64_t *known = map_find(&partial->by_key, key);

    if (known)
        return (uint32_t)*known - 1;
    if (partial->variants.count >= SHAPES_MAX) {
        arguments = 0;
        key = map_mix(map_mix(0, (uint64_t)name << 32), gpu);
    }
    int64_t *index = map_get_or_add(&partial->by_key, key);
    if (!*index) {
        ARRAY_PUSH(partial->variants, (struct variant){name, arguments, .gpu = gpu});
        *index = (int64_t)partial->variants.count;
    }
    return (uint32_t)*index - 1;
}

/* A call's FLOPs count from its first kernel on. Its precision is the narrowest that any of its
 * kernels states. */
static void count_call(struct partial *partial, uint32_t index, uint32_t number,
                       const struct event_name *operation)
{
    if (!partial->recent)
        partial->recent = memory_new(RECENT_CALLS * sizeof *partial->recent);
    struct recent_call *call = &partial->recent[number % RECENT_CALLS];

    if (call->number != number) {
        *call = (struct recent_call){number, index, NO_KERNEL};
        partial->variants.at[index].calls++;
    }
    struct variant *variant = &partial->variants.at[call->variant];
    if (operation->table != EVENT_KERNEL || operation->kernel.precision <= call->precision)
        return;
    if (call->precision != NO_KERNEL)
        variant->kernel_calls[call->precision]--;
    call->precision = operation->kernel.precision;
    variant->kernel_calls[call->precision]++;
}

static void take(void *state, const struct slices *slices)
{
    struct partial *partial = state;

    FOR_EACH(i, slices->operations) {
        const struct launch *launch = &slices->relations[*i].launch;
        const struct slice *slice = &slices->at[*i];
        if (launch->operator_name == NO_NAME)
            continue;
        uint32_t index = find_variant(partial, launch->operator_name, launch->arguments,
                                      slices_track(slices, slice)->gpu);
        add_saturating(&partial->variants.at[index].time, slice->end - slice->start);
        partial->variants.at[index].operations++;
        count_call(partial, index, launch->operator_call, slices_name(slices, slice));
    }
}

/* 0 if unknown. Only its kernel's name tells whether a float was multiplied as TF32. */
static double find_peak(const struct card *card, enum precision of_inputs, enum precision of_kernel)
{
    if (of_inputs != PRECISION_FP32 && of_inputs != PRECISION_UNKNOWN)
        return card->peaks[of_inputs];
    if (of_inputs == PRECISION_FP32 && of_kernel == PRECISION_UNKNOWN && card->compute_major < 8)
        return card->peaks[PRECISION_FP32];
    return card->peaks[of_kernel];
}

static struct operator_work measure(const struct variant *variant, const struct formula *formula,
                                    const struct inputs *inputs, const struct card *card)
{
    struct operator_work work = {variant->time, variant->operations, .calls = variant->calls};
    double flops_per_call = formula ? flops_count(formula, inputs) : 0, time_at_peak = 0;
    bool has_peaks = true;

    for (enum precision precision = 0; precision < PRECISIONS; precision++) {
        double flops = flops_per_call * (double)variant->kernel_calls[precision];
        if (flops == 0)
            continue;
        double peak = find_peak(card, flops_precision(formula, inputs), precision);
        work.flops += flops;
        work.bytes += flops_count_bytes(formula, inputs) * (double)variant->kernel_calls[precision];
        has_peaks &= peak > 0;
        time_at_peak += peak > 0 ? flops / peak * SECOND : 0;
    }
    work.flops_time = work.flops > 0 ? work.time : 0;
    work.rated_time = has_peaks ? work.flops_time : 0;
    work.time_at_peak = has_peaks ? time_at_peak : 0;
    return work;
}

static const char *keep_text(struct names *texts, const char *text)
{
    uint32_t number = names_add(texts, text);
    return texts->list.at[number];
}

static void add_shape(struct total *total, uint32_t name, const struct shape_text *text,
                      const struct operator_work *work)
{
    struct operator_result *owner = &total->operators.list.at[name];
    struct names *texts = &total->operators.texts;
    uint64_t key = map_mix(text_hash(text_hash(0, text->dims), text->type), name);

    if (total->shapes.count >= SHAPES_MAX && !map_find(&total->shapes, key))
        return;
    int64_t *index = map_get_or_add(&total->shapes, key);
    if (!*index) {
        ARRAY_PUSH(owner->shapes, (struct operator_shape){keep_text(texts, text->dims),
                                                          keep_text(texts, text->type),
                                                          {0}});
        *index = (int64_t)owner->shapes.count;
    }
    operator_work_add(&owner->shapes.at[*index - 1].work, work);
}

static void add_variant(struct total *total, const struct variant *variant,
                        const struct unit_view *unit, const struct result *result)
{
    const struct timeline_tables *tables = unit->tables;
    const struct formula *formula = flops_find_formula(tables->names.list.at[variant->name].text);
    struct card card =
        result_card(result, variant->gpu == NO_GPU ? -1 : tables->tracks.gpus.at[variant->gpu]);
    uint32_t name = unit->names[variant->name];
    struct inputs inputs;

    inputs_read(arguments_get(&tables->arguments, variant->arguments), &inputs);
    struct operator_work work = measure(variant, formula, &inputs, &card);
    struct shape_text text = inputs_describe(&inputs, flops_typed_input(formula));
    ARRAY_EXTEND(total->operators.list, name);
    operator_work_add(&total->operators.list.at[name].work, &work);
    if (*text.dims)
        add_shape(total, name, &text, &work);
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct total *total = state;
    const struct partial *partial = unit_state;
    const struct event_names *names = &unit->tables->names;

    (void)error;
    for (size_t i = 0; i < names->list.count; i++) {
        if (!names->list.at[i].is_operator || names->list.at[i].table == EVENT_RANGE)
            continue;
        ARRAY_EXTEND(total->is_operator, unit->names[i]);
        total->is_operator.at[unit->names[i]] = true;
    }
    FOR_EACH(variant, partial->variants)
        add_variant(total, variant, unit, context->result);
    return true;
}

static int compare_shapes(const void *a, const void *b)
{
    const struct operator_shape *x = a, *y = b;
    int dims = strcmp(x->dims, y->dims);

    if (x->work.time != y->work.time)
        return x->work.time < y->work.time ? 1 : -1;
    return dims ? dims : strcmp(x->type, y->type);
}

static int compare_operators(const void *a, const void *b)
{
    const struct operator_result *x = a, *y = b;
    int names = strcmp(x->row->name, y->row->name);

    if (x->work.time != y->work.time)
        return x->work.time < y->work.time ? 1 : -1;
    if (x->row->time.total != y->row->time.total)
        return x->row->time.total < y->row->time.total ? 1 : -1;
    return names ? names : (x->row > y->row) - (x->row < y->row);
}

static void list_operator(struct operators *out, const struct stats_row *row,
                          struct operator_result *found)
{
    found->row = row;
    if (found->shapes.count > 0)
        qsort(found->shapes.at, found->shapes.count, sizeof *found->shapes.at, compare_shapes);
    found->shapes.count = MIN(found->shapes.count, OPERATOR_SHAPES_MAX);
    add_saturating(&out->host_time, row->time.total);
    add_saturating(&out->gpu_time, found->work.time);
    ARRAY_PUSH(out->list, *found);
    *found = (struct operator_result){0};
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct total *total = state;
    struct operators *out = &result->operators;

    (void)context, (void)notes;
    for (size_t name = 0; name < MIN(total->is_operator.count, result->events.by_name.count);
         name++) {
        const struct stats_row *row = &result->events.by_name.at[name];
        if (!total->is_operator.at[name] || !row->name)
            continue;
        ARRAY_EXTEND(total->operators.list, name);
        list_operator(out, row, &total->operators.list.at[name]);
    }
    if (out->list.count > 0)
        qsort(out->list.at, out->list.count, sizeof *out->list.at, compare_operators);
    out->texts = total->operators.texts;
    total->operators.texts = (struct names){0};
}

static void free_partial(void *state)
{
    struct partial *partial = state;

    free(partial->variants.at);
    map_free(&partial->by_key);
    free(partial->recent);
}

static void free_total(void *state)
{
    struct total *total = state;

    operators_free(&total->operators);
    free(total->is_operator.at);
    map_free(&total->shapes);
}

const struct pass operators_pass = {
    .partial_size = sizeof(struct partial),
    .total_size = sizeof(struct total),
    .take = take,
    .combine = combine,
    .finish = finish,
    .free_partial = free_partial,
    .free_total = free_total,
};
