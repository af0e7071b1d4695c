#include "report/answer.h"

#include <math.h>

#include "analysis/result/peers.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "report/prose.h"
#include "report/step_text.h"

#define SMALLEST_ROW 0.025 /* a smaller cause is under "other" */
#define REMARKED_ROW 0.05
#define MAIN_PLACE 0.25
#define MOSTLY_AWAITED 0.6
#define HEALTHY 0.85 /* the share of computing without which nothing is called all right */

enum { ROWS_MAX = 5, WORDS_WIDTH = 22, KERNEL_WIDTH = 48 };

static const char *explain_unrecorded(const struct result *result)
{
    if (result_lacks_work(result))
        return "GPU work may be missing from the trace";
    if (result->accounts.missing_work > result->accounts.judged.time[CAUSE_UNRECORDED] / 2)
        return "after launches whose work is not in the trace";
    return result_is_behind_earlier_work(result) ? "behind work from before the trace"
                                                 : "before work whose launch is not in the trace";
}

/* False if no one rank is waited for much more than the others. */
static bool name_awaited_rank(const struct result *result, struct buffer *out)
{
    struct awaited_rank awaited = peers_most_awaited(result);
    struct buffer excess = {0};

    if (awaited.rank < 0 || awaited.share < MOSTLY_AWAITED)
        return false;
    out->size = 0;
    buffer_printf(out, "%.0f%% for rank %d", 100 * awaited.share, awaited.rank);
    if (peers_describe_excess(result, awaited.rank, &excess))
        buffer_printf(out, ", which is %s", buffer_text(&excess));
    buffer_free(&excess);
    return true;
}

/* The remark may be made in `room`. */
static const char *remark_on(const struct result *result, enum cause cause, struct buffer *room)
{
    const struct places *places = &result->accounts.places[cause];

    FOR_EACH(finding, result->findings.list) {
        if (finding->cause == cause && finding->brief.size > 0)
            return finding->brief.data;
    }
    if (cause == CAUSE_PEER_WAIT && name_awaited_rank(result, room))
        return buffer_text(room);
    if (cause == CAUSE_PEER_WAIT && places->count == 0)
        return "in communication kernels, for whichever rank is late";
    if (cause == CAUSE_UNRECORDED)
        return explain_unrecorded(result);
    if (cause == CAUSE_COMMUNICATION)
        return "exposed: no computation runs beside it";
    if (cause == CAUSE_QUEUED)
        return result_queues_back_to_back(result)
                   ? "the GPU's own gaps between short kernels"
                   : "launched, but waiting for a stream or another process";
    return places->count > 0 && places->at[0].share >= MAIN_PLACE ? places->at[0].description : "";
}

struct row {
    double share, time, joules;
    const char *words, *remark;
};

static void add_row(struct row row, struct buffer *out)
{
    size_t start = out->size;

    buffer_printf(out, "%4.0f%%  %-*s %8s", 100 * row.share, WORDS_WIDTH, row.words,
                  units_span(row.time).text);
    if (!isnan(row.joules))
        buffer_printf(out, " %8s", units_joules(row.joules).text);
    size_t room = PROSE_WIDTH - MIN(out->size - start, PROSE_WIDTH / 2);
    buffer_add_text(out, *row.remark ? "  " : "");
    text_add_printable(out, row.remark, room + 2);
    buffer_add_char(out, '\n');
}

/* Times are for one GPU and joules for all, in a typical step if the verdict is about steps. */
static void add_account(const struct result *result, struct buffer *out)
{
    bool is_judged = account_time(&result->accounts.judged) > 0;
    struct account account = is_judged ? result->accounts.judged : result->accounts.whole;
    double length =
        (double)account_time(&account) /
        (double)MAX(is_judged ? result->accounts.judged_gpus : result_traced_gpus(result), 1);
    double scale =
        result_is_by_step(result) ? (double)result_typical_step(result) / fmax(length, 1) : 1;
    struct row other = {.joules = account.has_energy ? 0 : NAN, .words = "other", .remark = ""};
    struct buffer others = {0}, remark = {0};
    struct cause_order order = account_order(&account);

    for (size_t i = 0; i < LENGTH(order.at) && account.time[order.at[i]] > 0; i++) {
        double share = account_share(&account, order.at[i]);
        struct row row = {
            share, share * length * scale,
            account.has_energy ? account.joules[order.at[i]] * scale : NAN,
            cause_words(order.at[i]),
            is_judged && share >= REMARKED_ROW ? remark_on(result, order.at[i], &remark) : ""};
        if (i < ROWS_MAX && share >= SMALLEST_ROW) {
            add_row(row, out);
            continue;
        }
        if (share >= 0.01)
            buffer_printf(&others, "%s%s", others.size ? "; " : "", row.words);
        other = (struct row){other.share + row.share, other.time + row.time,
                             other.joules + row.joules, other.words, buffer_text(&others)};
    }
    if (other.share >= 0.005)
        add_row(other, out);
    buffer_free(&others);
    buffer_free(&remark);
    buffer_add_char(out, '\n');
}

