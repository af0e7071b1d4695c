/* Rules about a traced GPU that waits for its host. */
#include <string.h>

#include "analysis/rules/host_fixes.h"
#include "analysis/rules/traced_gpus.h"
#include "base/units.h"

/* Shares of the judged span. */
#define LAUNCH_SHARE 0.3
#define GAPS_SHARE 0.2
#define TOGETHER_SHARE 0.4
#define SYNC_SAVING 0.05

#define SHORTEST_GAPS (3 * MILLISECOND)
#define SHORTEST_START_UP (3 * SECOND)
#define START_UP_SHARE 0.2 /* of the trace */

/* Two fixes for the same idle time save about the same, and then the likelier one comes first. */
#define PREFERRED 1.15

enum { FEWEST_LAUNCH_GAPS = 30, FEWEST_WAITS = 2 };

static double long_gaps_share(const struct account *account)
{
    return account_share(account, CAUSE_INPUT) + account_share(account, CAUSE_ALLOCATION) +
           account_share(account, CAUSE_HOST_CODE);
}

/* Launches may be under their threshold, and yet be the larger part of much idle time. */
static bool is_launch_bound(const struct gpu_account *gpu, enum cause cause)
{
    double share = account_share(&gpu->judged, cause), others = long_gaps_share(&gpu->judged);

    return gpu->gaps.launch_count >= FEWEST_LAUNCH_GAPS &&
           (share >= LAUNCH_SHARE || (share >= others && share + others >= TOGETHER_SHARE));
}

static bool has_queued_overhead(const struct gpu_account *gpu, enum cause cause)
{
    return account_share(&gpu->judged, cause) >= LAUNCH_SHARE &&
           gpu_account_queues_back_to_back(gpu);
}

/* Kernels can be so short that even a full queue or a graph leaves the GPU idle much of the time.
 */
void rule_short_kernels(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    const struct gpu_account *worst =
        traced_gpus_add(context, &finding, CAUSE_QUEUED, has_queued_overhead);

    if (!worst)
        return;
    double gaps = (double)worst->gaps.queued_count;
    buffer_printf(&finding.message,
                  ": on average it works for %s, and then takes %s to start the next kernel.",
                  units_span((double)account_work_time(&worst->judged) / gaps).text,
                  units_span((double)worst->judged.time[CAUSE_QUEUED] / gaps).text);
    buffer_add_text(&finding.fix,
                    "Run fewer and larger kernels: do more work in each, or fuse them.");
    finding.saving = finding.lost_time / (int64_t)finding.gpus.count;
    finding.saving_is_limit = true;
    rule_fire(context, &finding);
}

void rule_launch_bound(struct rule_context *context)
{
    const struct result *result = context->result;
    struct finding finding = rule_new_finding(context);
    const struct gpu_account *worst =
        traced_gpus_add(context, &finding, CAUSE_LAUNCH, is_launch_bound);

    if (!worst)
        return;
    double gaps = (double)worst->gaps.launch_count;
    double work = (double)account_work_time(&worst->judged) / gaps,
           gap = (double)worst->judged.time[CAUSE_LAUNCH] / gaps;
    buffer_printf(&finding.message, ": on average it works for %s, and then waits %s.",
                  units_span(work).text, units_span(gap).text);
    finding.where = result->accounts.places[CAUSE_LAUNCH];
    if (finding.where.untraced_share < 0.5 &&
        traced_name_places(&finding, &finding.where, " The host was in "))
        buffer_add_char(&finding.message, '.');
    buffer_add_text(&finding.brief, "the host launches work more slowly than the GPU does it");
    buffer_add_text(&finding.fix, host_fix_for_launches(context->program, &finding.where));
    rule_add_evidence(&finding, "mean_work_ns", work);
    rule_add_evidence(&finding, "mean_gap_ns", gap);
    finding.saving = result->accounts.savings[REMEDY_LAUNCH];
    rule_fire(context, &finding);
}

static const struct {
    enum cause cause;
    enum remedy remedy;
} gap_causes[] = {{CAUSE_INPUT, REMEDY_INPUT},
                  {CAUSE_ALLOCATION, REMEDY_ALLOCATION},
                  {CAUSE_HOST_CODE, REMEDY_HOST_CODE}};

/* The three causes count together. The largest is reported, and any that is enough by itself. */
static bool has_long_gaps(const struct gpu_account *gpu, enum cause cause)
{
    struct account own = gpu->judged;
    bool is_largest = true;

    own.time[CAUSE_HOST_CODE] -= gpu->gaps.profiler_time;
    double together = long_gaps_share(&own);
    for (size_t i = 0; i < LENGTH(gap_causes); i++)
        is_largest &= own.time[cause] >= own.time[gap_causes[i].cause];
    return together >= GAPS_SHARE && together * (double)account_time(&own) >= SHORTEST_GAPS &&
           (is_largest || account_share(&own, cause) >= GAPS_SHARE);
}

/* Gaps that end in an upload are spent making the GPU's input, which takes more than dropping a
 * wait to overlap. */
static bool gaps_feed_gpu(const struct result *result)
{
    int64_t before_uploads = 0;

    FOR_EACH(gpu, result->accounts.by_device)
        add_saturating(&before_uploads, gpu->gaps.before_uploads);
    return before_uploads > result->accounts.judged.time[CAUSE_HOST_CODE] / 2;
}

