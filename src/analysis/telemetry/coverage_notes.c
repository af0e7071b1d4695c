#include "analysis/telemetry/coverage_notes.h"

#include <string.h>

#include "base/text.h"
#include "model/job.h"

void coverage_note_events(const struct result *result, struct sink *notes)
{
    const struct job *job = &result->telemetry.jobs.at[0];
    const struct event_stats *events = &result->events;
    bool used_gpu = false, explained = false;

    FOR_EACH(slot, result->telemetry.by_id)
        used_gpu |= *slot && (*slot)->used;
    FOR_EACH(note, result->notes)
        explained |= text_after(note->code, "cupti-") || text_after(note->code, "probe-");
    if (result_trace_is_partial(result) && events->tables[EVENT_KERNEL].count)
        sink_note(notes, "trace-partial",
                  "Some GPU work may be missing from the trace, and would count as idle time. So "
                  "gaps, copies and launches are not judged, and kernels have no energy.");
    if (!*job->traced || explained || result->is_live) /* A live result has no events. */
        return;
    if (events->count == 0)
        sink_note(notes, "nothing-traced",
                  "Nothing was traced: no process used %s within the time and the range that were "
                  "asked for, or none could be reached. A static or setuid program, a container "
                  "and a cleared environment are out of the probe's reach.",
                  job->traced);
    else if (used_gpu && strstr(job->traced, "cuda") && !events->tables[EVENT_KERNEL].count &&
             !events->tables[EVENT_TRANSFER].count)
        sink_note(notes, "no-kernels",
                  "The job was on a GPU, but no kernel or copy was traced. If it ran any, its "
                  "CUPTI may be older than the GPU: set GPUWHY_CUPTI to a newer libcupti.");
}

/* Appends the ranks that are expected and absent, as "2, 5-7". Returns how many there are. */
static int list_missing(const struct ranks *ranks, struct buffer *out)
{
    enum { RUNS_NAMED_MAX = 8 };
    int missing = 0, runs = 0, next = 0;

    for (size_t i = 0; i <= ranks->list.count && next < ranks->expected; i++) {
        int present =
            i < ranks->list.count ? MIN(ranks->list.at[i].rank, ranks->expected) : ranks->expected;
        if (present > next && runs++ < RUNS_NAMED_MAX) {
            buffer_printf(out, "%s%d", missing ? ", " : "", next);
            if (present - 1 > next)
                buffer_printf(out, "-%d", present - 1);
        }
        missing += present - next;
        next = present < ranks->expected ? present + 1 : present;
    }
    if (runs > RUNS_NAMED_MAX)
        buffer_add_text(out, " and more");
    return missing;
}

void coverage_note_ranks(const struct result *result, struct sink *notes)
{
    const struct ranks *ranks = &result->ranks;
    const struct job *job = &result->telemetry.jobs.at[0];
    struct buffer list = {0};
    int missing = list_missing(ranks, &list);

    if (missing && job->rank < 0 && *job->traced)
        sink_note(notes, "ranks-out-of-reach",
                  "%d of %d ranks (%s) were out of reach, as on another host. Put gpuwhy inside "
                  "the launcher: mpirun ... gpuwhy profile PROGRAM",
                  missing, ranks->expected, buffer_text(&list));
    else if (missing && result->telemetry.runs.list.count <= 1)
        sink_note(
            notes, "ranks-missing",
            "%d of %d ranks %s missing (%s), so the totals and the waiting times leave them out.",
            missing, ranks->expected, missing > 1 ? "are" : "is", buffer_text(&list));
    buffer_free(&list);
}

static bool is_logged(const struct result *result, const struct device_result *gpu)
{
    return gpu->device.kind == DEVICE_GPU && gpu->answers.last &&
           !job_is_recording(&result->telemetry.jobs.at[gpu->source]);
}

/* Two GPUs with one index are of two hosts, whose loggers need not stop together. */
static void find_unlogged_on_host(struct result *result, size_t from, size_t to)
{
    struct map longest = {0}, indices = {0}; /* by file */
    bool one_host = true;

    for (size_t i = from; i < to; i++) {
        const struct device_result *gpu = result->telemetry.devices.at[i];
        if (!is_logged(result, gpu))
            continue;
        int64_t *place = map_get_or_add(&longest, (uint64_t)gpu->source);
        if (!*place || gpu->answers.last > result->telemetry.devices.at[*place - 1]->answers.last)
            *place = (int64_t)i + 1;
        one_host &= ++*map_get_or_add(&indices, map_key(gpu->source, gpu->device.index)) == 1;
    }
    for (size_t i = from; i < to; i++) {
        struct device_result *gpu = result->telemetry.devices.at[i];
        if (!is_logged(result, gpu))
            continue;
        const struct tick_history *others =
            &result->telemetry.devices.at[*map_get_or_add(&longest, (uint64_t)gpu->source) - 1]
                 ->answers;
        struct interval rest = {MAX(gpu->answers.last, gpu->answers.last_failure), others->last};
        if (others->first > rest.start || rest.end - rest.start <= gpu->history.longest_wait)
            continue;
        gpu->energy.uncovered = MIN(gpu->energy.uncovered + rest.end - rest.start, TIME_MAX - 1);
        gpu->unlogged = one_host ? rest : (struct interval){0};
    }
    map_free(&longest);
    map_free(&indices);
}

void coverage_find_unlogged(struct result *result)
{
    for (size_t from = 0, to; from < result->telemetry.devices.count; from = to) {
        to = result_host_end(result, from);
        find_unlogged_on_host(result, from, to);
    }
}
