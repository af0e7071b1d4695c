#include "analysis/absences.h"

#include <string.h>

#include "base/text.h"
#include "model/job.h"

bool absences_hide_work(const struct summary *summary)
{
    return summary_has_note(summary, "cupti-gave-way") ||
           summary_has_note(summary, "cupti-displaced") ||
           summary_has_note(summary, "cupti-taken") || summary_has_note(summary, "cupti-failed");
}

void absences_note_events(struct summary *summary)
{
    const struct job *job = &summary->jobs.at[0];
    const struct activity *activity = summary->activity;
    bool used_gpu = false, explained = false;

    FOR_EACH(slot, summary->by_id)
        used_gpu |= *slot && (*slot)->used;
    FOR_EACH(note, summary->notes)
        explained |= text_after(note->code, "cupti-") || text_after(note->code, "probe-");
    if (absences_hide_work(summary) && activity->ledgers[LEDGER_KERNELS].count)
        sink_note(&summary->sink, "trace-partial",
                  "Some CUDA work may be missing from the trace, and would count as idle time. So "
                  "gaps, copies and launches are not judged, and kernels have no energy.");
    if (!*job->traced || explained)
        return;
    if (activity->count == 0)
        sink_note(&summary->sink, "nothing-traced",
                  "Nothing was traced: no process used %s within the time and the range that were "
                  "asked for, or none could be reached. A static or setuid program, a container "
                  "and a cleared environment are out of the probe's reach.",
                  job->traced);
    else if (used_gpu && strstr(job->traced, "cuda") && !activity->ledgers[LEDGER_KERNELS].count &&
             !activity->ledgers[LEDGER_TRANSFERS].count)
        sink_note(&summary->sink, "no-kernels",
                  "The job was on a GPU, but no kernel or copy was traced. If it ran any, its "
                  "CUPTI may be older than the GPU: set GPUWHY_CUPTI to a newer libcupti.");
}

void absences_note_ranks(struct summary *summary)
{
    const struct ranks *ranks = &summary->activity->ranks;
    const struct job *job = &summary->jobs.at[0];
    struct buffer list = {0};
    int missing = ranks_list_missing(ranks, &list);

    if (missing && job->rank < 0 && *job->traced)
        sink_note(&summary->sink, "ranks-out-of-reach",
                  "%d of %d ranks (%s) were out of reach, as on another host. Put gpuwhy inside "
                  "the launcher: mpirun ... gpuwhy profile PROGRAM",
                  missing, ranks->expected, buffer_text(&list));
    else if (missing && summary->runs.list.count <= 1)
        sink_note(
            &summary->sink, "ranks-missing",
            "%d of %d ranks %s missing (%s), so the totals and the waiting times leave them out.",
            missing, ranks->expected, missing > 1 ? "are" : "is", buffer_text(&list));
    buffer_free(&list);
}

static bool is_logged(const struct summary *summary, const struct device_summary *gpu)
{
    return gpu->device.kind == DEVICE_GPU && gpu->answers.last &&
           !job_is_recording(&summary->jobs.at[gpu->source]);
}

/* Two GPUs with one index are of two hosts, whose loggers need not stop together. */
static void find_unlogged_on_host(struct summary *summary, size_t from, size_t to)
{
    struct map longest = {0}, indices = {0}; /* by file */
    bool one_host = true;

    for (size_t i = from; i < to; i++) {
        const struct device_summary *gpu = summary->devices.at[i];
        if (!is_logged(summary, gpu))
            continue;
        int64_t *place = map_reach(&longest, (uint64_t)gpu->source);
        if (!*place || gpu->answers.last > summary->devices.at[*place - 1]->answers.last)
            *place = (int64_t)i + 1;
        one_host &= ++*map_reach(&indices, map_key(gpu->source, gpu->device.index)) == 1;
    }
    for (size_t i = from; i < to; i++) {
        struct device_summary *gpu = summary->devices.at[i];
        if (!is_logged(summary, gpu))
            continue;
        const struct answers *others =
            &summary->devices.at[*map_reach(&longest, (uint64_t)gpu->source) - 1]->answers;
        struct interval rest = {MAX(gpu->answers.last, gpu->answers.last_failure), others->last};
        if (others->first > rest.start || rest.end - rest.start <= gpu->course.longest_wait)
            continue;
        gpu->energy.uncovered = MIN(gpu->energy.uncovered + rest.end - rest.start, TIME_MAX - 1);
        gpu->unlogged = one_host ? rest : (struct interval){0};
    }
    map_free(&longest);
    map_free(&indices);
}

void absences_find_unlogged(struct summary *summary)
{
    for (size_t from = 0, to; from < summary->devices.count; from = to) {
        to = summary_host_end(summary, from);
        find_unlogged_on_host(summary, from, to);
    }
}
