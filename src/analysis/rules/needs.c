#include "analysis/rules/needs.h"

#include <math.h>

#include "analysis/result/result.h"

/* Of the judged span, for a cause that no rule can explain further. */
#define UNEXPLAINED_SHARE 0.1

enum { FEWEST_FED_STEPS = 64 };

bool needs_trust_utilization(const struct device_result *gpu)
{
    const struct energy *energy = &gpu->energy;
    bool aliased = energy->counter_disagrees && energy->source == ENERGY_COUNTER &&
                   energy->joules > energy->integrated_joules;

    return device_result_shows_job(gpu) && !aliased;
}

static bool was_sampled(const struct result *result, enum metric metric)
{
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job && (*gpu)->stats[metric])
            return true;
    }
    return false;
}

static bool has_no_samples(const struct result *result)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (was_sampled(result, metric))
            return false;
    }
    return true;
}

static bool has_no_clocks(const struct result *result)
{
    return !was_sampled(result, METRIC_SM_CLOCK) && !was_sampled(result, METRIC_THROTTLE);
}

static bool has_no_memory(const struct result *result)
{
    return !was_sampled(result, METRIC_MEM_USED) && !was_sampled(result, METRIC_MEM_USED_PCT);
}

static bool has_no_measurements(const struct result *result)
{
    return has_no_samples(result) && result->events.count == 0;
}

static bool may_miss_a_gpu(const struct result *result)
{
    return result_has_note(result, "sensor-failed") || result_has_note(result, "call-hung");
}

static bool has_failed_sensor(const struct result *result)
{
    return may_miss_a_gpu(result) && !has_no_samples(result);
}

/* With no samples at all, a trace of GPU work is judged like any other that has none. */
static bool has_no_readable_gpu(const struct result *result)
{
    return may_miss_a_gpu(result) && has_no_samples(result) && result_traced_gpus(result) == 0;
}

/* A look at a running job is not meant to cover the whole of its command. */
static bool has_unread_time(const struct result *result)
{
    FOR_EACH(gpu, result->telemetry.devices) {
        const struct energy *energy = &(*gpu)->energy;
        if ((*gpu)->in_job && !result->is_snapshot && (*gpu)->stats[METRIC_POWER] &&
            energy->uncovered > MAX(energy->covered / 10, GAP_WORTH_TELLING))
            return true;
    }
    return false;
}

static bool has_untrusted_utilization(const struct result *result)
{
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job && !needs_trust_utilization(*gpu))
            return true;
    }
    return false;
}

static bool has_unknown_utilization(const struct result *result)
{
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job && isnan(result_busy_percent(result, *gpu)))
            return true;
    }
    return false;
}

static bool may_be_stalling(const struct result *result)
{
    return result->trends.may_be_stalling;
}

static bool has_unknown_end(const struct result *result)
{
    return result->trends.end_is_unknown;
}

static bool may_be_hung(const struct result *result)
{
    return result->hang.has_long_calls && !hang_is_found(&result->hang);
}

static bool has_lost_events(const struct result *result)
{
    return result->telemetry.lost.events > 0 ||
           (result->telemetry.lost.blocks > 0 && result->events.count > 0);
}

static bool has_stalled_ranks(const struct result *result)
{
    return result_has_note(result, NOTE_TRACER_STALLED);
}

static bool has_no_processes(const struct result *result)
{
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->processes.count > 0)
            return false;
    }
    return true;
}

static bool has_no_gpu_operations(const struct result *result)
{
    /* The lack of a partial trace has the same words, and says more. */
    if (result_trace_is_partial(result))
        return false;
    FOR_EACH(gpu, result->telemetry.devices) {
        if (result_busy(result, (*gpu)->device.id))
            return false;
    }
    return true;
}

static bool has_only_warm_up(const struct result *result)
{
    return result_traced_gpus(result) > 0 && account_time(&result->accounts.judged) == 0;
}

static bool has_unrecorded_time(const struct result *result)
{
    return !result_lacks_work(result) &&
           account_share(&result->accounts.judged, CAUSE_UNRECORDED) >= UNEXPLAINED_SHARE;
}

static bool has_queued_time(const struct result *result)
{
    return account_share(&result->accounts.judged, CAUSE_QUEUED) >= UNEXPLAINED_SHARE &&
           !result_queues_back_to_back(result);
}

/* A loader's workers deliver their first batches together, so a few steps can look well fed. */
static bool has_input_only_in_warm_up(const struct result *result)
{
    const struct accounts *accounts = &result->accounts;

    return result->steps.steady_count < FEWEST_FED_STEPS &&
           accounts->warm_up.time[CAUSE_INPUT] > accounts->judged.time[CAUSE_INPUT] &&
           (double)accounts->warm_up.time[CAUSE_INPUT] >=
               UNEXPLAINED_SHARE * (double)account_time(&accounts->whole) &&
           account_share(&accounts->judged, CAUSE_INPUT) < UNEXPLAINED_SHARE;
}

static bool has_whole_graphs(const struct result *result)
{
    return result_time_named(result, EVENT_KERNEL, EVENT_WHOLE_GRAPH) >
           UNEXPLAINED_SHARE * (double)result->events.tables[EVENT_KERNEL].total;
}

