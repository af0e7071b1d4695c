/* The pass that gives every moment of each traced GPU its cause, and replays the job to see what
 * each remedy would save. A unit logs its segments and its replays' leads. They are added up at
 * the end, when the steps and the power are known. It also adds up the stack samples, since
 * lines have both kinds of time. It ends in result->accounts, and in the accounts of result->steps.
 */
#include <inttypes.h>

#include "analysis/account/places.h"
#include "analysis/account/rank_work.h"
#include "analysis/account/savings.h"
#include "analysis/account/serving.h"
#include "analysis/account/sweep.h"
#include "analysis/account/unit_account.h"
#include "analysis/overlap.h"
#include "base/units.h"

enum { STRAY_RATIO = 100 }; /* of the busiest GPU's operations and time to a stray one's */
enum { CAUSE_LOGS_IN_MEMORY = 16 << 20 };

/* Of the judged time: from the first, missing work gets a note, and from the second it makes the
 * trace partial. */
#define MISSING_WORTH_TELLING 0.01
#define MISSING_MUCH 0.25

struct traced_gpu {
    struct time_log segments;
    const uint32_t *sites;          /* by context; NULL for a device that was not traced */
    const uint32_t *paths;          /* by context; NULL unless call paths are kept */
    ARRAY(struct interval) missing; /* see struct sweep_input */
};

struct total {
    struct site_tallies tallies;
    struct sampled_host sampled;
    struct rank_work rank_work;
    struct stack_profile profile;
    struct call_paths paths;
    ARRAY(uint32_t *) by_context;  /* each unit's sites and paths, to be freed */
    ARRAY(struct traced_gpu) gpus; /* by device */
    ARRAY(struct replayed_process) processes;
    int64_t launches, launches_without_work;
    int64_t last_start, first_end; /* of the units' traces */
};

static bool is_wanted(const struct pass_context *context)
{
    FOR_EACH(job, context->result->telemetry.jobs) {
        if (job->stacks)
            return true;
    }
    FOR_EACH(device, context->result->telemetry.by_id) {
        if (*device &&
            ((*device)->device.kind == DEVICE_GPU || (*device)->device.kind == DEVICE_MIG))
            return true;
    }
    return false;
}

static void begin(void *state, const struct pass_context *context)
{
    unit_account_begin(state, context);
}

static void take(void *state, const struct slices *slices)
{
    unit_account_add(state, slices);
}

static void take_stack_samples(void *state, const struct slices *samples)
{
    unit_account_add_samples(state, samples);
}

static void keep_stacks(struct stack_profile *profile, const struct unit_account *partial,
                        const struct stack_table *stacks)
{
    for (uint32_t stack = 1; stack < partial->gpu_time.count; stack++)
        stack_profile_add(
            profile, stacks,
            (struct stack_time){stack, THREAD_UNSAMPLED, partial->gpu_time.at[stack]});
    FOR_EACH(samples, partial->samples.totals)
        stack_profile_add(profile, stacks,
                          (struct stack_time){samples->stack, samples->state, samples->time});
}

/* A launch does not say which GPU it is for, so it counts against all of its process's. */
static void add_missing_work(struct total *total, const struct unit_account *partial,
                             const struct tracks *tracks)
{
    struct map added = {0}; /* by process and GPU */

    FOR_EACH(track, tracks->list) {
        if (track->gpu >= partial->gpus.count ||
            (*map_get_or_add(&added, map_key((int32_t)track->process, track->id.device)))++)
            continue;
        FOR_EACH(span, partial->processes.at[track->process].missing.spans)
            ARRAY_PUSH(total->gpus.at[track->id.device].missing, *span);
    }
    map_free(&added);
    FOR_EACH(process, partial->processes) {
        total->launches += process->missing.launch_count;
        total->launches_without_work += process->missing.missing_count;
    }
}

