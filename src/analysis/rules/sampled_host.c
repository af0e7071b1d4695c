/* Rules, and parts of rules, that draw on stack samples alone. */
#include "analysis/rules/sampled_host.h"

#include <math.h>

#include "analysis/rules/host_fixes.h"
#include "analysis/rules/traced_gpus.h"

#define STARVED_SHARE 0.3    /* of the time in which threads could have run */
#define STARVED_THREADS 0.25 /* that wait, on average */
#define SHORTEST_STARVATION SECOND
#define BUSY_PERCENT 90.0

bool sampled_host_explain(const struct rule_context *context, struct finding *finding)
{
    const struct result *result = context->result;
    const struct sampled_host *host = &result->accounts.sampled;
    /* A GPU that never worked has only the time before its first work. */
    const struct places *places = host->fed_time > 0 ? &host->idle : &host->before_work;

    if (places->untraced_share >= 0.5 ||
        !traced_name_places(finding, places, " Meanwhile the host was in "))
        return false;
    buffer_add_char(&finding->message, '.');
    finding->cause = host->input_time > host->idle_time / 2 ? CAUSE_INPUT : CAUSE_HOST_CODE;
    if (finding->cause == CAUSE_INPUT) {
        traced_name_loader_workers(context, finding);
        buffer_add_text(&finding->fix, host_fix_for_input(context->program));
    } else if (result_has_note(result, NOTE_STACKS_NO_PERF) && !places->at[0].is_waiting) {
        buffer_add_text(&finding->fix, "Run it under gpuwhy profile, to tell the host's own work "
                                       "there from its waiting for the GPU.");
    } else {
        buffer_add_text(&finding->fix, host_fix_for_code(context->program, places, 1));
    }
    return true;
}

static bool all_gpus_are_busy(const struct result *result)
{
    bool any = false;

    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job && !(result_busy_percent(result, *gpu) >= BUSY_PERCENT))
            return false;
        any |= (*gpu)->in_job;
    }
    return any;
}

void rule_cpu_starved(struct rule_context *context)
{
    const struct sampled_host *host = &context->result->accounts.sampled;
    struct finding finding = rule_new_finding(context);
    double duration = fmax((double)host->duration, 1);
    double running = (double)host->cpu_time / duration,
           waiting = (double)host->core_wait / duration;

    /* Ranks that wait in vain spin, and take each other's cores. */
    if (context->result->hang.kind != HANG_NONE || host->core_wait < SHORTEST_STARVATION ||
        waiting < STARVED_THREADS || waiting < STARVED_SHARE * (running + waiting) ||
        all_gpus_are_busy(context->result))
        return;
    buffer_printf(&finding.message,
                  "The job's threads waited for a core for %.0f%% of the time that they could have "
                  "run: on average %.1f were ready%s, and %.1f ran.",
                  100 * waiting / (running + waiting), running + waiting,
                  context->result->ranks.list.count > 1 ? " in each rank" : "", running);
    if (traced_name_places(&finding, &host->core_waits, " They waited in "))
        buffer_add_char(&finding.message, '.');
    buffer_printf(
        &finding.fix,
        "Give it more cores, or start fewer threads and workers (OMP_NUM_THREADS%s). If it "
        "has enough, other programs are using them.",
        context->program->has_loader_workers ? ", num_workers" : "");
    rule_add_evidence(&finding, "waiting_pct", 100 * waiting / (running + waiting));
    rule_add_evidence(&finding, "ready_threads", running + waiting);
    rule_add_evidence(&finding, "running_threads", running);
    rule_fire(context, &finding);
}
