#include "report/account_rows.h"

#include <math.h>

#include "analysis/result/peers.h"
#include "base/text.h"
#include "base/units.h"

#define REMARKED_ROW 0.05
#define MAIN_PLACE 0.25
#define MOSTLY_AWAITED 0.6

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

static void describe_scope(const struct result *result, size_t gpus, double length, bool has_energy,
                           struct buffer *out)
{
    if (result_is_by_step(result))
        buffer_add_text(out, result_typical_step(result) == result->steps.median ? "The median step"
                                                                                 : "The mean step");
    else
        buffer_printf(out, "The %s %s", units_span(length).text,
                      account_time(&result->accounts.judged) > 0 &&
                              account_time(&result->accounts.judged) <
                                  account_time(&result->accounts.whole)
                          ? "judged"
                          : "traced");
    if (gpus > 1)
        buffer_printf(out, ". Times are the mean of %zu GPUs%s", gpus,
                      has_energy ? ", and joules their sum" : "");
    buffer_add_char(out, '.');
}

struct account_rows account_rows_of(const struct result *result)
{
    bool is_judged = account_time(&result->accounts.judged) > 0;
    struct account account = is_judged ? result->accounts.judged : result->accounts.whole;
    size_t gpus = MAX(is_judged ? result->accounts.judged_gpus : result_traced_gpus(result), 1);
    double length = (double)account_time(&account) / (double)gpus;
    double scale =
        result_is_by_step(result) ? (double)result_typical_step(result) / fmax(length, 1) : 1;
    struct cause_order order = account_order(&account);
    struct account_rows rows = {0};
    struct buffer room = {0};

    for (size_t i = 0; i < LENGTH(order.at) && account.time[order.at[i]] > 0; i++) {
        enum cause cause = order.at[i];
        double share = account_share(&account, cause);
        struct account_row row = {cause, share, share * length * scale,
                                  .joules =
                                      account.has_energy ? account.joules[cause] * scale : NAN};
        if (is_judged && share >= REMARKED_ROW)
            text_add_printable(&row.remark, remark_on(result, cause, &room), SIZE_MAX);
        ARRAY_PUSH(rows.list, row);
    }
    describe_scope(result, gpus, length, account.has_energy, &rows.scope);
    buffer_free(&room);
    return rows;
}

void account_rows_free(struct account_rows *rows)
{
    FOR_EACH(row, rows->list)
        buffer_free(&row->remark);
    free(rows->list.at);
    buffer_free(&rows->scope);
}
