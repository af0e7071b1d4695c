#include "analysis/trends/incidents.h"

/* The GPUs of one job come to a halt within a step of each other, and a command ends soon after it
 * frees its memory. */
#define TOGETHER (30 * SECOND)
#define TOGETHER_SHARE 0.03 /* of the stalls' length */

static int64_t slack_of(const struct result *result, int device)
{
    int64_t interval = MAX(result_device(result, device)->interval, 0);
    return MAX(TOGETHER, 3 * MIN(interval, DAY));
}

/* The run that a stall began in, if its command was seen to end; or NULL. */
static const struct run *find_ended_run(const struct result *result, const struct stall *stall)
{
    const struct run *found = NULL;

    FOR_EACH(run, result->telemetry.runs.list)
        found = run->span.start <= stall->lost.when.start ? run : found;
    return found && found->exit_code >= 0 && found->ended < result_selected_until(result) ? found
                                                                                          : NULL;
}

/* Samples alone do not show why a pause ended. Returns false if the command was over before the
 * pause was long. */
static bool end_with_command(const struct result *result, struct stall *stall)
{
    const struct device_result *gpu = result_device(result, stall->device);
    const struct job *file = &result->telemetry.jobs.at[gpu->source];
    const struct run *run = find_ended_run(result, stall);

    /* A rank may go on hanging after another has ended. */
    if (!run || gpu->whole_host || stall->end == STALL_RESUMED ||
        (stall->end == STALL_LASTS && file->exit_code < 0))
        return true;
    bool failed = run->exit_code > 0 && !failure_is_dismissal(file);
    int64_t ended = failed ? run->ended : run->span.end;
    if (stall->end == STALL_LASTS ||
        ended <= stall->lost.when.end + slack_of(result, stall->device))
        stall->end = failed ? STALL_KILLED : STALL_SUCCEEDED;
    return clock_seconds(result->telemetry.runs.command.end - stall->lost.when.start) >=
           SHORTEST_STALL;
}

/* The trace's account has that time already, and says more about it. */
static bool is_within_trace(const struct result *result, const struct stall *stall)
{
    return result_busy(result, stall->device) && result->events.start <= stall->lost.when.start &&
           stall->lost.when.end - slack_of(result, stall->device) <= result->events.end;
}

void incidents_add_gpu(struct incident_finder *finder, const struct device_result *device,
                       const struct periodic_stall *periodic)
{
    const struct result *result = finder->result;
    const struct gpu_trend *gpu = finder->log->devices.at[device->device.id].gpu;
    struct suspects suspects = {0};

    FOR_EACH(earlier, gpu->suspects.list)
        ARRAY_PUSH(suspects.list, *earlier);
    suspects_add(&suspects, &gpu->job, periodic, STALL_LASTS);
    FOR_EACH(suspect, suspects.list) {
        struct stall stall = suspect->stall;
        stall.device = device->device.id;
        stall.held = gpu_trend_size(gpu, stall.held.amount);
        if (stall.lost.when.end < result->telemetry.start || !end_with_command(result, &stall) ||
            (!stall_is_fatal(&stall) && is_within_trace(result, &stall)))
            continue;
        stall.is_certain |= stall_is_fatal(&stall) && suspect->is_certain_if_fatal;
        ARRAY_PUSH(finder->stalls, stall);
    }
    free(suspects.list.at);
}

static int compare_starts(const void *a, const void *b)
{
    const struct stall *x = a, *y = b;
    int starts = clock_compare(&x->lost.when.start, &y->lost.when.start);

    return starts ? starts : x->device - y->device;
}

static int compare_devices(const void *a, const void *b)
{
    const struct stall *x = a, *y = b;
    return x->device != y->device ? x->device - y->device : compare_starts(a, b);
}

static bool is_graver(const struct stall *a, const struct stall *b)
{
    if (a->is_certain != b->is_certain)
        return a->is_certain;
    if (stall_is_fatal(a) != stall_is_fatal(b))
        return stall_is_fatal(a);
    return a->lost.seconds > b->lost.seconds;
}

