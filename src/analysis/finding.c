#include "analysis/finding.h"

#include <math.h>

#include "analysis/summary.h"
#include "base/text.h"

const char *severity_name(enum severity severity)
{
    return (const char *[]){"info", "warning", "error"}[severity];
}

struct finding *finding_add(struct summary *summary, const char *id, enum severity severity)
{
    ARRAY_PUSH(summary->findings, (struct finding){.id = id, .severity = severity});
    return &summary->findings.at[summary->findings.count - 1];
}

static bool is_about(const struct finding *finding, const struct device_summary *gpu)
{
    FOR_EACH(known, finding->gpus) {
        if (*known == gpu)
            return true;
    }
    return false;
}

void finding_add_gpu(struct finding *finding, const struct device_summary *gpu)
{
    if (!is_about(finding, gpu))
        ARRAY_PUSH(finding->gpus, gpu);
}

void finding_add_idleness(struct finding *finding, const struct device_summary *gpu, double seconds)
{
    double watts =
        isnan(gpu->energy.idle_watts) ? summary_min(gpu, METRIC_POWER) : gpu->energy.idle_watts;

    finding_add_gpu(finding, gpu);
    tally_grow(&finding->lost_time, (int64_t)(fmin(fmax(seconds, 0), 4e9) * 1e9));
    finding->lost_joules +=
        isnan(watts) || gpu->timeless || gpu->shared ? 0 : watts * fmax(seconds, 0);
}

void finding_show(struct finding *finding, const char *name, double value)
{
    ARRAY_PUSH(finding->evidence, (struct evidence){name, value});
}

void finding_name_gpus(const struct summary *summary, struct finding *finding)
{
    enum { NAMED_MAX = 8 };
    size_t count = finding->gpus.count;

    buffer_printf(&finding->message, "GPU%s", count > 1 ? "s" : "");
    for (size_t i = 0; i < MIN(count, NAMED_MAX); i++)
        buffer_printf(&finding->message, "%s %s",
                      i == 0           ? ""
                      : i + 1 == count ? " and"
                                       : ",",
                      summary_gpu_name(summary, &finding->gpus.at[i]->device).text);
    if (count > NAMED_MAX)
        buffer_printf(&finding->message, " and %zu more", count - NAMED_MAX);
}

bool finding_covers(const struct summary *summary, const char *id, const struct device_summary *gpu)
{
    FOR_EACH(finding, summary->findings) {
        if (text_equal(finding->id, id) && is_about(finding, gpu))
            return true;
    }
    return false;
}

bool finding_explains(const struct summary *summary, const struct device_summary *gpu)
{
    FOR_EACH(finding, summary->findings) {
        /* A throttled GPU is busy while it loses time. */
        if (finding->lost_time > 0 && !text_equal(finding->id, "throttled") &&
            is_about(finding, gpu))
            return true;
    }
    return false;
}

static bool matters_more(const struct finding *a, const struct finding *b)
{
    return a->severity != b->severity ? a->severity > b->severity : a->lost_time > b->lost_time;
}

void findings_make(struct summary *summary)
{
    rules_of_faults(summary);
    rules_of_health(summary);
    rules_of_placement(summary);
    rules_of_balance(summary);
    rules_of_traces(summary);
    rules_of_use(summary);
    for (size_t next = 1; next < summary->findings.count; next++) {
        struct finding *list = summary->findings.at, moving = list[next];
        size_t at = next;
        for (; at > 0 && matters_more(&moving, &list[at - 1]); at--)
            list[at] = list[at - 1];
        list[at] = moving;
    }
    FOR_EACH(finding, summary->findings) {
        buffer_text(&finding->message);
        buffer_text(&finding->fix);
    }
}

void findings_free(struct summary *summary)
{
    FOR_EACH(finding, summary->findings) {
        free((void *)finding->gpus.at);
        free(finding->pids.at);
        free(finding->evidence.at);
        buffer_free(&finding->message);
        buffer_free(&finding->fix);
    }
    free(summary->findings.at);
}
