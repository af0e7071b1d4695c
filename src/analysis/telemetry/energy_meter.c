#include "analysis/telemetry/energy_meter.h"

#include <math.h>
#include <string.h>

#include "analysis/stats/gap_detector.h"
#include "analysis/stats/sums.h"
#include "analysis/telemetry/update_period.h"

/* The three series come in separate batches. Points wait this long to be merged in time order. */
#define ARRIVAL_SKEW (2 * SECOND)
/* Utilisation trails the work by up to this, and power takes as long to fall. */
#define SETTLING SECOND
#define COUNTER_STEP_SECONDS 0.1
#define COUNTER_TOLERANCE 0.05
#define SHORTEST_COUNTER_SPAN SECOND
/* Readings further apart than the sensor's own updates can fall in step with the load, and then see
 * only its peaks or its troughs. Those are within this factor of its mean. */
#define DENSE_READINGS (150 * MILLISECOND)
#define ALIASING_FACTOR 10
#define SUSTAINABLE 1.2 /* of the power limit */
#define MOST_WATTS 1e5

enum { SETTLE_AT = 256 };

struct point {
    int64_t time;
    int64_t value;
};

struct queue {
    ARRAY(struct point) points;
    size_t next;
};

struct amount {
    double joules;
    int64_t time;
};

enum { UTILISATION, POWER, COUNTER, QUEUES }; /* at equal times, in this order */

struct energy_meter {
    struct queue queues[QUEUES];
    int64_t newest;
    int64_t first, now;
    int64_t interval; /* that was asked for */
    int64_t baseline, command_start, command_end;

    struct gap_detector gap_detector;
    struct point power; /* the last; its time is UNKNOWN before the first */
    int64_t readings;
    double peak_watts, limit_watts;
    struct amount integral;
    double variance; /* of the integral, from what power may have done between readings */
    struct update_times updates;

    struct point counter;
    struct amount integral_at_counter;
    struct amount counted;          /* over stretches in which the counter behaved */
    struct amount integral_counted; /* the integral over those same stretches */
    struct amount compared;         /* the counter, over those of them with no gap in power */
    double integral_compared;
    int64_t resets;
    bool counter_distrusted;

    int64_t idle_since;
    struct amount idle, idle_older, idle_recent; /* the last two count only if idleness lasts */
    struct amount before, during, after;         /* the command */
};

static void add_amount(struct amount *to, struct amount more)
{
    to->joules += more.joules;
    to->time += more.time;
}

static double mean_watts(struct amount amount)
{
    return amount.time > 0 ? amount.joules / clock_seconds(amount.time) : NAN;
}

struct energy_meter *energy_meter_new(const struct job *job)
{
    struct energy_meter *meter = memory_new(sizeof *meter);

    meter->first = meter->power.time = meter->counter.time = meter->idle_since = UNKNOWN;
    meter->command_start = meter->command_end = TIME_MAX;
    meter->interval = job->interval;
    meter->gap_detector = gap_detector_new(job->interval, METRIC_POWER);
    energy_meter_set_job(meter, job);
    return meter;
}

void energy_meter_set_job(struct energy_meter *meter, const struct job *job)
{
    meter->baseline = job->baseline;
    if (job->command_start != UNKNOWN)
        meter->command_start = MIN(meter->command_start, job->command_start);
    if (job->command_end != UNKNOWN)
        meter->command_end = meter->command_end == TIME_MAX
                                 ? job->command_end
                                 : MAX(meter->command_end, job->command_end);
}

void energy_meter_add(struct energy_meter *meter, const struct samples *samples, size_t column)
{
    enum metric metric = samples->metric[column];

    for (size_t row = 0; metric == METRIC_POWER_LIMIT && row < samples->rows; row++)
        meter->limit_watts =
            fmax(meter->limit_watts,
                 metric_in_units(metric, (double)samples->value[row * samples->width + column]));
    if (metric != METRIC_UTIL && metric != METRIC_POWER && metric != METRIC_ENERGY)
        return;

    struct queue *queue = &meter->queues[metric == METRIC_UTIL    ? UTILISATION
                                         : metric == METRIC_POWER ? POWER
                                                                  : COUNTER];
    ARRAY_RESERVE(queue->points, queue->points.count + samples->rows);
    struct point *end = queue->points.at + queue->points.count;
    for (size_t row = 0; row < samples->rows; row++) {
        int64_t value = samples->value[row * samples->width + column];
        if (value >= 0)
            *end++ = (struct point){samples->time[row], value};
    }
    queue->points.count = (size_t)(end - queue->points.at);
    meter->newest = MAX(meter->newest, samples->time[samples->rows - 1]);
}

static void take_utilisation(struct energy_meter *meter, struct point point)
{
    if (point.value > 0) {
        meter->idle_since = UNKNOWN;
        meter->idle_older = meter->idle_recent = (struct amount){0};
    } else if (meter->idle_since == UNKNOWN) {
        meter->idle_since = point.time;
    }
}

