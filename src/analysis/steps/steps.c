/* The pass that finds a job's steps, from annotations or else from its kernels. One process's steps
 * stand for the job's: those of the unit that has most. It ends in result->steps. */
#include <string.h>

#include "analysis/pass.h"
#include "analysis/steps/detection.h"
#include "analysis/steps/kernel_log.h"
#include "analysis/steps/start_up.h"
#include "base/symbol.h"
#include "base/text.h"

#define ANY_PROCESS UINT32_MAX
#define OTHER_PHASE_SHARE 0.25 /* of the kernels */

enum {
    RANGE_KINDS = ACTIVITY_STEP - ACTIVITY_PROFILER_STEP + 1,
    CLIENTS_MAX = 64,
    DETECTIONS_MAX = 4, /* units that are searched for a marker, since ranks are alike */
};

/* One process's ranges of one kind. */
struct annotation {
    struct step_spans spans;
    uint32_t process;
    uint32_t name; /* of the first */
};

struct client {
    uint32_t process, gpu;
    struct kernel_log kernels;
};

struct partial {
    const struct pass_context *context;
    struct interval trace;
    bool has_slices;
    int64_t last_launch;
    bool is_paused;
    struct time_log resumptions; /* the first launch after each pause in tracing */
    struct start_up start_up;
    ARRAY(struct annotation) annotations; /* RANGE_KINDS for each process */
    ARRAY(uint8_t) is_chosen;             /* by name: 0 if unknown, or 1 plus whether it is */
    ARRAY(struct client) clients;
    ARRAY(size_t) clients_by_stream; /* an index plus one */
};

/* From worst to best. */
enum step_evidence { NO_EVIDENCE, ONE_ANNOTATION, MARKER_KERNEL, ANNOTATIONS };

struct total {
    enum step_evidence evidence;
    struct step_spans spans;
    struct step_origin origin;
    struct step_setting setting;
    int64_t first_end; /* of the unit with kernels that ends first, or 0 */
    int64_t slow_launch;
    int detections;
};

static void begin(void *state, const struct pass_context *context)
{
    struct partial *partial = state;

    partial->context = context;
    partial->resumptions.spool = context->scratch;
}

/* Whether a range has the name that --step gives, with or without a number after it. */
static bool is_chosen(struct partial *partial, const struct slices *slices, uint32_t name)
{
    ARRAY_EXTEND(partial->is_chosen, name);
    if (!partial->is_chosen.at[name]) {
        const char *text = slices->tables->names.list.at[name].text;
        const char *rest = text_after(text, partial->context->steps->range);
        bool chosen = rest && (!rest[strspn(rest, STEP_NUMBER_CHARACTERS)] ||
                               rest == text + symbol_folded_length(text));
        partial->is_chosen.at[name] = 1 + chosen;
    }
    return partial->is_chosen.at[name] - 1;
}

static void add_range(struct partial *partial, const struct slices *slices,
                      const struct slice *range)
{
    enum activity activity = slices_name(slices, range)->activity;

    if (partial->context->steps->range)
        activity = is_chosen(partial, slices, range->name) ? ACTIVITY_STEP : ACTIVITY_UNKNOWN;
    if (!activity_is_step(activity) || range->flags & (EVENT_OPENS | EVENT_UNFINISHED) ||
        slice_is_clipped(range))
        return;
    size_t at = slices_track(slices, range)->process * RANGE_KINDS + ACTIVITY_STEP - activity;
    ARRAY_EXTEND(partial->annotations, at);
    struct annotation *annotation = &partial->annotations.at[at];
    annotation->name = annotation->spans.count ? annotation->name : range->name;
    annotation->process = slices_track(slices, range)->process;
    annotation->spans.log.spool = partial->context->scratch;
    step_spans_add(&annotation->spans, (struct interval){range->start, range->end});
}

static size_t find_client(struct partial *partial, const struct timeline_track *stream)
{
    FOR_EACH(client, partial->clients) {
        if (client->process == stream->process && client->gpu == stream->gpu)
            return (size_t)(client - partial->clients.at);
    }
    if (partial->clients.count == CLIENTS_MAX)
        return CLIENTS_MAX;
    struct time_log empty = {.spool = partial->context->scratch};
    ARRAY_PUSH(partial->clients, (struct client){stream->process, stream->gpu, {0, empty, empty}});
    return partial->clients.count - 1;
}

static void add_kernel(struct partial *partial, const struct slices *slices, size_t index)
{
    const struct slice *kernel = &slices->at[index];

    ARRAY_EXTEND(partial->clients_by_stream, kernel->track);
    size_t *count = &partial->clients_by_stream.at[kernel->track];
    *count = *count ? *count : find_client(partial, slices_track(slices, kernel)) + 1;
    if (*count <= CLIENTS_MAX)
        kernel_log_add(&partial->clients.at[*count - 1].kernels, kernel,
                       &slices->relations[index].launch);
}

