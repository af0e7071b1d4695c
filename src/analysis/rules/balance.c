/* Rules about ranks and GPUs that wait for each other. */
#include <math.h>

#include "analysis/result/peers.h"
#include "analysis/rules/traced_gpus.h"
#include "base/text.h"
#include "base/units.h"

#define WAITING_SHARE 0.1  /* of the trace */
#define UNEVEN_POINTS 25.0 /* percentage points */
#define BUSY_PERCENT 50.0
#define THROUGHOUT 0.9 /* of the job, for a GPU to be compared */
#define SHORTEST_SAMPLED (5 * SECOND)

/* The nanoseconds that a rank waited for others; NaN if it did not communicate in this way. */
typedef double waiting_time(const struct rank_result *rank);

static double wait_in_mpi(const struct rank_result *rank)
{
    return rank->mpi_time ? (double)rank->sender_wait + (double)rank->collective_wait : NAN;
}

static double time_in_nccl(const struct rank_result *rank)
{
    return rank->communication_time ? (double)rank->communication_time : NAN;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The rank that the others wait for is the one that waits least. */
struct lateness {
    const struct rank_result *rank;
    double own, usual; /* its wait, and the median of the others' */
    double mean;       /* of all their waits */
    double excess;     /* of all their waits over its own */
};

static struct lateness find_latest(const struct ranks *ranks, waiting_time *wait_of)
{
    struct lateness late = {.own = INFINITY};
    ARRAY(double) waits = {0};

    FOR_EACH(rank, ranks->list) {
        double wait = wait_of(rank);
        if (isnan(wait))
            continue;
        ARRAY_PUSH(waits, wait);
        if (wait < late.own)
            late = (struct lateness){rank, .own = wait};
    }
    if (waits.count > 1) {
        qsort(waits.at, waits.count, sizeof *waits.at, compare_doubles);
        late.usual = waits.at[waits.count / 2];
        FOR_EACH(wait, waits)
            late.excess += *wait - late.own;
        late.mean = late.own + late.excess / (double)waits.count;
    }
    free(waits.at);
    return late;
}

/* The rank that caused the most waiting, less its own. In a ring, the late rank's neighbours wait
 * little too, so the shortest wait does not tell. */
static const struct rank_result *most_blamed(const struct ranks *ranks)
{
    const struct rank_result *most = ranks->list.at;

    FOR_EACH(rank, ranks->list) {
        if ((double)rank->caused_wait - wait_in_mpi(rank) >
            (double)most->caused_wait - wait_in_mpi(most))
            most = rank;
    }
    return most;
}

/* With even shares, every rank would work for the mean time, and so wait as little as the late one.
 * Where there are accounts, they leave out warm-up, and waits that the GPU's work hides. */
static int64_t even_saving(const struct result *result, struct lateness late, bool in_mpi)
{
    const struct gpu_account *gpu = peers_account_of(result, late.rank->rank);
    const struct account *all = &result->accounts.judged;

    if (!gpu)
        return in_mpi ? (int64_t)fmin(late.mean - late.own, 4e18) : 0;
    double share = account_share(all, CAUSE_PEER_WAIT) + account_share(all, CAUSE_COMMUNICATION) -
                   account_share(&gpu->judged, CAUSE_PEER_WAIT) -
                   account_share(&gpu->judged, CAUSE_COMMUNICATION);
    return (int64_t)(fmax(share, 0) * (double)result->accounts.judged_time);
}

/* A host waits in MPI, so only then do the hosts' own times show what the others wait for. */
static bool name_extra_work(const struct result *result, int rank, bool in_mpi,
                            struct finding *finding)
{
    const struct sampled_host *host_work = &result->accounts.sampled;
    struct buffer excess = {0};
    bool is_named = in_mpi && host_work->busiest_rank == rank &&
                    host_work->rank_excess.untraced_share < 0.5 &&
                    traced_name_places(finding, &host_work->rank_excess, " Its extra time is in ");

    if (is_named)
        buffer_printf(&finding->brief, "for rank %d, in %s", rank,
                      host_work->rank_excess.at[0].description);
    else if ((is_named = peers_describe_excess(result, rank, &excess)))
        buffer_printf(&finding->message, " Its GPU spends the extra time %s", buffer_text(&excess));
    buffer_add_text(&finding->message, is_named ? "." : "");
    buffer_free(&excess);
    return is_named;
}

static void report_straggler(struct rule_context *context, struct lateness late, bool in_mpi)
{
    const struct result *result = context->result;
    const char *where = in_mpi ? "waiting in MPI" : "in communication kernels";
    struct finding finding = rule_new_finding(context);
    const char *host = result->telemetry.jobs.at[late.rank->source].host;
    double share = (late.usual - late.own) / (double)result_traced_time(result);
    double each = late.excess / 1e9 / (double)result->ranks.with_events;

    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job)
            rule_add_idle_gpu(&finding, *gpu, each);
    }
    ARRAY_PUSH(finding.ranks, late.rank->rank);
    if (late.rank->pid >= 0)
        ARRAY_PUSH(finding.pids, late.rank->pid);
    buffer_printf(
        &finding.message,
        "The others wait for rank %d%s%s. A typical one spends %s %s, and it only %s: the "
        "difference is %.0f%% of the run.",
        late.rank->rank, *host ? " on " : "", host, units_span(late.usual).text, where,
        units_span(late.own).text, 100 * share);
    if (!name_extra_work(result, late.rank->rank, in_mpi, &finding))
        buffer_printf(&finding.fix, "See what it does that they do not: gpuwhy analyze --rank %d. ",
                      late.rank->rank);
    buffer_add_text(&finding.fix, "Share the work more evenly or, if it has no more than they, "
                                  "check its node with gpuwhy check.");
    finding.cause = CAUSE_PEER_WAIT;
    finding.saving = even_saving(result, late, in_mpi);
    rule_add_evidence(&finding, "rank", late.rank->rank);
    rule_add_evidence(&finding, "waiting_pct", 100 * share);
    rule_fire(context, &finding);
}

