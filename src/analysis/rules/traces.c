/* Rules about where a traced GPU's time went, between its first work and its last. */
#include <math.h>
#include <string.h>

#include "analysis/rules/rule.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"

/* Shares of that time. */
#define COPYING_SHARE 0.25
#define PAGEABLE_SHARE 0.1
#define SHORT_GAPS_SHARE 0.3
#define LONG_GAPS_SHARE 0.25
#define ALL_GAPS_SHARE 0.4

#define SHORTEST_LONG_GAPS (3 * MILLISECOND)

enum { FEWEST_LAUNCHES = 30, HOST_SPANS_NAMED = 3, NAME_WIDTH = 60 };

/* The nanoseconds that one cause took from a GPU; 0 if too few to report. */
typedef double cause(const struct gpu_activity *gpu);

static double span_of(const struct gpu_activity *gpu)
{
    return (double)MAX(gpu->busy.last - gpu->busy.first, 1);
}

static double at_least(const struct gpu_activity *gpu, double time, double share)
{
    return time >= share * span_of(gpu) ? time : 0;
}

/* Where processes share a GPU, one's gaps are filled by another's work. */
static double real_gaps(const struct gpu_activity *gpu, int64_t time)
{
    double all = (double)gpu->gaps.short_time + (double)gpu->gaps.long_time;
    return all > 0 ? (double)time * fmin((span_of(gpu) - (double)gpu->busy.total) / all, 1) : 0;
}

static double copying(const struct gpu_activity *gpu)
{
    return at_least(gpu, (double)gpu->busy.exposed[WORK_COPY], COPYING_SHARE);
}

static double any_copying(const struct gpu_activity *gpu)
{
    return at_least(gpu, (double)gpu->busy.exposed[WORK_COPY], PAGEABLE_SHARE);
}

/* Short and long gaps may each be under their threshold, yet leave the GPU idle for much of the
 * time together. The kind that took longer is then reported. */
static double gaps_of_one_kind(const struct gpu_activity *gpu, int64_t these, int64_t others,
                               double share)
{
    bool together = these >= others &&
                    at_least(gpu, span_of(gpu) - (double)gpu->busy.total, ALL_GAPS_SHARE) > 0;
    return at_least(gpu, real_gaps(gpu, these), together ? 0 : share);
}

static double launching(const struct gpu_activity *gpu)
{
    return gpu->gaps.short_count < FEWEST_LAUNCHES
               ? 0
               : gaps_of_one_kind(gpu, gpu->gaps.short_time, gpu->gaps.long_time, SHORT_GAPS_SHARE);
}

static double waiting(const struct gpu_activity *gpu)
{
    return gpu->gaps.long_time < SHORTEST_LONG_GAPS
               ? 0
               : gaps_of_one_kind(gpu, gpu->gaps.long_time, gpu->gaps.short_time, LONG_GAPS_SHARE);
}

/* Adds the GPUs that lost time to the cause, and begins the message: "GPU 0 spent 40% of its time".
 * Returns the one that lost most. If none did, returns NULL and leaves the finding empty. */
static const struct gpu_activity *add_gpus(const struct rule_context *context,
                                           struct finding *finding, cause *lost_to)
{
    const struct summary *summary = context->summary;
    const struct gpu_activity *worst = NULL;
    double spans = 0;

    FOR_EACH(gpu, summary->devices) {
        if (!activity_busy(summary->activity, (*gpu)->device.id) ||
            rule_is_explained(context, *gpu))
            continue;
        const struct gpu_activity *traced = &summary->activity->gpus.at[(*gpu)->device.id];
        if (lost_to(traced) <= 0)
            continue;
        rule_add_idle_gpu(finding, *gpu, lost_to(traced) / 1e9);
        worst = !worst || lost_to(traced) > lost_to(worst) ? traced : worst;
        spans += span_of(traced);
    }
    if (!worst)
        return NULL;
    double percent = 100 * (double)finding->lost_time / spans;
    finding->when = (struct interval){worst->busy.first, worst->busy.last};
    rule_name_gpus(summary, finding);
    buffer_printf(&finding->message, " spent %.0f%% of %s time", percent,
                  finding->gpus.count > 1 ? "their" : "its");
    rule_add_evidence(finding, "time_pct", percent);
    return worst;
}

static struct ledger_bytes add_up_copies(const struct ledger *transfers)
{
    struct ledger_bytes all = {0};

    FOR_EACH(row, transfers->rows) {
        if (!(*row)->bytes)
            continue;
        tally_grow(&all.size.total, (*row)->bytes->size.total);
        tally_grow(&all.pageable_bytes, (*row)->bytes->pageable_bytes);
        tally_grow(&all.pageable_time, (*row)->bytes->pageable_time);
    }
    return all;
}

static bool is_mostly_pageable(const struct ledger *transfers)
{
    return add_up_copies(transfers).pageable_time > transfers->total / 2;
}