static void add_gpus(struct total *total, struct unit_account *partial,
                     const struct unit_view *unit, const uint32_t *sites)
{
    uint32_t *paths = NULL;

    if (partial->context->keeps_evidence) {
        unit_paths_add_launches(&total->paths, &partial->launches, unit->tables);
        paths = unit_paths_of_contexts(&total->paths, &partial->hosts, unit->tables);
        ARRAY_PUSH(total->by_context, paths);
    }
    total->first_end = total->gpus.count ? total->first_end : TIME_MAX;
    total->last_start = MAX(total->last_start, partial->span.start);
    total->first_end = MIN(total->first_end, partial->span.end);
    for (size_t gpu = 0; gpu < partial->gpus.count; gpu++) {
        int device = unit->tables->tracks.gpus.at[gpu];
        ARRAY_EXTEND(total->gpus, device);
        time_log_close(&partial->gpus.at[gpu].segments);
        total->gpus.at[device] = (struct traced_gpu){time_log_move(&partial->gpus.at[gpu].segments),
                                                     .sites = sites, .paths = paths};
    }
    add_missing_work(total, partial, &unit->tables->tracks);
    FOR_EACH(process, partial->processes) {
        ARRAY_PUSH(total->processes, (struct replayed_process){process->replay, sites});
        process->replay = (struct replay){0};
    }
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct total *total = state;
    struct unit_account *partial = unit_state;
    const struct tracks *tracks = &unit->tables->tracks;
    bool has_gpus = partial->gpus.count > 0;

    (void)error;
    if (!has_gpus && partial->samples.totals.count == 0 && unit->tables->stacks.frames.count == 0)
        return true;
    if (total->tallies.sites.list.count == 0)
        sites_init(&total->tallies.sites);
    unit_account_end(partial, tracks);
    struct unit_sites sites = sites_add_unit(&total->tallies.sites, &partial->hosts, unit->tables);
    ARRAY_PUSH(total->by_context, sites.of_contexts);
    for (size_t stack = 1; stack < partial->gpu_time.count; stack++)
        add_saturating(&site_tallies_of(&total->tallies, sites.of_stacks[stack])[TALLY_GPU],
                       partial->gpu_time.at[stack]);
    if (partial->samples.totals.count > 0)
        thread_samples_tally(&partial->samples, tracks, sites.of_stacks, !has_gpus, &total->tallies,
                             &total->sampled);
    rank_work_add(&total->rank_work, &partial->hosts, tracks, sites.of_contexts);
    if (context->keeps_stacks)
        keep_stacks(&total->profile, partial, &unit->tables->stacks);
    if (context->keeps_evidence)
        unit_paths_add_samples(&total->paths, &partial->samples, unit->tables);
    if (has_gpus)
        add_gpus(total, partial, unit, sites.of_contexts);
    free(sites.of_stacks);
    return true;
}

static struct spans find_peer_waits(const struct collective_rows *collectives, int device)
{
    if ((size_t)device >= collectives->by_device.count)
        return (struct spans){0};
    const struct peer_waits *waits = &collectives->by_device.at[device];
    return (struct spans){waits->spans.at, waits->spans.count};
}

static struct time_log *add_cause_log(struct cause_logs *logs, int device)
{
    logs->spool = logs->spool ? logs->spool : spool_new(CAUSE_LOGS_IN_MEMORY);
    ARRAY_EXTEND(logs->by_device, device);
    logs->by_device.at[device].spool = logs->spool;
    return &logs->by_device.at[device];
}

static void sweep_gpus(struct total *total, const struct pass_context *context,
                       struct result *result)
{
    struct sweep_input input = {.site_table = &total->tallies.sites,
                                .is_likely_server = serving_is_likely(result),
                                .lacks_work = result_lacks_work(result),
                                .power = context->power};
    struct accounts *accounts = &result->accounts;
    struct busy most = {0};
    int64_t paused_time = TIME_MAX;