static void add_call(struct partial *partial, const struct event_name *name,
                     const struct slice *call)
{
    partial->is_paused |= name->activity == ACTIVITY_PROFILER_START;
    if (!name->launches)
        return;
    if (partial->is_paused)
        time_log_add(&partial->resumptions, call->start, 0);
    partial->is_paused = false;
    partial->last_launch = call->start;
}

static void take(void *state, const struct slices *slices)
{
    struct partial *partial = state;
    int64_t until = result_selected_until(partial->context->result);

    for (size_t i = 0; i < slices->count; i++) {
        const struct slice *slice = &slices->at[i];
        if (!partial->has_slices && slice_is_clipped(slice))
            continue;
        partial->trace.start = partial->has_slices ? partial->trace.start : slice->start;
        partial->has_slices = true;
        partial->trace.end = MAX(partial->trace.end, slice_reach(slice, until));
        start_up_add(&partial->start_up, slices, i, partial->trace.start);
        if (slice->role == ROLE_RANGE || slice->role == ROLE_OPERATOR)
            add_range(partial, slices, slice);
        else if (slice->kind == EVENT_KERNEL)
            add_kernel(partial, slices, i);
        else if (slice->role == ROLE_CALL)
            add_call(partial, slices_name(slices, slice), slice);
        partial->is_paused |= slice->kind == EVENT_PAUSE;
    }
}

static enum step_evidence weigh(const struct annotation *annotation,
                                const struct step_options *options)
{
    int64_t whole = annotation->spans.count - step_spans_end_in_stub(&annotation->spans);

    return whole >= (options->range ? 1 : 2) ? ANNOTATIONS
           : annotation->spans.count > 1     ? ONE_ANNOTATION
                                             : NO_EVIDENCE;
}

/* Of several kinds, the one that covers most time encloses the others. Of several processes, the
 * one whose steps begin first is taken. */
static struct annotation *best_annotation(struct partial *partial)
{
    const struct step_options *options = partial->context->steps;
    struct annotation *best = NULL;

    FOR_EACH(each, partial->annotations) {
        each->spans.last_launch = partial->last_launch;
        enum step_evidence own = weigh(each, options),
                           other = best ? weigh(best, options) : NO_EVIDENCE;
        if (own > other || (best && own == other &&
                            (each->spans.time != best->spans.time
                                 ? each->spans.time > best->spans.time
                                 : each->spans.first.start < best->spans.first.start)))
            best = each;
    }
    return best;
}

/* Of one process, or with ANY_PROCESS of all. NULL if there are no kernels. */
static const struct kernel_log *most_kernels(const struct partial *partial, uint32_t process)
{
    const struct kernel_log *most = NULL;

    FOR_EACH(client, partial->clients) {
        if ((process == ANY_PROCESS || client->process == process) &&
            (!most || client->kernels.count > most->count))
            most = &client->kernels;
    }
    return most;
}

/* Takes over the spans and the origin. */
static void adopt(struct total *total, const struct partial *partial, enum step_evidence evidence,
                  struct step_spans *spans, struct step_origin origin)
{
    const struct kernel_log *kernels = most_kernels(partial, ANY_PROCESS);
    double lead = (double)(spans->first.start - partial->trace.start);

    time_log_free(&total->spans.log);
    free(total->origin.marker);
    total->evidence = evidence;
    total->spans = *spans;
    total->spans.log = time_log_move(&spans->log);
    total->origin = origin;
    total->setting.has_other_phase =
        kernels && (origin.is_projected || lead > 2 * (double)spans->time / (double)spans->count) &&
        kernel_log_share_before(kernels, spans->first.start) > OTHER_PHASE_SHARE;
}

/* "step 12" gives "step". */
static char *name_without_number(const char *name)
{
    size_t length = symbol_folded_length(name);

    while (length > 1 && strchr(STEP_NUMBER_CHARACTERS, name[length - 1]))
        length--;
    return memory_checked(strndup(name, length));
}

static void take_annotations(struct total *total, struct partial *partial,
                             const struct event_names *names)
{
    struct annotation *best = best_annotation(partial);
    enum step_evidence evidence = best ? weigh(best, partial->context->steps) : NO_EVIDENCE;

    if (!best || evidence < total->evidence ||
        (evidence == total->evidence && best->spans.count <= total->spans.count))
        return;
    const struct kernel_log *kernels = most_kernels(partial, best->process);
    struct step_origin origin = {STEPS_ANNOTATED,
                                 name_without_number(names->list.at[best->name].text),
                                 kernels && kernel_log_project(kernels, &best->spans)};
    adopt(total, partial, evidence, &best->spans, origin);
}

