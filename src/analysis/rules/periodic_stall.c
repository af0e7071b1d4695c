/* The rule about GPUs whose work stops at a steady period, as for checkpoints. */
#include "analysis/rules/trend_text.h"

#define SAME_PERIOD 1.1
#define LONGEST_STEP 120.0 /* seconds */

static void report(struct rule_context *context, const struct periodic_stall *stalls, size_t count)
{
    const struct result *result = context->result;
    const struct periodic_stall *worst = stalls;
    struct finding finding = rule_new_finding(context);

    for (const struct periodic_stall *stall = stalls; stall < stalls + count; stall++) {
        trend_add_downtime(&finding, result_device(result, stall->device), &stall->lost);
        worst = stall->lost.seconds > worst->lost.seconds ? stall : worst;
    }
    double length = worst->lost.seconds / worst->dips, percent = 100 * length / worst->period;
    trend_sort_gpus(&finding);
    finding.when = worst->lost.when;
    rule_name_gpus(result, &finding);
    buffer_printf(&finding.message,
                  " did little or no work for %s every %s, %.0f times. That is %.*f%% of the time.",
                  trend_seconds(length).text, trend_seconds(worst->period).text, worst->dips,
                  percent < 10, percent);
    buffer_add_text(&finding.fix,
                    "See what the job does at that period. If it saves a checkpoint, do that less "
                    "often or in the background. If it evaluates or begins an epoch, keep the data "
                    "loader's workers alive and give them more cores.");
    if (worst->period <= LONGEST_STEP)
        buffer_add_text(&finding.fix, " gpuwhy profile shows what the GPU waits for.");
    rule_add_evidence(&finding, "period_s", worst->period);
    rule_add_evidence(&finding, "stall_s", length);
    rule_add_evidence(&finding, "stalls", worst->dips);
    rule_add_evidence(&finding, "lost_pct", percent);
    rule_fire(context, &finding);
}

/* GPUs with one period are taken for one job's. */
void rule_periodic_stall(struct rule_context *context)
{
    const struct periodic_stall *stalls = context->result->trends.periodic.at;
    size_t count = context->result->trends.periodic.count;

    for (size_t from = 0, to = 1; from < count; from = to++) {
        while (to < count && stalls[to].period <= SAME_PERIOD * stalls[from].period)
            to++;
        report(context, stalls + from, to - from);
    }
}
