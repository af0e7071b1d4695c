/* The rule about hosts whose readings stop while the others' go on. */
#include "analysis/rules/trend_text.h"
#include "base/text.h"
#include "model/job.h"

enum { NAMED_MAX = 4, NAME_WIDTH = 40 };

static void name_host(const struct result *result, const struct silent_host *host,
                      struct buffer *out)
{
    struct finding named = {0};

    if (*host->name) {
        text_add_printable(out, host->name, NAME_WIDTH);
        return;
    }
    buffer_add_text(out, "the host of ");
    FOR_EACH(id, host->gpus)
        ARRAY_PUSH(named.gpus, result_device(result, *id));
    if (result->telemetry.jobs.count > 1 || named.gpus.count == 0)
        text_add_printable(out, result->telemetry.jobs.at[host->source].id, NAME_WIDTH);
    else
        trend_name_gpus(result, &named, out);
    free((void *)named.gpus.at);
}

static void name_hosts(const struct result *result, struct buffer *out)
{
    size_t count = result->trends.silent_hosts.count;

    for (size_t i = 0; i < MIN(count, NAMED_MAX); i++) {
        buffer_add_text(out, i == 0 ? "" : i + 1 == count ? " and " : ", ");
        name_host(result, &result->trends.silent_hosts.at[i], out);
    }
    if (count > NAMED_MAX)
        buffer_printf(out, " and %zu more hosts", count - NAMED_MAX);
}

void rule_silent_host(struct rule_context *context)
{
    const struct result *result = context->result;
    const struct silent_host *first = result->trends.silent_hosts.at;
    size_t count = result->trends.silent_hosts.count;
    struct finding finding = rule_new_finding(context);

    if (count == 0)
        return;
    FOR_EACH(host, result->trends.silent_hosts) {
        FOR_EACH(id, host->gpus)
            ARRAY_PUSH(finding.gpus, result_device(result, *id));
        FOR_EACH(rank, host->ranks)
            ARRAY_PUSH(finding.ranks, *rank);
    }
    trend_sort_gpus(&finding);
    trend_sort_ranks(&finding);
    finding.when = first->silence;

    const struct job *file = &result->telemetry.jobs.at[first->source];
    struct quantity after = trend_time_since_start(result, first->silence.start);
    buffer_add_text(&finding.message, "The readings from ");
    name_hosts(result, &finding.message);
    buffer_printf(&finding.message, " stop%s after %s, while other hosts' go on for another %s.",
                  count > 1 ? ", the first" : "", after.text,
                  units_duration(first->silence.end - first->silence.start).text);
    if (finding.ranks.count > 0) {
        buffer_add_text(&finding.message, " No end was recorded for ");
        trend_name_ranks(&finding, &finding.message);
        buffer_add_char(&finding.message, '.');
    }
    buffer_printf(
        &finding.fix,
        "See in the scheduler's or the kernel's log whether the host crashed, or lost its "
        "network or its file system. If it did not, only its %s was ended.",
        job_is_recording(file) ? "recorder" : "logger");
    /* A job that was requeued has got over it. */
    if (result_is_in_last_attempt(result, first->source)) {
        buffer_add_text(&finding.headline, "Nothing was heard from ");
        name_host(result, first, &finding.headline);
        buffer_printf(&finding.headline, " after %s.", after.text);
    }
    rule_add_evidence(&finding, "silent_s",
                      clock_seconds(first->silence.end - first->silence.start));
    rule_add_evidence(&finding, "hosts", (double)count);
    rule_fire(context, &finding);
}
