#include "analysis/diff/time_change.h"

#include <math.h>

static int count_traced_gpus(const struct result *result)
{
    int count = 0;

    FOR_EACH(gpu, result->accounts.by_device)
        count += account_time(&gpu->whole) > 0;
    return count;
}

/* Sums the steady steps, and returns their number. The judged span may hold a little besides them,
 * so it serves only if there are too many to list. */
static int64_t add_steady_steps(const struct result *result, struct account *sum)
{
    const struct steps *steps = &result->steps;

    if ((int64_t)steps->list.count < steps->count) {
        account_add(sum, &result->accounts.judged);
        return steps->steady_count;
    }
    FOR_EACH(step, steps->list) {
        if (step_is_steady(step))
            account_add(sum, &step->account);
    }
    return steps->steady_count;
}

/* The standard error of one GPU's mean time for a cause in a steady step. */
static double cause_error(const struct result *result, enum cause cause)
{
    double count = 0, mean = 0, squares = 0; /* Welford's method */

    FOR_EACH(step, result->steps.list) {
        if (!step_is_steady(step))
            continue;
        double time = (double)step->account.time[cause], excess = time - mean;
        mean += excess / ++count;
        squares += excess * (time - mean);
    }
    if (count < 2)
        return 0;
    return sqrt(squares / (count - 1) / (double)result->steps.steady_count) /
           count_traced_gpus(result);
}

static int compare_causes(const void *a, const void *b)
{
    const struct cause_change *x = a, *y = b;
    double first = fabs(cause_change_time(x)), second = fabs(cause_change_time(y));

    return first != second ? (first < second ? 1 : -1) : (int)x->cause - (int)y->cause;
}

static void find_causes(const struct result *const results[SIDES], struct time_change *change)
{
    struct account sums[SIDES] = {0};
    double parts[SIDES];

    for (enum side side = BEFORE; side < SIDES; side++) {
        parts[side] = count_traced_gpus(results[side]);
        if (change->causes_are_per_step)
            parts[side] *= (double)add_steady_steps(results[side], &sums[side]);
        else
            sums[side] = results[side]->accounts.whole;
        change->total.time[side] = (double)account_time(&sums[side]) / parts[side];
        change->total.joules[side] = account_joules(&sums[side]) / parts[side];
    }
    for (enum cause cause = CAUSE_FIRST; cause < CAUSES; cause++) {
        struct cause_change each = {.cause = cause};
        for (enum side side = BEFORE; side < SIDES; side++) {
            each.time[side] = (double)sums[side].time[cause] / parts[side];
            each.joules[side] =
                sums[side].has_energy ? sums[side].joules[cause] / parts[side] : NAN;
        }
        double noise = RUN_TO_RUN * change->total.time[BEFORE];
        if (change->causes_are_per_step)
            noise = fmax(noise, 2 * hypot(cause_error(results[BEFORE], cause),
                                          cause_error(results[AFTER], cause)));
        each.is_noise = fabs(cause_change_time(&each)) <= noise;
        if (each.time[BEFORE] > 0 || each.time[AFTER] > 0)
            ARRAY_PUSH(change->causes, each);
    }
    if (change->causes.at)
        qsort(change->causes.at, change->causes.count, sizeof *change->causes.at, compare_causes);
}

int64_t time_change_measure(const struct summary *job, enum time_basis basis)
{
    return basis == BASIS_MEDIAN_STEP   ? (int64_t)job->step_time.value
           : basis == BASIS_TRACED_TIME ? job->traced_time
                                        : job->duration;
}

struct time_change time_change_find(const struct compared_job jobs[SIDES])
{
    const struct result *before = jobs[BEFORE].result, *after = jobs[AFTER].result;
    struct estimate first = jobs[BEFORE].summary.step_time, second = jobs[AFTER].summary.step_time;
    struct time_change change = {BASIS_DURATION, .relative = {NAN, NAN, NAN}};

    if (first.value > 0 && second.value > 0) {
        change.basis = BASIS_MEDIAN_STEP;
        change.relative = estimate_change(first, second);
    } else if (side_is_traced(&jobs[BEFORE]) && side_is_traced(&jobs[AFTER])) {
        change.basis = BASIS_TRACED_TIME;
    }
    for (enum side side = BEFORE; side < SIDES; side++)
        change.time[side] = time_change_measure(&jobs[side].summary, change.basis);
    double size = fabs((double)change.time[AFTER] - (double)change.time[BEFORE]);
    change.is_small = size <= RUN_TO_RUN * (double)change.time[BEFORE];
    change.is_within_spread =
        !change.is_small && change.relative.low <= 0 && change.relative.high >= 0;

    if (!before || !after || !count_traced_gpus(before) || !count_traced_gpus(after))
        return change;
    change.causes_are_per_step = result_is_by_step(before) && result_is_by_step(after);
    find_causes((const struct result *[]){before, after}, &change);
    return change;
}
