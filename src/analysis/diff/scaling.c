#include "analysis/diff/scaling.h"

#include <math.h>

#include "analysis/result/driver.h"

#define SAME_WORK 0.2 /* by which one GPU's work may differ, in a job that was scaled weakly */

#define PART_TEXTS(id, name, words) {name, words},
static const char *const part_texts[][2] = {SCALING_PART_TABLE(PART_TEXTS)};

const char *scaling_part_name(enum scaling_part_kind kind)
{
    return part_texts[kind][0];
}

const char *scaling_part_words(enum scaling_part_kind kind)
{
    return part_texts[kind][1];
}

/* Shares of one GPU's time, which add up to 1. */
struct shares {
    bool is_known;
    double of[SCALING_PARTS];
    double no_gpu_busy; /* also while ranks waited in MPI, unlike that part */
};

static struct shares share_samples(const struct overlap *overlap)
{
    double whole = overlap->seconds;

    if (whole <= 0)
        return (struct shares){0};
    return (struct shares){
        true,
        {[SCALING_WORK] = overlap->mean_busy / whole,
         [SCALING_NO_GPU_BUSY] = overlap->none_busy / whole,
         [SCALING_IMBALANCE] = (overlap->most_busy - overlap->mean_busy) / whole,
         [SCALING_WAITING] = fmax(1 - (overlap->most_busy + overlap->none_busy) / whole, 0)},
        overlap->none_busy / whole};
}

static double work_share(const struct account *account)
{
    return account_share(account, CAUSE_COMPUTE) + account_share(account, CAUSE_COPY);
}

/* Moves up to `wanted` from one share to another, and returns how much is still wanted. */
static double move_share(double *from, double *to, double wanted)
{
    double moved = fmin(fmax(wanted, 0), *from);

    *from -= moved;
    *to += moved;
    return wanted - moved;
}

/* A GPU with less work than the busiest waits for it: in a collective, where that may not be told
 * from communication, or else idle. */
static struct shares share_trace(const struct accounts *accounts, bool of_steps)
{
    const struct account *account = of_steps ? &accounts->judged : &accounts->whole;
    const struct overlap *overlap =
        of_steps ? &accounts->overlaps.judged : &accounts->overlaps.whole;
    double most = 0, peer_wait = account_share(account, CAUSE_PEER_WAIT);

    if (overlap->seconds <= 0)
        return (struct shares){0};
    struct shares shares = {true,
                            {[SCALING_WORK] = work_share(account),
                             [SCALING_COMMUNICATION] = account_share(account, CAUSE_COMMUNICATION)},
                            overlap->none_busy / overlap->seconds};
    double *of = shares.of;
    FOR_EACH(gpu, accounts->by_device) {
        if (account_time(&gpu->judged) > 0)
            most = fmax(most, work_share(of_steps ? &gpu->judged : &gpu->whole));
    }
    of[SCALING_WAITING] = fmax(1 - of[SCALING_WORK] - of[SCALING_COMMUNICATION] - peer_wait, 0);
    move_share(&of[SCALING_WAITING], &of[SCALING_NO_GPU_BUSY], shares.no_gpu_busy);
    of[SCALING_WAITING] += peer_wait;
    double left = move_share(&of[SCALING_WAITING], &of[SCALING_IMBALANCE], most - of[SCALING_WORK]);
    move_share(&of[SCALING_COMMUNICATION], &of[SCALING_IMBALANCE], left);
    return shares;
}

static struct shares find_shares(const struct result *result, enum time_basis basis, bool by_trace)
{
    bool of_steps = basis == BASIS_MEDIAN_STEP;

    if (!result)
        return (struct shares){0};
    if (by_trace)
        return share_trace(&result->accounts, of_steps);
    return share_samples(of_steps ? &result->sampled_overlaps.judged
                                  : &result->sampled_overlaps.whole);
}

static int compare_losses(const void *a, const void *b)
{
    const struct scaling_part *x = a, *y = b;
    return x->lost != y->lost ? (x->lost < y->lost ? 1 : -1) : (int)x->kind - (int)y->kind;
}

static void find_parts(struct scaling *scaling, const struct shares shares[SIDES])
{
    enum side larger = scaling->larger, smaller = larger == AFTER ? BEFORE : AFTER;
    double ideal = (double)scaling->gpus[smaller] / scaling->gpus[larger];

    for (enum scaling_part_kind kind = 0; kind < SCALING_PARTS; kind++) {
        struct scaling_part part = {kind,
                                    {shares[BEFORE].of[kind] * (double)scaling->time[BEFORE],
                                     shares[AFTER].of[kind] * (double)scaling->time[AFTER]},
                                    0};
        part.lost = part.time[larger] - ideal * part.time[smaller];
        if (kind == SCALING_WORK &&
            fabs(part.time[larger] / part.time[smaller] - 1) <= fmin(SAME_WORK, (1 - ideal) / 2))
            scaling->weak_efficiency =
                (double)scaling->time[smaller] / (double)scaling->time[larger];
        if (part.time[BEFORE] >= 1 || part.time[AFTER] >= 1)
            scaling->parts[scaling->part_count++] = part;
    }
    qsort(scaling->parts, scaling->part_count, sizeof *scaling->parts, compare_losses);
}

static bool is_sampled(const struct compared_job *job)
{
    return job->result ? job->result->sampled_overlaps.whole.seconds > 0
                       : !isnan(job->summary.joules);
}

static bool has_accounts(const struct compared_job *job)
{
    return !job->result || job->result->accounts.overlaps.whole.seconds > 0;
}

/* A trace leaves out what a job does before its first GPU work and after its last, and that is just
 * what does not scale. So without steps, samples come first. */
struct scaling scaling_find(const struct compared_job jobs[SIDES], const struct time_change *change)
{
    struct scaling scaling = {.basis = change->basis, .no_gpu_busy = NAN, .weak_efficiency = NAN};
    struct shares shares[SIDES];

    if (scaling.basis == BASIS_TRACED_TIME && is_sampled(&jobs[BEFORE]) && is_sampled(&jobs[AFTER]))
        scaling.basis = BASIS_DURATION;
    bool by_trace = scaling.basis != BASIS_DURATION && has_accounts(&jobs[BEFORE]) &&
                    has_accounts(&jobs[AFTER]);
    for (enum side side = BEFORE; side < SIDES; side++) {
        scaling.gpus[side] = jobs[side].summary.gpus;
        scaling.time[side] = time_change_measure(&jobs[side].summary, scaling.basis);
        shares[side] = find_shares(jobs[side].result, scaling.basis, by_trace);
        if (scaling.gpus[side] == 0 || jobs[side].summary.lacks_ranks || scaling.time[side] <= 0)
            return scaling;
    }
    scaling.is_known = scaling.gpus[BEFORE] != scaling.gpus[AFTER];
    scaling.larger = scaling.gpus[AFTER] > scaling.gpus[BEFORE] ? AFTER : BEFORE;
    scaling.speedup = (double)scaling.time[BEFORE] / (double)scaling.time[AFTER];
    scaling.efficiency = scaling.speedup * scaling.gpus[BEFORE] / scaling.gpus[AFTER];
    if (shares[scaling.larger].is_known)
        scaling.no_gpu_busy = shares[scaling.larger].no_gpu_busy;
    if (jobs[scaling.larger].result)
        scaling.driver_seconds = driver_seconds_alone(jobs[scaling.larger].result);
    if (scaling.is_known && shares[BEFORE].is_known && shares[AFTER].is_known)
        find_parts(&scaling, shares);
    return scaling;
}
