/* The rules about communication that no computation hides. */
#include <math.h>

#include "analysis/rules/host_fixes.h"
#include "analysis/rules/traced_gpus.h"
#include "base/units.h"

#define SAVING_SHARE 0.05
#define LATE_INPUT_SHARE 0.05
#define TOLD_WAIT_SHARE 0.01
#define UNHIDDEN_SHARE 0.99 /* of the communication kernels' time */

/* Collectives that are this many and this short cost latency, not bandwidth. */
#define SHORT_COLLECTIVE (500 * MICROSECOND)
#define MANY_IN_A_STEP 100

/* A megabyte is past where latency matters, and any GPU's own link is faster than this. */
#define LARGE_COLLECTIVE MIB
#define SLOW_BUS 5e9

#define LATE_RANK_FIX \
    "The ranks mostly wait for whichever is late. Share each step's work more evenly."

/* The replay removes MPI and communication kernels together, so only the larger is reported. */
static bool is_mostly_mpi(const struct gpu_account *gpu, enum cause cause)
{
    int64_t in_kernels = gpu->gaps.kernel_peer_wait;

    (void)cause;
    return gpu->judged.time[CAUSE_PEER_WAIT] - in_kernels >
           gpu->judged.time[CAUSE_COMMUNICATION] + in_kernels;
}

static bool is_mostly_kernels(const struct gpu_account *gpu, enum cause cause)
{
    return !is_mostly_mpi(gpu, cause);
}

/* Ranks that take turns to be late with their input keep each other waiting. */
static bool has_late_input(const struct result *result)
{
    return result->accounts.judged_gpus > 1 &&
           account_share(&result->accounts.judged, CAUSE_INPUT) >= LATE_INPUT_SHARE;
}

static void fire(struct rule_context *context, struct finding *finding, const char *fix)
{
    const struct result *result = context->result;
    const struct stats_row *uneven = result_uneven_kernel(result);

    if (has_late_input(result))
        buffer_printf(
            &finding->message,
            " Ranks also wait for input, %.0f%% of the time, and a late one holds up the rest.",
            100 * account_share(&result->accounts.judged, CAUSE_INPUT));
    if (uneven)
        ARRAY_PUSH(finding->ranks, uneven->spread.slowest);
    buffer_add_text(&finding->fix,
                    has_late_input(result) ? host_fix_for_input(context->program) : fix);
    finding->saving = result->accounts.savings[REMEDY_COMMUNICATION];
    finding->saving_is_limit = true;
    rule_fire(context, finding);
}

static double calls_in_a_step(const struct result *result, const struct collective_row *row)
{
    return result_is_by_step(result) ? (double)row->count / (double)result->accounts.judged_gpus /
                                           (double)result->steps.count
                                     : 0;
}

static bool is_many_and_short(const struct result *result, const struct collective_row *row)
{
    return calls_in_a_step(result, row) >= MANY_IN_A_STEP &&
           row->time / row->count < SHORT_COLLECTIVE;
}

/* A wait for a peer is not the link's fault. */
static bool is_slow(const struct collective_row *row)
{
    double moving = 1 - (double)MAX(row->wait, 0) / (double)row->time;

    return row->bus_bytes_per_second < SLOW_BUS * moving &&
           row->bytes / row->sized_count >= LARGE_COLLECTIVE;
}

static void describe_largest(const struct result *result, const struct collective_row *row,
                             struct finding *finding)
{
    const char *name = communication_name(row->operation);

    buffer_printf(&finding->message, " The largest part is %s", name);
    if (is_slow(row))
        buffer_printf(&finding->message,
                      ", which is slow: %s on %d ranks, at a bus bandwidth of %s GB/s",
                      units_bytes((double)row->bytes / (double)row->sized_count).text, row->ranks,
                      units_number(row->bus_bytes_per_second / 1e9).text);
    else if (is_many_and_short(result, row))
        buffer_printf(&finding->message,
                      ": %.0f small ones a step, of %s each, which the host must also launch",
                      calls_in_a_step(result, row),
                      units_span((double)row->time / (double)row->count).text);
    buffer_add_char(&finding->message, '.');
    rule_add_evidence(finding, "bus_bytes_per_s", row->bus_bytes_per_second);
}

