/* The rule about a collective whose transfers are slower than the job shows that they can be. */
#include "analysis/rules/rule.h"
#include "base/units.h"

#define COSTLY_SHARE 0.05 /* of the trace */

/* A kernel that computation hides costs nothing, however slow it is. */
static int64_t find_cost(const struct result *result, const struct slow_collective *slow)
{
    int64_t exposed = 0;

    FOR_EACH(gpu, result->accounts.by_device)
        exposed = MAX(exposed, gpu->judged.time[CAUSE_COMMUNICATION]);
    return slow->like.is_mpi ? slow->excess : MIN(slow->excess, exposed);
}

static double gigabytes_a_second(const struct slow_collective *slow, int64_t time)
{
    return collective_bus_rate(&slow->like, (double)slow->like.bytes, (double)time) / 1e9;
}

void rule_slow_collective(struct rule_context *context)
{
    const struct result *result = context->result;
    const struct slow_collective *slow = &result->collectives.slowest;
    struct finding finding = rule_new_finding(context);
    int64_t cost = find_cost(result, slow);

    if (slow->count == 0 || (double)cost < COSTLY_SHARE * (double)result_traced_time(result))
        return;
    FOR_EACH(rank, slow->ranks)
        ARRAY_PUSH(finding.ranks, *rank);
    buffer_add_text(&finding.message, "Among ");
    hang_name_ranks(slow->ranks.at, slow->ranks.count, &finding.message);
    buffer_printf(
        &finding.message,
        ", %.0f of %.0f calls of %s with %s took %s once all had come, at a bus bandwidth "
        "of %s GB/s. %s the same takes %s, at %s GB/s.",
        (double)slow->count, (double)slow->all_count, communication_name(slow->like.operation),
        units_bytes((double)slow->like.bytes).text, units_span((double)slow->time).text,
        units_number(gigabytes_a_second(slow, slow->time)).text,
        slow->is_other_group_faster ? "In another group" : "At other times",
        units_span((double)slow->usual_time).text,
        units_number(gigabytes_a_second(slow, slow->usual_time)).text);
    buffer_add_text(
        &finding.fix,
        slow->is_other_group_faster
            ? "See whether this group crosses a slower link than the other, with gpuwhy "
              "topo, and place its ranks closer together."
            : "Look for what else used the links or the cores at those times: another "
              "job, file I/O, or the job's own other transfers.");
    finding.when = slow->when;
    finding.saving = cost;
    finding.saving_is_limit = true;
    rule_add_evidence(&finding, "bus_bytes_per_s", 1e9 * gigabytes_a_second(slow, slow->time));
    rule_add_evidence(&finding, "usual_bus_bytes_per_s",
                      1e9 * gigabytes_a_second(slow, slow->usual_time));
    rule_fire(context, &finding);
}