static int compare_gravest_first(const void *a, const void *b)
{
    const struct incident *x = a, *y = b;

    if (stall_is_fatal(&x->main) != stall_is_fatal(&y->main))
        return stall_is_fatal(&x->main) ? -1 : 1;
    if (x->seconds != y->seconds)
        return x->seconds > y->seconds ? -1 : 1;
    return compare_starts(&x->main, &y->main);
}

/* A rank that died leaves the others waiting for it. */
static void find_who_left(const struct incident_finder *finder, struct incident *incident)
{
    const struct result *result = finder->result;
    int64_t slack = slack_of(result, incident->main.device);
    bool spins = false;

    FOR_EACH(stall, incident->stalls)
        spins |= stall->spins;
    for (size_t i = 0; spins && i < result->telemetry.devices.count; i++) {
        const struct device_result *device = result->telemetry.devices.at[i];
        const struct gpu_trend *gpu = trend_log_gpu(finder->log, device->device.id);
        bool stalled = false;
        if (!device->in_job || !gpu || !gpu->last_work ||
            llabs(gpu->last_work - incident->main.lost.when.start) > slack)
            continue;
        FOR_EACH(suspect, gpu->suspects.list)
            stalled |= llabs(suspect->stall.lost.when.start - gpu->last_work) <= slack;
        if (!stalled)
            ARRAY_PUSH(incident->left, device->device.id);
    }
}

static void note_doubt(const struct incident_finder *finder, const struct stall *stall,
                       struct trends *out)
{
    bool has_memory = !isnan(trend_log_gpu(finder->log, stall->device)->latest.memory);

    if (stall->end != STALL_LASTS)
        return;
    out->may_be_stalling |= has_memory || stall->spins;
    out->end_is_unknown |= !has_memory && !stall->spins;
}

static void add_incident(const struct incident_finder *finder, const struct stall *stalls,
                         size_t count, struct trends *out)
{
    struct incident incident = {.main = stalls[0]};

    for (size_t i = 1; i < count; i++)
        incident.main = is_graver(&stalls[i], &incident.main) ? stalls[i] : incident.main;
    for (size_t i = 0; i < count; i++) {
        if (!stalls[i].is_certain && (!incident.main.is_certain ||
                                      stalls[i].lost.seconds < incident.main.lost.seconds / 2)) {
            note_doubt(finder, &stalls[i], out);
            continue;
        }
        ARRAY_PUSH(incident.stalls, stalls[i]);
        incident.seconds += stalls[i].lost.seconds;
    }
    if (incident.stalls.count == 0)
        return;
    qsort(incident.stalls.at, incident.stalls.count, sizeof *incident.stalls.at, compare_devices);
    ARRAY_PUSH(out->incidents, incident);
}

/* A stray reading may put off the start of a long stall. */
static bool began_together(const struct result *result, const struct stall *earlier,
                           const struct stall *later)
{
    int64_t lead = later->lost.when.start - earlier->lost.when.start;

    return lead <= slack_of(result, later->device) ||
           clock_seconds(lead) <= TOGETHER_SHARE * fmin(earlier->lost.seconds, later->lost.seconds);
}

void incidents_finish(struct incident_finder *finder, struct trends *out)
{
    const struct stall *stalls = finder->stalls.at;
    size_t count = finder->stalls.count;

    if (count == 0)
        return;
    qsort(finder->stalls.at, count, sizeof *stalls, compare_starts);
    for (size_t from = 0, to = 1; from < count; from = to++) {
        const struct stall *longest = &stalls[from];
        for (; to < count && began_together(finder->result, longest, &stalls[to]); to++)
            longest = stalls[to].lost.seconds > longest->lost.seconds ? &stalls[to] : longest;
        add_incident(finder, stalls + from, to - from, out);
    }
    free(finder->stalls.at);
    if (out->incidents.count > 0)
        qsort(out->incidents.at, out->incidents.count, sizeof *out->incidents.at,
              compare_gravest_first);
    for (size_t i = 0; i < MIN(out->incidents.count, INCIDENTS_DESCRIBED); i++)
        find_who_left(finder, &out->incidents.at[i]);
}
