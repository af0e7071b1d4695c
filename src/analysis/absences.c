#include "analysis/absences.h"

#include <string.h>

#include "base/text.h"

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