static void add_step(struct energy_meter *meter, int64_t from, struct amount step)
{
    int64_t middle = from + step.time / 2;

    add_amount(&meter->integral, step);
    if (meter->baseline)
        add_amount(middle < meter->command_start ? &meter->before
                   : middle < meter->command_end ? &meter->during
                                                 : &meter->after,
                   step);
    if (meter->idle_since == UNKNOWN || from < meter->idle_since + SETTLING)
        return;
    if (meter->idle_recent.time >= SETTLING) {
        add_amount(&meter->idle, meter->idle_older);
        meter->idle_older = meter->idle_recent;
        meter->idle_recent = (struct amount){0};
    }
    add_amount(&meter->idle_recent, step);
}

static double to_watts(int64_t stored)
{
    return (double)stored * 1e-3;
}

static void take_power(struct energy_meter *meter, struct point point)
{
    struct point last = meter->power;

    meter->power = point;
    meter->peak_watts = MAX(meter->peak_watts, to_watts(point.value));
    if (last.time == UNKNOWN || gap_detector_is_gap(&meter->gap_detector, point.time - last.time))
        return;

    int64_t wait = point.time - last.time;
    double half_seconds = (double)wait * 0.5e-9;
    double uncertainty = to_watts(point.value - last.value) * half_seconds;
    add_step(meter, last.time,
             (struct amount){(to_watts(last.value) + to_watts(point.value)) * half_seconds, wait});
    meter->variance += uncertainty * uncertainty;
    meter->readings++;
    if (point.value != last.value)
        update_times_add(&meter->updates, point.time);
}

/* The integral has reached the last power reading. The counter was read a little later. */
static struct amount integral_until(const struct energy_meter *meter, int64_t time)
{
    struct amount integral = meter->integral;

    if (meter->power.time != UNKNOWN && time - meter->power.time <= meter->gap_detector.limit) {
        int64_t wait = time - meter->power.time;
        add_amount(&integral,
                   (struct amount){to_watts(meter->power.value) * clock_seconds(wait), wait});
    }
    return integral;
}

static void take_counter(struct energy_meter *meter, struct point point)
{
    struct point last = meter->counter;
    struct amount then = meter->integral_at_counter, now = integral_until(meter, point.time);

    meter->counter = point;
    meter->integral_at_counter = now;
    if (last.time == UNKNOWN)
        return;

    struct amount step = {metric_in_units(METRIC_ENERGY, (double)(point.value - last.value)),
                          point.time - last.time};
    struct amount integral = {now.joules - then.joules, now.time - then.time};
    if (step.joules < 0 || step.joules > MOST_WATTS * (clock_seconds(step.time) + 1)) {
        meter->resets++;
        return;
    }
    add_amount(&meter->counted, step);
    add_amount(&meter->integral_counted, integral);
    if ((double)integral.time >= 0.99 * (double)step.time) {
        add_amount(&meter->compared, step);
        meter->integral_compared += integral.joules;
    }
}

static void merge_until(struct energy_meter *meter, int64_t limit)
{
    for (;;) {
        int earliest = QUEUES;
        struct point point = {limit, 0};
        for (int i = QUEUES; i-- > 0;) {
            const struct queue *queue = &meter->queues[i];
            if (queue->next < queue->points.count &&
                queue->points.at[queue->next].time <= point.time) {
                point = queue->points.at[queue->next];
                earliest = i;
            }
        }
        if (earliest == QUEUES)
            return;
        meter->queues[earliest].next++;
        point.time = MAX(point.time, meter->now);
        if (earliest == UTILISATION) {
            take_utilisation(meter, point);
            continue;
        }
        meter->now = point.time;
        if (meter->first == UNKNOWN)
            meter->first = point.time;
        if (earliest == POWER)
            take_power(meter, point);
        else
            take_counter(meter, point);
    }
}

void energy_meter_next_file(struct energy_meter *meter)
{
    merge_until(meter, TIME_MAX);
    meter->counter.time = UNKNOWN;
}

void energy_meter_distrust_counter(struct energy_meter *meter)
{
    meter->counter_distrusted = true;
}

void energy_meter_settle(struct energy_meter *meter)
{
    size_t waiting = 0;

    for (int i = 0; i < QUEUES; i++)
        waiting += meter->queues[i].points.count;
    if (waiting < SETTLE_AT)
        return;
    merge_until(meter, meter->newest - ARRIVAL_SKEW);
    for (struct queue *queue = meter->queues; queue < meter->queues + QUEUES; queue++) {
        if (queue->next == 0)
            continue;
        queue->points.count -= queue->next;
        memmove(queue->points.at, queue->points.at + queue->next,
                queue->points.count * sizeof *queue->points.at);
        queue->next = 0;
    }
}

/* They may differ by the tolerance, a step of the counter, and the integral's own uncertainty. */
static bool counter_agrees(const struct energy_meter *meter)
{
    double allowed = COUNTER_TOLERANCE * meter->integral_compared +
                     COUNTER_STEP_SECONDS * meter->peak_watts + 2 * sqrt(meter->variance);
    return fabs(meter->compared.joules - meter->integral_compared) <= allowed;
}