/* Ranks need not be even unless they wait for each other. */
static void describe_uneven_ranks(const struct result *result, struct buffer *line)
{
    const struct account *judged = &result->accounts.judged;
    const struct stats_row *kernel = result_uneven_kernel(result);

    if (!kernel ||
        account_share(judged, CAUSE_COMMUNICATION) + account_share(judged, CAUSE_PEER_WAIT) <
            REMARKED_ROW)
        return;
    buffer_add_text(line, "Their work is uneven: ");
    symbol_add_short(line, kernel->name, KERNEL_WIDTH);
    buffer_printf(line, " takes %s on rank %d, and %s on another.",
                  units_span((double)kernel->spread.max).text, kernel->spread.slowest,
                  units_span((double)kernel->spread.min).text);
}

static void describe_efficiency(const struct result *result, struct buffer *line)
{
    struct efficiency efficiency = peers_efficiency(result);

    if (!isnan(efficiency.parallel) && result->hang.kind == HANG_NONE)
        buffer_printf(line,
                      "%sParallel efficiency is %.0f%%: load balance %.0f%%, times communication "
                      "%.0f%%.",
                      line->size ? " " : "", 100 * efficiency.parallel,
                      100 * efficiency.load_balance, 100 * efficiency.communication);
}

/* In place of the account, for a job that has no trace. */
static void add_sampled_idle(const struct result *result, struct buffer *out)
{
    const struct places *places = result_sampled_idle(result);
    const struct sampled_host *host = &result->accounts.sampled;
    bool is_start = places == &host->before_work;

    if (!places || (double)(is_start ? host->time_before_work : host->idle_time) <
                       REMARKED_ROW * ((double)host->time_before_work + (double)host->fed_time))
        return;
    buffer_printf(out, "%s, the host was in:\n",
                  is_start ? "Before the GPU's first work" : "While the GPU was idle");
    for (size_t i = 0; i < places->count && (i == 0 || places->at[i].share >= REMARKED_ROW); i++) {
        buffer_printf(out, "%4.0f%%  ", 100 * places->at[i].share);
        text_add_printable(out, places->at[i].description, PROSE_WIDTH - strlen(" 100%  "));
        buffer_add_char(out, '\n');
    }
    buffer_add_char(out, '\n');
}

static void add_closing(const struct result *result, struct buffer *out)
{
    const struct findings *findings = &result->findings;
    const struct account *judged = &result->accounts.judged;
    struct buffer line = {0};
    size_t start = out->size, savings = 0;

    for (size_t i = 0; i < findings->list.count; i++) {
        savings += i < ANSWER_FINDINGS && findings->list.at[i].saving > 0;
        if (i >= ANSWER_FINDINGS)
            buffer_printf(&line, "%s%s",
                          line.size ? ", " : "Further findings follow: ", findings->list.at[i].id);
    }
    buffer_add_text(&line, line.size ? ". " : "");
    if (savings > 1)
        buffer_add_text(&line, "Savings are estimates, and do not add up. ");
    if (findings->list.count == 0 && findings->all_clear && account_time(judged) > 0)
        buffer_add_text(&line, account_share(judged, CAUSE_COMPUTE) >= HEALTHY
                                   ? "Nothing looks wrong in the trace. "
                                   : "No one cause is large enough for advice. ");
    if (findings->unjudged)
        buffer_printf(&line, "Could not judge %s. ", findings->unjudged);
    if (findings->out_of_reach)
        buffer_printf(&line, "%s %s. ", findings->unjudged ? "Nor" : "Could not judge",
                      findings->out_of_reach);
    line.size -= line.size > 0;
    prose_add_flush(out, &line, PROSE_WIDTH);
    buffer_add_text(out, out->size > start ? "\n" : "");
    buffer_free(&line);
}

void answer_add(const struct result *result, struct buffer *out)
{
    struct paragraphs steps = step_text_describe(result);
    struct buffer line = {0};

    buffer_add_text(&line, result->findings.verdict);
    if (findings_tell_of_death(&result->findings) && account_time(&result->accounts.whole) > 0)
        buffer_printf(&line, " %s", result->findings.use);
    prose_add_flush(out, &line, PROSE_WIDTH);
    buffer_add_char(out, '\n');
    if (account_time(&result->accounts.whole) > 0)
        add_account(result, out);
    else
        add_sampled_idle(result, out);
    for (size_t i = 0; i < MIN(result->findings.list.count, ANSWER_FINDINGS); i++)
        prose_add_numbered_finding(result, i, out);
    buffer_add_text(out, result->findings.list.count ? "\n" : "");
    describe_uneven_ranks(result, &line);
    describe_efficiency(result, &line);
    paragraphs_add(&steps, "Ranks", &line);
    FOR_EACH(paragraph, steps.list)
        prose_add(out, paragraph->label, &paragraph->text, PROSE_WIDTH);
    size_t size = out->size;
    add_closing(result, out);
    buffer_add_text(out, steps.list.count > 0 && out->size == size ? "\n" : "");
    paragraphs_free(&steps);
    buffer_free(&line);
}
