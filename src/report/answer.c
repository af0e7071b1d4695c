#include "report/answer.h"

#include <math.h>

#include "analysis/result/peers.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "report/account_rows.h"
#include "report/prose.h"
#include "report/step_text.h"

#define SMALLEST_ROW 0.025 /* a smaller cause is under "other" */
#define WORTH_TELLING 0.05
#define HEALTHY 0.85 /* the share of computing without which nothing is called all right */

enum { ROWS_MAX = 5, WORDS_WIDTH = 22, KERNEL_WIDTH = 48 };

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

static void add_account(const struct result *result, struct buffer *out)
{
    struct account_rows rows = account_rows_of(result);
    struct row other = {.words = "other", .remark = ""};
    struct buffer others = {0};

    FOR_EACH(each, rows.list) {
        struct row row = {each->share, each->time, each->joules, cause_words(each->cause),
                          buffer_text(&each->remark)};
        if (each < rows.list.at + ROWS_MAX && row.share >= SMALLEST_ROW) {
            add_row(row, out);
            continue;
        }
        if (row.share >= 0.01)
            buffer_printf(&others, "%s%s", others.size ? "; " : "", row.words);
        other = (struct row){other.share + row.share, other.time + row.time,
                             other.joules + row.joules, other.words, buffer_text(&others)};
    }
    if (other.share >= 0.005)
        add_row(other, out);
    buffer_add_text(out, rows.list.count ? "\n" : "");
    buffer_free(&others);
    account_rows_free(&rows);
}

/* Ranks need not be even unless they wait for each other. */
static void describe_uneven_ranks(const struct result *result, struct buffer *line)
{
    const struct account *judged = &result->accounts.judged;
    const struct stats_row *kernel = result_uneven_kernel(result);

    if (!kernel ||
        account_share(judged, CAUSE_COMMUNICATION) + account_share(judged, CAUSE_PEER_WAIT) <
            WORTH_TELLING)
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

struct paragraphs answer_remarks(const struct result *result)
{
    struct paragraphs remarks = step_text_describe(result);
    struct buffer line = {0};

    describe_uneven_ranks(result, &line);
    describe_efficiency(result, &line);
    paragraphs_add(&remarks, "Ranks", &line);
    buffer_free(&line);
    return remarks;
}

struct sampled_idle answer_sampled_idle(const struct result *result)
{
    const struct places *places = result_sampled_idle(result);
    const struct sampled_host *host = &result->accounts.sampled;
    bool is_start = places == &host->before_work;

    if (account_time(&result->accounts.whole) > 0 ||
        (double)(is_start ? host->time_before_work : host->idle_time) <
            WORTH_TELLING * ((double)host->time_before_work + (double)host->fed_time))
        return (struct sampled_idle){0};
    return (struct sampled_idle){places, is_start ? "Before the GPU's first work, the host was in"
                                                  : "While the GPU was idle, the host was in"};
}

static void add_sampled_idle(const struct result *result, struct buffer *out)
{
    struct sampled_idle idle = answer_sampled_idle(result);
    const struct places *places = idle.places;

    if (!places)
        return;
    buffer_printf(out, "%s:\n", idle.heading);
    for (size_t i = 0; i < places->count && (i == 0 || places->at[i].share >= WORTH_TELLING); i++) {
        buffer_printf(out, "%4.0f%%  ", 100 * places->at[i].share);
        text_add_printable(out, places->at[i].description, PROSE_WIDTH - strlen(" 100%  "));
        buffer_add_char(out, '\n');
    }
    buffer_add_char(out, '\n');
}

static bool has_nothing_to_advise(const struct result *result)
{
    return result->findings.list.count == 0 && result->findings.all_clear &&
           account_time(&result->accounts.judged) > 0;
}

bool answer_is_all_clear(const struct result *result)
{
    return has_nothing_to_advise(result) &&
           account_share(&result->accounts.judged, CAUSE_COMPUTE) >= HEALTHY;
}

static void begin_sentence(struct buffer *line)
{
    buffer_add_text(line, line->size ? " " : "");
}

void answer_add_caveats(const struct result *result, struct buffer *line)
{
    const struct findings *findings = &result->findings;
    size_t savings = 0;

    FOR_EACH(finding, findings->list)
        savings += finding->saving > 0;
    if (savings > 1 || has_nothing_to_advise(result)) {
        begin_sentence(line);
        buffer_add_text(line, savings > 1 ? "Savings are estimates, and do not add up."
                              : answer_is_all_clear(result)
                                  ? "Nothing looks wrong in the trace."
                                  : "No one cause is large enough for advice.");
    }
    if (findings->unjudged) {
        begin_sentence(line);
        buffer_printf(line, "Could not judge %s.", findings->unjudged);
    }
    if (findings->out_of_reach) {
        begin_sentence(line);
        buffer_printf(line, "%s %s.", findings->unjudged ? "Nor" : "Could not judge",
                      findings->out_of_reach);
    }
}

static void add_closing(const struct result *result, struct buffer *out)
{
    const struct findings *findings = &result->findings;
    struct buffer line = {0};
    size_t start = out->size;

    for (size_t i = ANSWER_FINDINGS; i < findings->list.count; i++)
        buffer_printf(&line, "%s%s",
                      line.size ? ", " : "Further findings follow: ", findings->list.at[i].id);
    buffer_add_text(&line, line.size ? "." : "");
    answer_add_caveats(result, &line);
    prose_add_flush(out, &line, PROSE_WIDTH);
    buffer_add_text(out, out->size > start ? "\n" : "");
    buffer_free(&line);
}

void answer_add_verdict(const struct result *result, struct buffer *line)
{
    text_add_printable(line, result->findings.verdict, SIZE_MAX);
    if (findings_tell_of_death(&result->findings) && account_time(&result->accounts.whole) > 0)
        buffer_printf(line, " %s", result->findings.use);
}

void answer_add(const struct result *result, struct buffer *out)
{
    struct paragraphs remarks = answer_remarks(result);
    struct buffer line = {0};

    answer_add_verdict(result, &line);
    prose_add_flush(out, &line, PROSE_WIDTH);
    buffer_add_char(out, '\n');
    add_account(result, out);
    add_sampled_idle(result, out);
    for (size_t i = 0; i < MIN(result->findings.list.count, ANSWER_FINDINGS); i++)
        prose_add_numbered_finding(result, i, out);
    buffer_add_text(out, result->findings.list.count ? "\n" : "");
    FOR_EACH(paragraph, remarks.list)
        prose_add(out, paragraph->label, &paragraph->text, PROSE_WIDTH);
    size_t size = out->size;
    add_closing(result, out);
    buffer_add_text(out, remarks.list.count > 0 && out->size == size ? "\n" : "");
    paragraphs_free(&remarks);
    buffer_free(&line);
}