    FOR_EACH(busy, result->gpu_times.by_device)
        most = busy->total > most.total ? *busy : most;
    FOR_EACH(gpu, result->telemetry.devices) {
        int id = (*gpu)->traced_id;
        if (id < 0 || (size_t)id >= total->gpus.count || !total->gpus.at[id].sites)
            continue;
        const struct busy *busy = &result->gpu_times.by_device.at[id];
        struct traced_gpu *traced = &total->gpus.at[id];
        if (traced->missing.count > 0)
            qsort(traced->missing.at, traced->missing.count, sizeof(struct interval),
                  interval_compare_starts);
        input.segments = &traced->segments;
        input.sites = traced->sites;
        input.paths = traced->paths;
        input.cause_log = context->keeps_evidence ? add_cause_log(&accounts->cause_logs, id) : NULL;
        input.missing = (struct spans){traced->missing.at, traced->missing.count};
        input.peer_waits = find_peer_waits(&result->collectives, id);
        input.gpu = *gpu;
        input.busy = busy;
        input.is_stray =
            busy->total < most.total / STRAY_RATIO && busy->count <= most.count / STRAY_RATIO + 1;
        struct gpu_account account = sweep_gpu(&input, total->tallies.times.at, result);
        ARRAY_EXTEND(accounts->by_device, id);
        accounts->by_device.at[id] = account;
        add_saturating(&accounts->missing_work, account.gaps.missing_work);
        paused_time = input.is_stray ? paused_time : MIN(paused_time, account.paused_time);
    }
    accounts->paused_time = paused_time == TIME_MAX ? 0 : paused_time;
}

static int busy_percent(uint32_t segment)
{
    enum cause cause = segment_cause(segment);
    return cause == CAUSE_NONE ? -1 : cause_is_work(cause) ? 100 : 0;
}

static void find_overlaps(const struct total *total, struct result *result)
{
    struct overlap_logs logs = {.busy_percent = busy_percent};

    for (size_t id = 0; id < result->accounts.by_device.count; id++) {
        if (account_time(&result->accounts.by_device.at[id].judged) > 0)
            ARRAY_PUSH(logs.gpus, &total->gpus.at[id].segments);
    }
    result->accounts.overlaps =
        (struct overlaps){overlap_find(&logs, (struct interval){0, TIME_MAX}),
                          overlap_find(&logs, result->steps.judged)};
    free((void *)logs.gpus.at);
}

static void note_holes(const struct total *total, const struct result *result, struct sink *notes)
{
    const struct accounts *accounts = &result->accounts;
    double missing =
        (double)accounts->missing_work / fmax((double)account_time(&accounts->judged), 1);

    if (missing >= MISSING_WORTH_TELLING && !result_trace_is_partial(result))
        sink_note(
            notes, missing >= MISSING_MUCH ? NOTE_WORK_MISSING : "launches-without-work",
            "%" PRId64 " of %" PRId64
            " launches have no recorded work, so the GPU only seems idle after them, and that time "
            "is unrecorded. A profiler may run out of buffer, or miss graphs or memsets.",
            total->launches_without_work, total->launches);
    if (total->last_start > total->first_end && result->telemetry.runs.list.count == 0)
        sink_note(notes, "traces-apart",
                  "These traces are not all of the same time. Each GPU is judged over its own, but "
                  "the table of GPUs counts the rest as idle. gpuwhy diff compares two runs.");
    if (accounts->paused_time >= GAP_LONG)
        sink_note(notes, "trace-paused",
                  "For %s, tracing was off or the profiler was doing its own work. That time is no "
                  "part of the trace.",
                  units_duration(accounts->paused_time).text);
}

/* The other steps are the rest of the judged span. */
static void explain_slow_step(struct steps *steps, const struct account *judged,
                              const struct place_finder *finder)
{
    struct slow_step *slow = &steps->slowest;
    const struct account *own = &slow->step.account;
    double time = (double)account_time(own),
           duration = (double)(slow->step.span.end - slow->step.span.start);
    double others = fmax((double)account_time(judged) - time, 1), most = 0;

    for (enum cause cause = CAUSE_FIRST; time > 0 && cause < CAUSES; cause++) {
        double usual = (double)(judged->time[cause] - own->time[cause]) / others;
        double excess =
            account_share(own, cause) * duration - fmax(usual, 0) * (double)steps->median;
        slow->cause = excess > most ? cause : slow->cause;
        most = fmax(most, excess);
    }
    slow->excess = (int64_t)most;
    if (slow->cause != CAUSE_NONE && !cause_is_work(slow->cause))
        slow->places = places_find(finder, TALLY_SLOW_STEP);
}

