#include "live/headline.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "report/answer.h"
#include "report/job_text.h"

#define WELL_USED_PERCENT 70

/* The GPUs that are being read now. */
struct use {
    size_t gpus;
    size_t known;    /* how busy they are */
    size_t used;     /* of those */
    size_t occupied; /* they have a process, and how busy they are is not known, as under MIG */
    double sum;      /* of the used ones' percentages */
};

void headline_add_subject(const struct window *window, struct buffer *out)
{
    const struct result *result = window->result;

    if (window->jobs.count == 0)
        buffer_add_text(out, window->progress.stage ? "Reading" : "No recording yet");
    else if (window->state != WINDOW_SAMPLING)
        job_text_add_subject(result, SUBJECT_WIDTH, out);
    if (result->telemetry.hosts > 1) {
        buffer_printf(out, " on %zu hosts", result->telemetry.hosts);
    } else if (*result->telemetry.jobs.at[0].host) {
        buffer_add_text(out, window->state == WINDOW_SAMPLING ? "" : " on ");
        text_add_printable(out, result->telemetry.jobs.at[0].host, 40);
    }
}

static bool has_process(const struct device_result *gpu)
{
    FOR_EACH(process, gpu->processes) {
        if (process->pid > 0 && !process->service)
            return true;
    }
    return false;
}

static struct use find_use(const struct window *window)
{
    struct use use = {0};

    FOR_EACH(slot, window->result->telemetry.devices) {
        const struct device_result *gpu = *slot;
        double busy = result_busy_percent(window->result, gpu);
        use.gpus += gpu->device.kind == DEVICE_GPU;
        if (gpu->device.kind != DEVICE_GPU || window_age(window, gpu->device.id))
            continue;
        bool in_use = gpu->in_job && !isnan(busy) && (has_process(gpu) || busy >= 1 || gpu->given);
        use.known += !isnan(busy);
        use.used += in_use;
        use.occupied += gpu->in_job && isnan(busy) && has_process(gpu);
        use.sum += in_use ? busy : 0;
    }
    return use;
}

static void add_use(const struct window *window, struct use use, struct buffer *out)
{
    if (use.used + use.occupied == 0)
        buffer_add_text(out, window->jobs.count == 0 ? "Waiting for a recording to appear."
                             : use.gpus == 0         ? "No GPU is being read."
                             : use.known == 0        ? "How busy the GPUs are is not known."
                             : use.known < use.gpus  ? "No GPU is known to be in use."
                                                     : "No GPU is in use.");
    else if (use.gpus == 1)
        buffer_add_text(out, use.used ? "The GPU is" : "The GPU is in use.");
    else
        buffer_printf(out, "%zu of %zu GPUs in use%s", use.used + use.occupied, use.gpus,
                      use.used ? "," : ".");
    if (use.used > 0)
        buffer_printf(out, " %.0f%% busy over the last %s.", use.sum / (double)use.used,
                      units_duration(result_duration(window->result)).text);
    if (use.occupied > 0 && use.used > 0)
        buffer_printf(out, " That leaves out %zu whose use is not reported.", use.occupied);
    else if (use.occupied > 0)
        buffer_add_text(out, " How busy is not reported.");
}

/* Appends how many things there are to fix, if any. */
static enum tone add_faults(const struct findings *findings, struct buffer *out)
{
    size_t faults = 0;

    FOR_EACH(finding, findings->list)
        faults += finding->severity > SEVERITY_INFO;
    if (faults == 0)
        return TONE_QUIET;
    buffer_printf(out, " %zu thing%s to fix.", faults, faults > 1 ? "s" : "");
    return findings->list.at[0].severity == SEVERITY_ERROR ? TONE_ERROR : TONE_WARNING;
}

static enum tone add_present(const struct window *window, bool has_alerts, struct buffer *out)
{
    const struct findings *findings = &window->result->findings;
    struct use use = find_use(window);

    add_use(window, use, out);
    enum tone tone = add_faults(findings, out);
    if (tone != TONE_QUIET || use.used == 0)
        return tone;
    if (use.sum >= WELL_USED_PERCENT * (double)use.used && findings->all_clear && !use.occupied &&
        !has_alerts) {
        buffer_add_text(out, " Nothing looks wrong.");
        return TONE_GOOD;
    }
    if (findings->unjudged)
        buffer_printf(out, " Could not judge %s.", findings->unjudged);
    return TONE_QUIET;
}

enum tone headline_add_verdict(const struct window *window, const struct alerts *alerts,
                               struct buffer *out)
{
    const struct result *result = window->result;

    FOR_EACH(alert, alerts->list) {
        if (alert->tone < TONE_WARNING)
            continue;
        buffer_add(out, alert->text.data, alert->text.size);
        return alert->tone;
    }
    if (window->state == WINDOW_FINISHED) {
        answer_add_verdict(result, out);
        enum tone tone = add_faults(&result->findings, out);
        return answer_is_all_clear(result) ? TONE_GOOD : tone;
    }
    if (!window->progress.stage)
        return add_present(window, alerts->list.count > 0, out);
    buffer_add_text(out, window->jobs.count ? "The recording has ended, and is being analysed."
                                            : "The files are being read.");
    return TONE_QUIET;
}
