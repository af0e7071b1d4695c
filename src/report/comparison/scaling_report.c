#include "report/comparison/scaling_report.h"

#include <math.h>

#include "analysis/result/driver.h"

#define WORTH_EXPLAINING 0.05 /* of the larger job's time */
#define MOST 0.5

static void add_speedup(const struct scaling *scaling, struct buffer *out)
{
    static const char *const subjects[] = {[BASIS_MEDIAN_STEP] = "the median step takes",
                                           [BASIS_TRACED_TIME] = "the trace lasts",
                                           [BASIS_DURATION] = "the job lasts"};

    buffer_printf(out, "On %d GPU%s %s %s, against %s on %d: ", scaling->gpus[AFTER],
                  scaling->gpus[AFTER] > 1 ? "s" : "", subjects[scaling->basis],
                  units_time(scaling->time[AFTER]).text, units_time(scaling->time[BEFORE]).text,
                  scaling->gpus[BEFORE]);
    if (scaling->larger == AFTER)
        buffer_printf(out, "a speed-up of %.2f, and an efficiency of %.0f%%.", scaling->speedup,
                      100 * scaling->efficiency);
    else
        buffer_printf(out, "the larger job has a speed-up of %.2f, and an efficiency of %.0f%%.",
                      1 / scaling->speedup, 100 / scaling->efficiency);
}

/* Names the one or two parts that lost most of the time. */
static void add_losses(const struct scaling *scaling, struct buffer *out)
{
    static const char *const phrases[] = {[SCALING_WORK] = "more work for the GPUs in all",
                                          [SCALING_NO_GPU_BUSY] = "time in which no GPU worked",
                                          [SCALING_IMBALANCE] = "imbalance between the GPUs",
                                          [SCALING_COMMUNICATION] = "communication",
                                          [SCALING_WAITING] = "waiting for the host or for peers"};
    const struct scaling_part *parts = scaling->parts;
    double lost = 0, losses = 0;

    for (size_t i = 0; i < scaling->part_count; i++) {
        lost += parts[i].lost;
        losses += fmax(parts[i].lost, 0);
    }
    if (lost < WORTH_EXPLAINING * (double)scaling->time[scaling->larger])
        return;
    bool has_second = parts[0].lost <= MOST * losses;
    buffer_printf(out, " The rest goes %s to %s%s%s.",
                  has_second && parts[0].lost + parts[1].lost <= MOST * losses ? "partly"
                                                                               : "mostly",
                  phrases[parts[0].kind], has_second ? " and to " : "",
                  has_second ? phrases[parts[1].kind] : "");
}

/* Whether the time with no GPU working is known not to have shrunk as the rest did. */
static bool is_idleness_serial(const struct scaling *scaling)
{
    double efficiency = scaling->larger == AFTER ? scaling->efficiency : 1 / scaling->efficiency;

    /* With no parts, only the efficiency shows it: all the work cannot have lost that much. */
    if (scaling->part_count == 0)
        return scaling->no_gpu_busy - efficiency > WORTH_EXPLAINING || scaling->driver_seconds > 0;
    return scaling->parts[0].kind == SCALING_NO_GPU_BUSY &&
           scaling->parts[0].lost >= WORTH_EXPLAINING * (double)scaling->time[scaling->larger];
}

static void add_idleness(const struct diff *diff, struct buffer *out)
{
    const struct scaling *scaling = &diff->scaling;

    buffer_printf(out, " No GPU worked for %.0f%% of the %stime", 100 * scaling->no_gpu_busy,
                  scaling->larger == AFTER ? "" : "larger job's ");
    if (scaling->driver_seconds > 0) {
        const struct result *result = diff->jobs[scaling->larger].result;
        const struct places *places = &result->accounts.sampled.driver;
        buffer_printf(out, ", %s", driver_words(result));
        if (places->count > 0 && places->at[0].share > MOST)
            buffer_printf(out, ", mostly in %s", places->at[0].description);
    }
    buffer_add_text(out, is_idleness_serial(scaling) ? ". More GPUs cannot shorten that." : ".");
}

void scaling_report_describe(const struct diff *diff, struct buffer *out)
{
    const struct scaling *scaling = &diff->scaling;
    bool is_mostly_idle = scaling->no_gpu_busy > MOST ||
                          (scaling->driver_seconds > 0 && !isnan(scaling->no_gpu_busy));

    add_speedup(scaling, out);
    if (!is_mostly_idle || (scaling->part_count && scaling->parts[0].kind != SCALING_NO_GPU_BUSY))
        add_losses(scaling, out);
    if (is_mostly_idle)
        add_idleness(diff, out);
    if (!isnan(scaling->weak_efficiency))
        buffer_printf(out,
                      " Each GPU works about as long as before. If it kept its batch, so that more "
                      "gets done, the efficiency is %.0f%%.",
                      100 * scaling->weak_efficiency);
}

/* A struct scaling_part is the row. */

static struct table_cell name(struct table_cursor *at)
{
    const struct scaling_part *part = at->row;
    return table_string(at->form == FORM_JSON ? scaling_part_name(part->kind)
                                              : scaling_part_words(part->kind));
}

static struct table_cell time_on(struct table_cursor *at)
{
    const struct scaling_part *part = at->row;
    return table_integer(llround(at->arg == SIDES ? part->lost : part->time[at->arg]));
}

static const struct table_column columns[] = {
    {"part", "Part", UNIT_NAME, 24, name, .gap = 1},
    {"before_ns", "Before", UNIT_NS, 10, time_on, .arg = BEFORE},
    {"after_ns", "After", UNIT_NS, 10, time_on, .arg = AFTER},
    {"lost_ns", "Over ideal", UNIT_NS, 11, time_on, SIDES, .flags = COLUMN_SIGNED},
};

void scaling_report_write_table(const struct diff *diff, const struct table_writer *writer)
{
    const struct scaling *scaling = &diff->scaling;
    struct data_table table = {"parts", "Scaling", TABLE_COLUMNS(columns)};

    for (size_t i = 0; i < scaling->part_count; i++)
        ARRAY_PUSH(table.rows, &scaling->parts[i]);
    buffer_printf(&table.subtitle, "one GPU's time in %s",
                  scaling->basis == BASIS_MEDIAN_STEP ? "a step"
                  : scaling->basis == BASIS_DURATION  ? "the job"
                                                      : "the trace");
    data_table_write(&table, writer);
}

void scaling_report_put(json_object *root, const struct diff *diff)
{
    const struct scaling *scaling = &diff->scaling;
    json_object *entry = put(root, "scaling", json_object_new_object());
    struct table_writer writer = table_json_writer(NULL, 0, entry);

    put_count(entry, "gpus_before", scaling->gpus[BEFORE]);
    put_count(entry, "gpus_after", scaling->gpus[AFTER]);
    put_text(entry, "of", (const char *[]){"step", "trace", "job"}[scaling->basis]);
    put_number(entry, "speedup", scaling->speedup);
    put_number(entry, "efficiency", scaling->efficiency);
    put_number(entry, "weak_efficiency", scaling->weak_efficiency);
    put_number(entry, "no_gpu_busy_pct", 100 * scaling->no_gpu_busy);
    put_number(entry, "driver_s", scaling->driver_seconds > 0 ? scaling->driver_seconds : NAN);
    scaling_report_write_table(diff, &writer);
}