static void find_sampled_places(struct sampled_host *host, const struct place_finder *finder)
{
    host->idle = places_find(finder, TALLY_SAMPLED_IDLE);
    host->before_work = places_find(finder, TALLY_BEFORE_WORK);
    host->loader_workers = places_find(finder, TALLY_LOADER_WORKERS);
    host->core_waits = places_find(finder, TALLY_CORE_WAIT);
    host->driver = places_find(finder, TALLY_DRIVER);
    host->rank_excess = places_find(finder, TALLY_RANK_EXCESS);
}

static uint64_t known_tallies(const struct total *total, const struct sampled_host *host)
{
    bool is_traced = total->gpus.count > 0, is_sampled = host->duration > 0;
    bool knows_idleness = is_traced || host->fed_time > 0 || host->time_before_work > 0;

    return (uint64_t)is_traced << TALLY_GPU | (uint64_t)is_traced << TALLY_SYNC |
           (uint64_t)knows_idleness << TALLY_IDLE | (uint64_t)is_sampled << TALLY_CPU |
           (uint64_t)is_sampled << TALLY_WAIT;
}

static void find_places(const struct total *total, struct result *result)
{
    struct accounts *accounts = &result->accounts;
    struct place_finder finder = {
        {&total->tallies.sites, total->tallies.times.at, .texts = &accounts->texts},
        .step_name =
            result->steps.origin.source == STEPS_ANNOTATED ? result->steps.origin.marker : NULL};

    places_prepare(&finder);
    for (enum cause cause = CAUSE_FIRST; cause < CAUSES; cause++)
        accounts->places[cause] = places_find(&finder, (enum tally)cause);
    accounts->warm_up_places = places_find(&finder, TALLY_WARM_UP);
    accounts->blocking.places = places_find(&finder, TALLY_BLOCKED);
    explain_slow_step(&result->steps, &accounts->judged, &finder);
    find_sampled_places(&accounts->sampled, &finder);
    lines_list(&finder.lines, known_tallies(total, &accounts->sampled), accounts);
    places_free(&finder);
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct total *total = state;
    struct accounts *accounts = &result->accounts;

    if (total->tallies.sites.list.count == 0)
        return;
    ARRAY_EXTEND(total->tallies.times, total->tallies.sites.list.count - 1);
    accounts->paths = total->paths;
    total->paths = (struct call_paths){0};
    if (total->gpus.count > 0) {
        sweep_gpus(total, context, result);
        note_holes(total, result, notes);
    }
    if (total->gpus.count > 0 && !result_lacks_work(result))
        savings_add_up(total->processes.at, total->processes.count, result->steps.judged,
                       total->tallies.times.at, accounts);
    if (context->finds_overlaps && !result_lacks_work(result))
        find_overlaps(total, result);
    accounts->sampled = total->sampled;
    accounts->sampled.busiest_rank = rank_work_tally(&total->rank_work, &total->tallies);
    accounts->profile = total->profile;
    total->profile = (struct stack_profile){0};
    find_places(total, result);
}

static void free_partial(void *state)
{
    unit_account_free(state);
}

static void free_total(void *state)
{
    struct total *total = state;

    FOR_EACH(numbers, total->by_context)
        free(*numbers);
    FOR_EACH(gpu, total->gpus) {
        time_log_free(&gpu->segments);
        free(gpu->missing.at);
    }
    FOR_EACH(process, total->processes)
        replay_free(&process->replay);
    sites_free(&total->tallies.sites);
    rank_work_free(&total->rank_work);
    stack_profile_free(&total->profile);
    call_paths_free(&total->paths);
    free(total->tallies.times.at);
    free((void *)total->by_context.at);
    free(total->gpus.at);
    free(total->processes.at);
}

const struct pass account_pass = {
    .partial_size = sizeof(struct unit_account),
    .total_size = sizeof(struct total),
    .is_wanted = is_wanted,
    .begin = begin,
    .take = take,
    .takes_outside = true,
    .take_stack_samples = take_stack_samples,
    .combine = combine,
    .finish = finish,
    .free_partial = free_partial,
    .free_total = free_total,
};