static void detect(struct total *total, const struct partial *partial,
                   const struct event_names *names)
{
    const struct kernel_log *kernels = most_kernels(partial, ANY_PROCESS);

    if (!kernels || total->evidence >= MARKER_KERNEL || total->detections++ >= DETECTIONS_MAX)
        return;
    uint32_t marker = detection_find_marker(&kernels->starts, names);
    if (marker == NO_NAME)
        return;
    struct step_spans spans = kernel_log_split(kernels, marker, &partial->resumptions);
    if (spans.count == 0)
        return;
    char *name = memory_checked(strdup(names->list.at[marker].text));
    adopt(total, partial, MARKER_KERNEL, &spans, (struct step_origin){STEPS_DETECTED, name, false});
}

static void add_trace(struct total *total, const struct partial *partial)
{
    struct step_setting *setting = &total->setting;
    bool is_first = setting->trace.end == 0;

    /* A later run's start-up does not make all that came before it start-up. */
    if (is_first || partial->trace.start < (total->first_end ? total->first_end : TIME_MAX))
        setting->start_up_end = MAX(setting->start_up_end, partial->start_up.end);
    total->slow_launch = MAX(total->slow_launch, partial->start_up.slow_launch);
    if (partial->clients.count > 0)
        total->first_end = MIN(total->first_end ? total->first_end : TIME_MAX, partial->trace.end);
    setting->trace.start =
        is_first ? partial->trace.start : MIN(setting->trace.start, partial->trace.start);
    setting->trace.end = MAX(setting->trace.end, partial->trace.end);
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct total *total = state;
    struct partial *partial = unit_state;
    const struct event_names *names = &unit->tables->names;

    (void)error;
    if (!partial->has_slices)
        return true;
    add_trace(total, partial);
    if (!context->steps->given)
        take_annotations(total, partial, names);
    if (!context->steps->given && !context->steps->range)
        detect(total, partial, names);
    return true;
}

static struct step_origin copy_origin(struct step_origin origin)
{
    origin.marker = origin.marker ? symbol_readable(origin.marker) : NULL;
    return origin;
}

static void take_given(struct total *total, const struct pass_context *context)
{
    const struct step_selection *given = context->steps->given;

    total->origin = copy_origin(given->origin);
    total->spans = (struct step_spans){.log.spool = context->scratch, .last_launch = TIME_MAX};
    FOR_EACH(span, given->spans)
        step_spans_add(&total->spans, *span);
    total->setting.lacks_start = true;
    total->setting.number_offset = given->first - 1;
}

static struct step_selection select_steps(const struct total *total, int64_t first, int64_t last)
{
    struct step_selection selection = {copy_origin(total->origin), .first = first};
    struct time_log_reader reader = {.log = &total->spans.log};
    struct interval span;

    for (int64_t number = 1; number <= last && step_spans_next(&reader, &span); number++) {
        if (number >= first)
            ARRAY_PUSH(selection.spans, span);
    }
    return selection;
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct total *total = state;
    const struct step_options *options = context->steps;
    struct steps *steps = &result->steps;

    (void)notes;
    total->setting.has_other_phase |=
        total->first_end && total->first_end < total->spans.first.start;
    total->setting.lacks_start = result->is_snapshot && !options->has_warm_up;
    if (options->given)
        take_given(total, context);
    steps->origin = copy_origin(total->origin);
    steps->slow_launch = total->slow_launch;
    step_list_make(steps, &total->spans, &total->setting);
    if (options->select_first)
        steps->selection = select_steps(total, options->select_first, options->select_last);
}

static void free_partial(void *state)
{
    struct partial *partial = state;

    FOR_EACH(annotation, partial->annotations)
        time_log_free(&annotation->spans.log);
    FOR_EACH(client, partial->clients)
        kernel_log_free(&client->kernels);
    free(partial->annotations.at);
    free(partial->is_chosen.at);
    free(partial->clients.at);
    free(partial->clients_by_stream.at);
    time_log_free(&partial->resumptions);
    start_up_free(&partial->start_up);
}

static void free_total(void *state)
{
    struct total *total = state;

    time_log_free(&total->spans.log);
    free(total->origin.marker);
}

const struct pass steps_pass = {
    .partial_size = sizeof(struct partial),
    .total_size = sizeof(struct total),
    .begin = begin,
    .take = take,
    .combine = combine,
    .finish = finish,
    .free_partial = free_partial,
    .free_total = free_total,
};