static void report_gaps(struct rule_context *context, enum cause cause, enum remedy remedy)
{
    const struct result *result = context->result;
    const struct program *program = context->program;
    const struct places *places = &result->accounts.places[cause];
    struct finding finding = rule_new_finding(context);
    const struct gpu_account *worst = traced_gpus_add(context, &finding, cause, has_long_gaps);

    if (!worst)
        return;
    finding.when = worst->gaps.longest;
    double longest = (double)(finding.when.end - finding.when.start);
    buffer_printf(&finding.message, "%s, in gaps of up to %s.",
                  cause == CAUSE_INPUT && program->has_lone_loader
                      ? " from a DataLoader with no workers"
                      : "",
                  units_span(longest).text);
    bool is_traced = places->untraced_share < 0.5;
    bool named = is_traced && traced_name_places(&finding, places, " The host was in ");
    finding.where = *places;
    buffer_add_text(&finding.message, named       ? "."
                                      : is_traced ? " No one place in the program stands out."
                                      : places->count
                                          ? " The host was mostly in no traced call or range."
                                          : " The host was in no traced call or range.");
    if (cause == CAUSE_INPUT)
        traced_name_loader_workers(context, &finding);
    buffer_add_text(&finding.fix,
                    cause == CAUSE_INPUT ? host_fix_for_input(program)
                    : cause == CAUSE_ALLOCATION
                        ? host_fix_for_allocation(program, places)
                        : host_fix_for_code(program, places, result->accounts.judged_gpus));
    rule_add_evidence(&finding, "longest_gap_ns", longest);
    finding.saving = result->accounts.savings[remedy];
    finding.emphasis =
        cause != CAUSE_HOST_CODE || gaps_feed_gpu(result) ? PREFERRED * PREFERRED : 1;
    rule_fire(context, &finding);
}

void rule_gpu_gaps(struct rule_context *context)
{
    for (size_t i = 0; i < LENGTH(gap_causes); i++)
        report_gaps(context, gap_causes[i].cause, gap_causes[i].remedy);
}

static void add_unexplained_gpus(const struct rule_context *context, struct finding *finding)
{
    FOR_EACH(gpu, context->result->telemetry.devices) {
        if (result_account(context->result, (*gpu)->device.id) && !rule_is_explained(context, *gpu))
            ARRAY_PUSH(finding->gpus, *gpu);
    }
}

void rule_host_sync(struct rule_context *context)
{
    const struct result *result = context->result;
    const struct account *judged = &result->accounts.judged;
    const struct blocking_calls *blocking = &result->accounts.blocking;
    struct finding finding = rule_new_finding(context);

    if (traced_saving_share(result, REMEDY_SYNC) < SYNC_SAVING || blocking->count < FEWEST_WAITS)
        return;
    add_unexplained_gpus(context, &finding);
    if (finding.gpus.count == 0)
        return;
    buffer_add_text(&finding.message, "The host blocks ");
    traced_add_frequency(result, (double)blocking->count / (double)blocking->processes,
                         &finding.message);
    if (blocking->copies > blocking->count / 2)
        buffer_printf(&finding.message, ", on %scopies of %s on average",
                      blocking->pageable_copies > blocking->copies / 2 ? "pageable " : "",
                      units_bytes((double)blocking->copied_bytes / (double)blocking->copies).text);
    buffer_add_text(&finding.message, ", and the GPU then runs out of work.");
    if (traced_name_places(&finding, &blocking->places, " It blocks in "))
        buffer_add_char(&finding.message, '.');
    buffer_add_text(&finding.fix, host_fix_for_blocking(context->program, blocking));
    rule_add_evidence(&finding, "blocking_calls", (double)blocking->count);
    rule_add_evidence(&finding, "blocked_s", clock_seconds(blocking->time));
    finding.cause =
        judged->time[CAUSE_LAUNCH] > judged->time[CAUSE_HOST_CODE] ? CAUSE_LAUNCH : CAUSE_HOST_CODE;
    finding.when = result->steps.judged;
    finding.saving = result->accounts.savings[REMEDY_SYNC];
    finding.saving_is_limit = true; /* The host may need the result. */
    finding.emphasis = PREFERRED;
    rule_fire(context, &finding);
}

void rule_traced_start_up(struct rule_context *context)
{
    const struct result *result = context->result;
    const struct accounts *accounts = &result->accounts;
    struct finding finding = rule_new_finding(context);
    double gpus = (double)MAX(result_traced_gpus(result), 1);
    int64_t idle = account_time(&accounts->warm_up) - account_work_time(&accounts->warm_up) -
                   accounts->warm_up.time[CAUSE_UNRECORDED];

    if (result->is_snapshot || result_has_note(result, NOTE_PROFILER_OVERHEAD) ||
        (double)idle / gpus < SHORTEST_START_UP ||
        (double)idle < START_UP_SHARE * (double)account_time(&accounts->whole))
        return;
    add_unexplained_gpus(context, &finding);
    if (finding.gpus.count == 0)
        return;
    finding.when = (struct interval){result->events.start, result->steps.judged.start};
    rule_name_gpus(result, &finding);
    buffer_printf(&finding.message, " stood idle for %s in start-up and warm-up.",
                  units_span((double)idle / gpus).text);
    if (traced_name_places(&finding, &accounts->warm_up_places, " The host was in "))
        buffer_add_char(&finding.message, '.');
    buffer_add_text(&finding.fix, "This is paid once in each process. Do more work in each run, "
                                  "and to judge that work, trace more of it, after warm-up.");
    rule_add_evidence(&finding, "idle_start_s", clock_seconds(idle) / gpus);
    finding.lost_time = idle;
    finding.emphasis = rule_start_up_emphasis(result);
    rule_fire(context, &finding);
}