static bool readings_overrule_counter(const struct energy_meter *meter)
{
    int64_t interval =
        meter->interval > 0 ? meter->interval : meter->integral.time / meter->readings;

    return interval <= DENSE_READINGS ||
           (meter->limit_watts > 0 &&
            mean_watts(meter->compared) > SUSTAINABLE * meter->limit_watts) ||
           meter->compared.joules > ALIASING_FACTOR * meter->integral_compared ||
           meter->integral_compared > ALIASING_FACTOR * meter->compared.joules;
}

static void choose_source(const struct energy_meter *meter, struct energy *energy)
{
    /* The integral fills in before the counter's first reading, after its last, and at resets. */
    struct amount integral = integral_until(meter, meter->now);
    struct amount counter = {meter->counted.joules + integral.joules -
                                 meter->integral_counted.joules,
                             meter->counted.time + integral.time - meter->integral_counted.time};
    bool has_integral = meter->integral.time > 0;
    bool has_counter =
        meter->counted.joules > 0 && meter->counted.time > 0 && !meter->counter_distrusted;

    energy->integrated_joules = has_integral ? integral.joules : NAN;
    energy->counter_joules = has_counter ? counter.joules : NAN;
    energy->counter_disagrees = has_counter && has_integral && !counter_agrees(meter);
    if (has_counter && !(energy->counter_disagrees && readings_overrule_counter(meter)) &&
        (!has_integral || meter->counted.time >= SHORTEST_COUNTER_SPAN)) {
        energy->source = ENERGY_COUNTER;
        energy->joules = counter.joules;
        energy->covered = counter.time;
    } else if (has_integral) {
        energy->source = ENERGY_INTEGRATED;
        energy->joules = integral.joules;
        energy->covered = integral.time;
    }

    /* The driver may have started after the command did, or lost the GPU before it ended. */
    int64_t from = MIN(meter->first == UNKNOWN ? TIME_MAX : meter->first, meter->command_start);
    int64_t until =
        MAX(meter->now, MAX(meter->newest, meter->command_end < TIME_MAX ? meter->command_end : 0));
    energy->uncovered = MAX(until - from - energy->covered, 0);
}

static double above_idle(const struct energy *energy)
{
    double above = energy->joules - energy->idle_watts * clock_seconds(energy->covered);
    return above < 0 ? 0 : above;
}

/* Whatever disturbs a baseline raises it, so the lower of the two is the better. */
static void find_idle(const struct energy_meter *meter, struct energy *energy)
{
    struct amount idle = meter->idle;
    double gain = energy->joules / energy->integrated_joules;

    add_amount(&idle, meter->idle_older);
    add_amount(&idle, meter->idle_recent);
    if (meter->baseline) {
        energy->idle_watts = fmin(mean_watts(meter->before), mean_watts(meter->after));
        energy->command_joules = meter->during.time ? meter->during.joules * gain : NAN;
    } else if (idle.time >= SETTLING) {
        energy->idle_watts = mean_watts(idle);
    }
    energy->above_idle_joules = above_idle(energy);
}

struct energy energy_unknown(void)
{
    return (struct energy){
        .joules = NAN,
        .counter_joules = NAN,
        .integrated_joules = NAN,
        .idle_watts = NAN,
        .above_idle_joules = NAN,
        .command_joules = NAN,
        .reading_interval = UNKNOWN,
        .update_period = UNKNOWN,
    };
}

struct energy energy_meter_finish(struct energy_meter *meter)
{
    struct energy energy = energy_unknown();

    merge_until(meter, TIME_MAX);
    choose_source(meter, &energy);
    find_idle(meter, &energy);
    energy.counter_resets = meter->resets;
    if (meter->readings > 0) {
        energy.reading_interval = meter->integral.time / meter->readings;
        energy.update_period = update_period(&meter->updates, energy.reading_interval);
    }
    for (int i = 0; i < QUEUES; i++)
        free(meter->queues[i].points.at);
    free(meter);
    return energy;
}

void energy_add(struct energy *sum, const struct energy *more)
{
    int64_t uncovered = MIN(sum->uncovered + more->uncovered, TIME_MAX - 1);

    if (sum->source == ENERGY_UNKNOWN) {
        *sum = *more;
    } else if (more->source != ENERGY_UNKNOWN) {
        sum->source = sum->source == more->source ? sum->source : ENERGY_INTEGRATED;
        sum->joules += more->joules;
        sum->counter_joules = add_known(sum->counter_joules, more->counter_joules);
        sum->integrated_joules = add_known(sum->integrated_joules, more->integrated_joules);
        sum->counter_disagrees |= more->counter_disagrees;
        sum->counter_resets += more->counter_resets;
        sum->covered = MIN(sum->covered + more->covered, TIME_MAX - 1);
        sum->idle_watts = fmin(sum->idle_watts, more->idle_watts);
        sum->above_idle_joules = above_idle(sum);
        sum->command_joules += more->command_joules;
    }
    sum->uncovered = uncovered;
}