static const char *choose_fix(const struct result *result, const struct program *program,
                              const struct collective_row *row, bool is_uneven)
{
    if (row && is_slow(row) && row->wait >= 0)
        return "Check which link it uses, with NCCL_DEBUG=INFO.";
    if (row && is_slow(row))
        return "Check which link it uses, with NCCL_DEBUG=INFO, and trace every rank, since a late "
               "one looks the same.";
    if (row && is_many_and_short(result, row))
        return program->is_pytorch && !program->uses_ddp && !program->server &&
                       row->operation == COMMUNICATION_ALL_REDUCE
                   ? "Reduce many tensors at once, as DistributedDataParallel's buckets do, and "
                     "while the backward pass goes on."
                   : "Send fewer and larger messages, and start them while other work goes on.";
    if (is_uneven)
        return "Share the ranks' work more evenly, and start the exchange earlier, beside other "
               "work.";
    if (program->server)
        return "Split the model over fewer GPUs, if it fits, or over a faster link.";
    return "Start it earlier, beside work that does not need its result, or send less. Part of it "
           "may be waiting for another rank.";
}

static const struct collective_row *largest_on_gpus(const struct result *result)
{
    FOR_EACH(row, result->collectives.rows) {
        if (!row->is_mpi && row->time > 0)
            return row;
    }
    return NULL;
}

/* The share of the communication kernels' time in which nothing else ran. */
static double exposed_share(const struct result *result)
{
    double all = 0, exposed = 0;

    FOR_EACH(row, result->collectives.rows)
        all += row->is_mpi ? 0 : (double)MAX(row->time, 0);
    FOR_EACH(busy, result->gpu_times.by_device)
        exposed += (double)busy->exposed[WORK_COMMUNICATION];
    return fmin(exposed / fmax(all, 1), 1);
}

static double kernel_wait_share(const struct result *result)
{
    double waiting = 0;

    FOR_EACH(gpu, result->accounts.by_device)
        waiting += (double)gpu->gaps.kernel_peer_wait;
    return waiting / fmax((double)account_time(&result->accounts.judged), 1);
}

void rule_exposed_communication(struct rule_context *context)
{
    const struct result *result = context->result;
    const struct collective_row *largest = largest_on_gpus(result);
    struct finding finding = rule_new_finding(context);
    double exposed = exposed_share(result), waiting = kernel_wait_share(result);
    bool mostly_waits = waiting > account_share(&result->accounts.judged, CAUSE_COMMUNICATION);

    if (traced_saving_share(result, REMEDY_COMMUNICATION) < SAVING_SHARE ||
        !traced_gpus_add(context, &finding, mostly_waits ? CAUSE_PEER_WAIT : CAUSE_COMMUNICATION,
                         is_mostly_kernels))
        return;
    buffer_add_text(&finding.message, mostly_waits ? ", in communication kernels."
                                      : exposed >= UNHIDDEN_SHARE
                                          ? ", and none of its communication overlaps computation."
                                          : ", with no computation beside it.");
    if (!mostly_waits && waiting >= TOLD_WAIT_SHARE)
        buffer_printf(&finding.message, " For another %.0f%%, those kernels wait for a peer.",
                      100 * waiting);
    if (largest && largest->operation != COMMUNICATION_UNKNOWN)
        describe_largest(result, largest, &finding);
    rule_add_evidence(&finding, "exposed_pct", 100 * exposed);
    fire(context, &finding,
         mostly_waits
             ? LATE_RANK_FIX
             : choose_fix(result, context->program, largest, result_uneven_kernel(result)));
}

/* Whether most of the time in MPI was spent before the other side had come. */
static bool waits_for_late_ranks(const struct result *result)
{
    double waiting = 0, all = 0;

    FOR_EACH(rank, result->ranks.list) {
        waiting += (double)rank->sender_wait + (double)rank->collective_wait;
        all += (double)rank->mpi_time;
    }
    return waiting > all / 2;
}

void rule_exposed_mpi(struct rule_context *context)
{
    const struct result *result = context->result;
    struct finding finding = rule_new_finding(context);

    if (traced_saving_share(result, REMEDY_COMMUNICATION) < SAVING_SHARE ||
        !traced_gpus_add(context, &finding, CAUSE_PEER_WAIT, is_mostly_mpi))
        return;
    traced_name_places(&finding, &result->accounts.places[CAUSE_PEER_WAIT], ": the host was in ");
    buffer_add_char(&finding.message, '.');
    fire(context, &finding,
         waits_for_late_ranks(result)
             ? LATE_RANK_FIX
             : "Overlap it: start a non-blocking exchange, launch the work that does not need it, "
               "and only then wait.");
}