void rule_pageable_copies(struct rule_context *context)
{
    const struct ledger *transfers = &context->summary->activity->ledgers[LEDGER_TRANSFERS];
    struct finding finding = rule_new_finding(context);

    if (!is_mostly_pageable(transfers) || !add_gpus(context, &finding, any_copying))
        return;
    struct ledger_bytes all = add_up_copies(transfers);
    buffer_printf(&finding.message, " only copying, mostly from or to pageable memory: %s at %s/s.",
                  units_bytes((double)all.pageable_bytes).text,
                  units_bytes((double)all.pageable_bytes / clock_seconds(all.pageable_time)).text);
    buffer_add_text(&finding.fix,
                    "Pin the host buffers, so that copies run faster and beside kernels: "
                    "cudaMallocHost, or in PyTorch pin_memory=True and non_blocking=True.");
    rule_add_evidence(&finding, "pageable_bytes", (double)all.pageable_bytes);
    rule_fire(context, &finding);
}

static const char *copying_advice(const char *transfer)
{
    if (text_equal(transfer, "memcpy Device-to-Device") || text_equal(transfer, "memset"))
        return "Work in place, or swap buffers, and clear only what will be read. In PyTorch, look "
               "for clone, contiguous and copy_.";
    return "Keep data on the GPU between kernels, send less of it, or copy on a second stream "
           "while the first computes.";
}

void rule_transfer_bound(struct rule_context *context)
{
    const struct ledger *transfers = &context->summary->activity->ledgers[LEDGER_TRANSFERS];
    struct finding finding = rule_new_finding(context);

    if (is_mostly_pageable(transfers) || !add_gpus(context, &finding, copying))
        return;
    double bytes = (double)add_up_copies(transfers).size.total;
    const char *longest = transfers->rows.at[0]->name;
    buffer_printf(&finding.message,
                  " moving data with no kernel running: %s, the longest part being %s.",
                  units_bytes(bytes).text, longest);
    buffer_add_text(&finding.fix, copying_advice(longest));
    rule_add_evidence(&finding, "copied_bytes", bytes);
    rule_fire(context, &finding);
}

void rule_launch_bound(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    const struct gpu_activity *worst = add_gpus(context, &finding, launching);

    if (!worst)
        return;
    double work = (double)worst->busy.total / (double)worst->busy.count,
           gap = (double)worst->gaps.short_time / (double)worst->gaps.short_count;
    buffer_printf(&finding.message,
                  " waiting for the next launch: a kernel or copy takes %s on average, and the gap "
                  "after it %s.",
                  units_span(work).text, units_span(gap).text);
    buffer_add_text(
        &finding.fix,
        "Launch fewer and larger kernels: use larger batches, fuse them, or replay them as a CUDA "
        "graph. In PyTorch: torch.compile(model, mode=\"reduce-overhead\").");
    rule_add_evidence(&finding, "mean_work_ns", work);
    rule_add_evidence(&finding, "mean_gap_ns", gap);
    rule_fire(context, &finding);
}

static int compare_gap_times(const void *a, const void *b)
{
    const struct ledger_row *x = *(const struct ledger_row *const *)a;
    const struct ledger_row *y = *(const struct ledger_row *const *)b;

    if (x->gap_time != y->gap_time)
        return x->gap_time > y->gap_time ? -1 : 1;
    return strcmp(x->name, y->name);
}

/* Appends the host's ranges and calls that each filled a tenth of the long gaps, the largest first.
 * Returns false, and appends nothing, if there are none. */
static bool name_host_spans(const struct activity *activity, struct buffer *message)
{
    static const enum ledger_kind kinds[] = {LEDGER_FOLDED, LEDGER_API, LEDGER_MPI};
    ARRAY(const struct ledger_row *) rows = {0};
    double all = 0;

    FOR_EACH(gpu, activity->gpus)
        all += (double)gpu->gaps.long_time;
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        FOR_EACH(row, activity->ledgers[kinds[i]].rows) {
            if ((double)(*row)->gap_time >= all / 10)
                ARRAY_PUSH(rows, *row);
        }
    }
    if (!rows.at)
        return false;
    qsort((void *)rows.at, rows.count, sizeof *rows.at, compare_gap_times);
    for (size_t i = 0; i < MIN(rows.count, HOST_SPANS_NAMED); i++) {
        buffer_add_text(message, i > 0 ? ", " : " Meanwhile the host was in ");
        symbol_add_short(message, rows.at[i]->name, NAME_WIDTH);
        buffer_printf(message, " (%.0f%%)", 100 * (double)rows.at[i]->gap_time / all);
    }
    free((void *)rows.at);
    return true;
}

void rule_gpu_gaps(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    const struct gpu_activity *worst = add_gpus(context, &finding, waiting);

    if (!worst)
        return;
    finding.when = worst->gaps.longest;
    double longest = (double)(finding.when.end - finding.when.start);
    buffer_printf(&finding.message, " in gaps of up to %s, with nothing to do.",
                  units_span(longest).text);
    bool named = name_host_spans(context->summary->activity, &finding.message);
    buffer_add_text(&finding.message, named ? "." : " The host was in no traced call or range.");
    buffer_add_text(
        &finding.fix,
        named ? "Do that work ahead of time or in other threads, such as a data loader's workers, "
                "and keep it out of the loop if it is set-up."
              : "Mark the host's steps with NVTX ranges to see which it is. Loading data is the "
                "usual one: do it ahead of time, in other threads.");
    rule_add_evidence(&finding, "longest_gap_ns", longest);
    rule_fire(context, &finding);
}
