#include "report/comparison/headline.h"

#include <inttypes.h>
#include <math.h>

#include "report/comparison/scaling_report.h"

/* "down 34% from 117 ms" */
static void add_relative(struct buffer *out, double before, double after, const char *before_text)
{
    double ratio = after / before;
    const char *direction = after < before ? "down" : "up";

    if (ratio >= 2 && isfinite(ratio))
        buffer_printf(out, "%s times the earlier %s", units_number(ratio).text, before_text);
    else if (ratio >= 0.01 && ratio < 2)
        buffer_printf(out, "%s %.0f%% from %s", direction, 100 * fabs(ratio - 1), before_text);
    else
        buffer_printf(out, "%s from %s", direction, before_text);
}

static void add_time(const struct time_change *change, struct buffer *out)
{
    static const char *const subjects[] = {[BASIS_MEDIAN_STEP] = "The median step takes",
                                           [BASIS_TRACED_TIME] = "The second trace lasts",
                                           [BASIS_DURATION] = "The second job lasts"};
    struct quantity before = units_time(change->time[BEFORE]);

    buffer_printf(out, "%s %s, ", subjects[change->basis], units_time(change->time[AFTER]).text);
    if (change->is_small)
        buffer_printf(out, "about as long as before (%s)", before.text);
    else if (change->is_within_spread)
        buffer_printf(out, "against %s before, but the steps vary too much to call that a change",
                      before.text);
    else
        add_relative(out, (double)change->time[BEFORE], (double)change->time[AFTER], before.text);
}

static void add_energy(const struct diff *diff, struct buffer *out)
{
    double before = diff->jobs[BEFORE].summary.joules, after = diff->jobs[AFTER].summary.joules;

    if (isnan(before) || isnan(after))
        return;
    buffer_printf(out, ", and its GPU energy is %s, ", units_joules(after).text);
    if (fabs(after - before) <= RUN_TO_RUN * before)
        buffer_add_text(out, "about as before");
    else
        add_relative(out, before, after, units_joules(before).text);
}

static void add_mismatches(const struct mismatches *mismatches, struct buffer *out)
{
    buffer_add_text(out, "; the jobs differ in ");
    for (size_t i = 0; i < mismatches->list.count; i++)
        buffer_printf(out, "%s%s",
                      i == 0                            ? ""
                      : i + 1 == mismatches->list.count ? " and "
                                                        : ", ",
                      mismatches->list.at[i].subject);
}

/* Names the one or two causes that make up most of the change, if there are such. The causes are
 * means, so they explain a change of the median only if they add up to about as much. */
static void add_causes(const struct time_change *change, struct buffer *out)
{
    double size = (double)change->time[AFTER] - (double)change->time[BEFORE], explained = 0;
    double agreement = cause_change_time(&change->total) / size;
    const char *named[2] = {NULL, NULL};
    size_t count = 0;

    if (change->is_small || change->is_within_spread || agreement < 0.5 || agreement > 2 ||
        change->causes_are_per_step != (change->basis == BASIS_MEDIAN_STEP))
        return;
    FOR_EACH(cause, change->causes) {
        double time = cause_change_time(cause);
        if (explained > 0.5 || count == LENGTH(named))
            break;
        if (time * size < 0 || cause->is_noise)
            continue;
        if (cause->cause == CAUSE_UNRECORDED) {
            buffer_add_text(out, ", largely in time that the traces cannot explain");
            return;
        }
        named[count++] = cause_words(cause->cause);
        explained += time / cause_change_time(&change->total);
    }
    if (explained > 0.5)
        buffer_printf(out, ", mostly because the GPU spends %s time %s%s%s",
                      size < 0 ? "less" : "more", named[0], named[1] ? " and " : "",
                      named[1] ? named[1] : "");
}

/* Longer steps but fewer, as with larger batches, may well be a gain; and the reverse a loss. */
static bool trace_contradicts_steps(const struct diff *diff)
{
    const struct time_change *change = &diff->time;
    double before = (double)diff->jobs[BEFORE].summary.traced_time,
           after = (double)diff->jobs[AFTER].summary.traced_time;

    return change->basis == BASIS_MEDIAN_STEP && diff->step_counts_differ && !change->is_small &&
           !change->is_within_spread && fabs(after - before) > RUN_TO_RUN * before &&
           (after < before) != (change->time[AFTER] < change->time[BEFORE]);
}

static void add_traced_time(const struct diff *diff, struct buffer *out)
{
    bool has_fewer = diff->jobs[AFTER].summary.step_count < diff->jobs[BEFORE].summary.step_count;

    buffer_printf(out, "; but with %s steps, the whole trace lasts %s in place of %s",
                  has_fewer ? "fewer" : "more",
                  units_time(diff->jobs[AFTER].summary.traced_time).text,
                  units_time(diff->jobs[BEFORE].summary.traced_time).text);
}

void headline_add(const struct diff *diff, struct buffer *out)
{
    const struct time_change *change = &diff->time;

    if (diff->scaling.is_known) {
        scaling_report_describe(diff, out);
        return;
    }
    add_time(change, out);
    if (change->basis == BASIS_DURATION)
        add_energy(diff, out);
    if (diff->mismatches.list.count)
        add_mismatches(&diff->mismatches, out);
    else if (change->basis == BASIS_MEDIAN_STEP || !diff_work_differs(diff))
        add_causes(change, out);
    else if (diff->step_counts_differ)
        buffer_add_text(out, ", but holds another number of steps");
    else
        buffer_printf(out, ", but seems to hold %s work", diff->call_growth < 0 ? "less" : "more");
    if (trace_contradicts_steps(diff))
        add_traced_time(diff, out);
    buffer_add_char(out, '.');
}

void headline_add_interval(const struct diff *diff, struct buffer *out)
{
    const struct change *change = &diff->time.relative;

    if (!isnan(change->low))
        buffer_printf(out,
                      "%+.1f%%, and with 95%% confidence %+.1f%% to %+.1f%%, going by how %" PRId64
                      " and %" PRId64 " steps after warm-up vary. Whole runs can vary more.",
                      100 * change->value, 100 * change->low, 100 * change->high,
                      diff->jobs[BEFORE].summary.step_time.count,
                      diff->jobs[AFTER].summary.step_time.count);
}

bool headline_add_work(const struct diff *diff, struct buffer *out)
{
    int64_t steps = diff->jobs[BEFORE].summary.step_count;

    if (diff->step_counts_differ)
        buffer_printf(out, "The first trace holds %" PRId64 " step%s, and the second %" PRId64 ".",
                      steps, steps == 1 ? "" : "s", diff->jobs[AFTER].summary.step_count);
    else if (diff->call_growth != 0)
        buffer_printf(out, "The second trace has %.0f%% %s calls of the same kernels.",
                      MIN(100 * fabs(diff->call_growth), diff->call_growth < 0 ? 99 : INFINITY),
                      diff->call_growth < 0 ? "fewer" : "more");
    return diff_work_differs(diff);
}