void rule_straggler(struct rule_context *context)
{
    const struct result *result = context->result;
    struct lateness mpi = find_latest(&result->ranks, wait_in_mpi),
                    nccl = find_latest(&result->ranks, time_in_nccl);
    double least = WAITING_SHARE * (double)result_traced_time(result);

    if (result->hang.kind != HANG_NONE)
        return;
    if (mpi.usual > 0) {
        mpi.rank = most_blamed(&result->ranks);
        mpi.own = wait_in_mpi(mpi.rank);
    }
    if (mpi.rank && mpi.usual - mpi.own >= least && mpi.own <= mpi.usual / 3)
        report_straggler(context, mpi, true);
    else if (nccl.rank && !result_trace_is_partial(result) && nccl.usual - nccl.own >= least &&
             nccl.own <= nccl.usual * 2 / 3)
        report_straggler(context, nccl, false);
}

/* The share of the time that a GPU worked, by the trace if it can be trusted and otherwise by the
 * samples. NaN for a GPU that is not to be compared. Communication kernels do not count, since a
 * GPU that waits in one looks busy. */
static double working_percent(const struct rule_context *context, const struct device_result *gpu,
                              bool trust_trace)
{
    const struct result *result = context->result;
    const struct busy *busy = trust_trace ? result_busy(result, gpu->device.id) : NULL;

    if (!gpu->in_job || (gpu->shared && !busy) || rule_is_explained(context, gpu))
        return NAN;
    /* GPUs of different runs do not wait for each other. */
    if ((double)result_gpu_time(result, gpu) < THROUGHOUT * (double)result_duration(result))
        return NAN;
    /* Each GPU is judged over its own trace, since ranks may be traced at different times. */
    const struct gpu_account *account = busy ? result_account(result, gpu->device.id) : NULL;
    if (account && account_time(&account->judged) == 0)
        return NAN;
    if (account)
        return 100 * (account_share(&account->judged, CAUSE_COMPUTE) +
                      account_share(&account->judged, CAUSE_COPY));
    return gpu->history.active.start && result_duration(result) >= SHORTEST_SAMPLED
               ? device_result_mean(gpu, METRIC_UTIL)
               : NAN;
}

static const struct process *first_worker(const struct device_result *gpu)
{
    FOR_EACH(process, gpu->processes) {
        if (!process->service)
            return process;
    }
    return NULL;
}

/* On a shared host, a log has several jobs in it. A live view knows only the processes that are
 * still there, so it cannot tell whose a GPU was that has none. */
static bool may_be_one_job(const struct result *result, const struct device_result *a,
                           const struct device_result *b)
{
    const struct process *x = first_worker(a), *y = first_worker(b);
    if (!a->whole_host || !x || !y)
        return !a->whole_host || !result->is_live;
    return x->uid == y->uid && text_equal(x->name, y->name);
}

void rule_imbalance(struct rule_context *context)
{
    const struct result *result = context->result;
    const struct device_result *busiest = NULL;
    struct finding finding = rule_new_finding(context);
    bool trust_trace = !result_trace_is_partial(result);
    double most = BUSY_PERCENT, least = 100;

    FOR_EACH(gpu, result->telemetry.devices) {
        double percent = working_percent(context, *gpu, trust_trace);
        busiest = percent >= most ? *gpu : busiest;
        most = fmax(most, percent);
    }
    for (size_t i = 0; busiest && i < result->telemetry.devices.count; i++) {
        const struct device_result *gpu = result->telemetry.devices.at[i];
        double percent = working_percent(context, gpu, trust_trace);
        if (!(most - percent >= UNEVEN_POINTS) || !may_be_one_job(result, gpu, busiest))
            continue;
        rule_add_idle_gpu(&finding, gpu,
                          (most - percent) / 100 * clock_seconds(result_duration(result)));
        least = fmin(least, percent);
    }
    if (finding.gpus.count == 0)
        return;
    rule_name_gpus(result, &finding);
    buffer_printf(&finding.message,
                  " worked %s%.0f%% of the time, while GPU %s worked %.0f%% and set the pace.",
                  finding.gpus.count > 1 ? "as little as " : "", least,
                  result_gpu_name(result, &busiest->device).text, most);
    buffer_add_text(&finding.fix, "Split the work more evenly between the GPUs.");
    if (context->program->is_pytorch && !context->program->uses_ddp && result->ranks.list.count < 2)
        buffer_add_text(&finding.fix, " If this is DataParallel, which leans on the first GPU, use "
                                      "DistributedDataParallel.");
    rule_add_evidence(&finding, "least_busy_pct", least);
    rule_add_evidence(&finding, "most_busy_pct", most);
    rule_fire(context, &finding);
}
