/* The rule about memory that keeps growing: the GPUs', the job's processes', or the hosts'. */
#include <math.h>

#include "analysis/rules/trend_text.h"
#include "base/text.h"

static void name_owner(const struct result *result, const struct device_result *worst, size_t count,
                       struct finding *finding)
{
    struct buffer *out = &finding->message;
    int rank = result->telemetry.jobs.at[worst->source].rank;

    if (worst->device.kind == DEVICE_GPU) {
        buffer_printf(out, "The memory of GPU %s", result_gpu_name(result, &worst->device).text);
    } else if (worst->device.kind == DEVICE_HOST) {
        buffer_add_text(out,
                        *worst->device.host ? "The host memory in use on " : "The host's memory");
        text_add_printable(out, worst->device.host, 40);
    } else if (rank >= 0 && (count > 1 || result->ranks.list.count > 1)) {
        buffer_printf(out, "The host memory of rank %d", rank);
    } else {
        buffer_add_text(out, "The job's host memory");
    }
}

static void describe_growth(const struct memory_growth *growth, struct buffer *out)
{
    int64_t length = growth->when.end - growth->when.start, unit = length < HOUR ? MINUTE : HOUR;
    struct memory_size gain = {growth->rate * clock_seconds(unit), growth->to.is_percent};

    buffer_printf(out, " grew steadily from %s to %s in %s, by %s %s.",
                  trend_memory_size(growth->from).text, trend_memory_size(growth->to).text,
                  units_duration(length).text, trend_memory_size(gain).text,
                  unit == HOUR ? "an hour" : "a minute");
}

static void add_outlook(const struct result *result, const struct memory_growth *growth,
                        bool is_of_job, struct buffer *out)
{
    bool is_over =
        growth->was_freed || (!result->is_live && result_subject(result)->exit_code >= 0 &&
                              result->telemetry.runs.command.end < result_selected_until(result));
    bool has_stopped = is_over || (!result->is_live && trends_fatal_stall(&result->trends) &&
                                   trends_has_downtime(&result->trends, growth->device));

    if (has_stopped && growth->was_full)
        buffer_printf(out, " It was nearly full when %s, so the job may have run out of memory.",
                      growth->was_freed ? "it was freed"
                      : is_over         ? "the command ended"
                                        : "the work stopped");
    else if (isnan(growth->seconds_left))
        buffer_add_text(out, " Its size was not read, so when it will run out is unknown.");
    else if (growth->seconds_left < 1)
        buffer_add_text(out, " It is full.");
    else
        buffer_printf(
            out, " At that rate, %s %s %s out %s %s%s.", is_of_job ? "the host's" : "all",
            trend_memory_size(growth->capacity).text, has_stopped ? "would have run" : "will run",
            has_stopped ? "after another" : "in", trend_seconds(growth->seconds_left).text,
            is_of_job ? ", or the job's own limit sooner" : "");
}

static void add_others(const struct result *result, enum device_kind kind, size_t count,
                       struct finding *finding)
{
    struct buffer *out = &finding->message;

    if (count == 1)
        return;
    buffer_add_text(out, " It grew on ");
    if (kind == DEVICE_GPU)
        rule_name_gpus(result, finding);
    else if (finding->ranks.count > 1)
        trend_name_ranks(finding, out);
    else
        buffer_printf(out, "%zu %s", count, kind == DEVICE_HOST ? "hosts" : "runs");
    buffer_add_char(out, '.');
}

static const char *advice(enum device_kind kind)
{
    if (kind == DEVICE_GPU)
        return "Look for what is kept from each step, such as a list of tensors, a loss that is "
               "summed with its graph, or a cache with no limit.";
    if (kind == DEVICE_JOB)
        return "Look for what is kept from each step, such as a list of results, or for data "
               "loader "
               "workers that grow.";
    return "See which process grows, and whether /dev/shm is filling.";
}

static void add_evidence(const struct memory_growth *growth, struct finding *finding)
{
    bool is_percent = growth->to.is_percent;

    rule_add_evidence(finding, is_percent ? "growth_pct_per_s" : "growth_bytes_per_s",
                      growth->rate);
    rule_add_evidence(finding, is_percent ? "used_pct" : "used_bytes", growth->to.amount);
    rule_add_evidence(finding, "full_in_s", growth->seconds_left);
}

static void report(struct rule_context *context, enum device_kind kind)
{
    const struct result *result = context->result;
    const struct memory_growth *worst = NULL;
    struct finding finding = rule_new_finding(context);
    size_t count = 0;

    FOR_EACH(growth, result->trends.growths) {
        const struct device_result *device = result_device(result, growth->device);
        int rank = result->telemetry.jobs.at[device->source].rank;
        if (device->device.kind != kind)
            continue;
        worst = count++ == 0 ? growth : worst;
        if (kind == DEVICE_GPU)
            ARRAY_PUSH(finding.gpus, device);
        else if (kind == DEVICE_JOB && rank >= 0)
            ARRAY_PUSH(finding.ranks, rank);
    }
    if (!worst)
        return;
    trend_sort_gpus(&finding);
    trend_sort_ranks(&finding);
    finding.when = worst->when;
    name_owner(result, result_device(result, worst->device), count, &finding);
    describe_growth(worst, &finding.message);
    add_outlook(result, worst, kind == DEVICE_JOB, &finding.message);
    add_others(result, kind, count, &finding);
    buffer_add_text(&finding.fix, advice(kind));
    add_evidence(worst, &finding);
    rule_fire(context, &finding);
}

/* Each kind of memory has its own fix. */
void rule_memory_growth(struct rule_context *context)
{
    report(context, DEVICE_GPU);
    report(context, DEVICE_JOB);
    report(context, DEVICE_HOST);
}
