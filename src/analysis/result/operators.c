#include "analysis/result/operators.h"

#include "analysis/stats/sums.h"

void operator_work_add(struct operator_work *work, const struct operator_work *more)
{
    add_saturating(&work->time, more->time);
    work->operations += more->operations;
    work->calls += more->calls;
    work->flops += more->flops;
    work->bytes += more->bytes;
    add_saturating(&work->flops_time, more->flops_time);
    add_saturating(&work->rated_time, more->rated_time);
    work->time_at_peak += more->time_at_peak;
}

double operator_work_flops(const struct operator_work *work)
{
    return work->flops > 0 ? work->flops : NAN;
}

double operator_work_flops_per_s(const struct operator_work *work)
{
    return work->flops_time > 0 ? operator_work_flops(work) / clock_seconds(work->flops_time) : NAN;
}

/* A share of only some of the calls would not agree with the rate beside it. One above 1 shows that
 * the kernels did fewer operations than were counted, as Winograd's convolution does. */
double operator_work_peak_share(const struct operator_work *work)
{
    bool is_known = work->rated_time > 0 && work->rated_time >= work->flops_time / 10 * 9 &&
                    work->time_at_peak <= (double)work->rated_time;

    return is_known ? work->time_at_peak / (double)work->rated_time : NAN;
}