static bool has_no_traced_peers(const struct result *result)
{
    return result->ranks.with_events < 2;
}

static bool has_no_stack_samples(const struct result *result)
{
    return result->accounts.sampled.duration == 0;
}

/* The gravest first. */
static const struct missing_evidence all_lacks[] = {
    {has_no_measurements, NEED_SAMPLES | NEED_UTILIZATION, SHORTFALL_TOTAL, false,
     "the job (nothing was measured on a GPU of the job's, or traced)"},
    {result_trace_is_partial, NEED_TRACE, SHORTFALL_TOTAL, true,
     "gaps, copies and launches (GPU work may be missing from the trace)"},

    {has_no_readable_gpu, NEED_SAMPLES | NEED_UTILIZATION, SHORTFALL_PARTIAL, false,
     "the GPUs (none could be read)"},
    {has_failed_sensor, NEED_SAMPLES | NEED_UTILIZATION, SHORTFALL_PARTIAL, false,
     "every GPU (a sensor failed or hung)"},
    {has_unread_time, NEED_SAMPLES | NEED_UTILIZATION, SHORTFALL_PARTIAL, false,
     "the whole run (over a tenth of a GPU's time was not read)"},
    {has_untrusted_utilization, NEED_UTILIZATION, SHORTFALL_PARTIAL, false,
     "utilisation (a GPU's samples missed work, or show another job's)"},
    {has_unknown_utilization, NEED_UTILIZATION, SHORTFALL_PARTIAL, false,
     "utilisation (it is unknown for a GPU)"},
    {may_be_hung, NEED_PEERS, SHORTFALL_PARTIAL, false,
     "whether ranks hung (some had long been waiting, but what they wait for may yet come)"},
    {may_be_stalling, NEED_PROGRESS, SHORTFALL_PARTIAL, false,
     "whether the job has stalled (a GPU has stopped working, or slowed, and is still in use)"},
    {has_unknown_end, NEED_PROGRESS, SHORTFALL_PARTIAL, false,
     "whether the job finished or stalled (a GPU stopped working, and its memory was not read)"},
    {has_lost_events, NEED_TRACE | NEED_RANKS, SHORTFALL_PARTIAL, false,
     "the whole trace (events were lost)"},
    {has_stalled_ranks, NEED_RANKS, SHORTFALL_PARTIAL, true,
     "the balance of the ranks (the tracer held some of them up)"},
    {result_lacks_ranks, NEED_RANKS, SHORTFALL_PARTIAL, false,
     "the balance of the ranks (some are missing)"},
    {result_trace_is_partial, NEED_RANKS, SHORTFALL_PARTIAL, false,
     "the balance of the ranks (communication kernels may be missing from the trace)"},
    {has_whole_graphs, NEED_TRACE | NEED_RANKS, SHORTFALL_PARTIAL, false,
     "the kernels and communication inside CUDA graphs (they were traced as wholes)"},
    {has_only_warm_up, NEED_TRACE, SHORTFALL_PARTIAL, false,
     "the work after warm-up (too little of it was traced)"},
    {has_unrecorded_time, NEED_TRACE, SHORTFALL_PARTIAL, false,
     "the unrecorded time (the trace lacks launches, or earlier work)"},
    {has_queued_time, NEED_TRACE, SHORTFALL_PARTIAL, false,
     "why launched work stood queued (the trace does not show what it waited for)"},
    {has_input_only_in_warm_up, NEED_TRACE, SHORTFALL_PARTIAL, false,
     "whether input keeps up (the GPU waited for it in warm-up, and few steps follow)"},

    {has_no_samples, NEED_SAMPLES, SHORTFALL_EXPECTED, false,
     "the GPUs' health (they were not sampled)"},
    {has_no_clocks, NEED_CLOCKS, SHORTFALL_EXPECTED, true, "throttling (no clock was sampled)"},
    {has_no_memory, NEED_MEMORY, SHORTFALL_EXPECTED, true, "memory (it was not sampled)"},
    {has_no_processes, NEED_PROCESSES, SHORTFALL_EXPECTED, true,
     "placement (no process was seen on a GPU)"},
    {has_no_gpu_operations, NEED_TRACE, SHORTFALL_EXPECTED, true,
     "gaps, copies and launches (no GPU work was traced)"},
    {has_no_traced_peers, NEED_RANKS, SHORTFALL_EXPECTED, true,
     "the balance of the ranks (fewer than two were traced)"},
    {has_no_stack_samples, NEED_STACKS, SHORTFALL_EXPECTED, true,
     "whether threads wait for cores (they were not sampled)"},
};

struct lacks needs_find_lacks(const struct result *result)
{
    struct lacks lacks = {0};

    for (const struct missing_evidence *lack = all_lacks; lack < all_lacks + LENGTH(all_lacks);
         lack++) {
        if (lack->applies(result))
            ARRAY_PUSH(lacks.list, lack);
    }
    FOR_EACH(lack, lacks.list) {
        bool lacks_trace =
            (*lack)->applies == has_no_gpu_operations && !result_trace_is_partial(result);
        if (((*lack)->applies == has_no_samples || lacks_trace) &&
            lacks.list.at[0]->applies != has_no_measurements)
            lacks.out_of_reach = (*lack)->unjudged;
    }
    return lacks;
}
