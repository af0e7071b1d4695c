#include "report/energy_table.h"

#include <math.h>

#include "analysis/result/result.h"
#include "base/symbol.h"
#include "report/energy_text.h"
#include "report/json_put.h"

static struct table_cell kind(struct table_cursor *at)
{
    const struct energy_part *part = at->row;
    return table_string(energy_part_kind_name(part->kind));
}

static struct table_cell share(struct table_cursor *at)
{
    const struct energy_part *part = at->row;
    return table_share(part->joules, at->result->attribution.measured);
}

static struct table_cell power(struct table_cursor *at)
{
    const struct energy_part *part = at->row;
    bool known = !isnan(part->error) && part->seconds > 0;
    return table_number(known ? part->joules / part->seconds : NAN);
}

static struct table_cell seconds(struct table_cursor *at)
{
    const struct energy_part *part = at->row;
    return table_number(part->kind == PART_REMAINDER ? NAN : part->seconds);
}

static struct table_cell with_idle(struct table_cursor *at)
{
    const struct energy_part *part = at->row;
    return part->has_idle ? table_flag(true) : table_unknown();
}

static struct table_cell names(struct table_cursor *at)
{
    const struct energy_part *part = at->row;
    json_object *list = memory_checked(json_object_new_array());

    FOR_EACH(row, part->rows)
        put(list, NULL, json_object_new_string((*row)->name));
    return table_json(list);
}

/* Of several names, the first two share the room. */
static struct table_cell label(struct table_cursor *at)
{
    const struct energy_part *part = at->row;
    size_t count = part->rows.count, named = MIN(count, 2);
    struct buffer *out = &at->scratch;

    if (part->kind == PART_IDLE)
        buffer_add_text(out, "(idle)");
    else if (part->kind == PART_REMAINDER)
        buffer_add_text(out, "(remainder: outside the trace, or not explained)");
    else if (part->kind == PART_UNRESOLVED)
        buffer_printf(out, "(unresolved) %s%s", part->has_idle ? "idle" : "",
                      part->has_idle && count ? ", " : "");
    else if (part->kind == PART_GROUP)
        buffer_add_text(out, "(together) ");
    for (size_t i = 0; i < named; i++) {
        buffer_add_text(out, i ? ", " : "");
        symbol_add_short(out, part->rows.at[i]->name,
                         part->kind == PART_ROW ? at->room : MAX(at->room, 50) / 2 - 13);
    }
    if (count > named)
        buffer_printf(out, " and %zu more", count - named);
    return table_scratch(at);
}

static const struct table_column columns[] = {
    {"kind", .get = kind},
    {NULL, "Share", UNIT_SHARE, 6, .get = share},
    {"energy_j", "Energy", UNIT_JOULES, 9, TABLE_FIELD(struct energy_part, joules)},
    {"energy_error_j", "±", UNIT_JOULES, 9, TABLE_FIELD(struct energy_part, error),
     .text_heading = "+/-"},
    {NULL, "Power", UNIT_WATTS, 9, .get = power},
    {"time_s", .get = seconds},
    {"with_idle", .get = with_idle},
    {"names", .get = names},
    {NULL, "Name", UNIT_NAME, 39, label, .gap = 1},
};

static void describe_sensor(const struct result *result, struct buffer *out)
{
    FOR_EACH(gpu, result->telemetry.devices) {
        const struct sensor_model *sensor = result_sensor_model(result, (*gpu)->device.id);
        if (!sensor || !sensor->clear)
            continue;
        buffer_printf(out, "; the sensor %s %s",
                      sensor->exponential ? "settles in about" : "averages over",
                      units_duration(sensor->window).text);
        return;
    }
}

/* `top` limits only the portions of named work: idle time and the remainder are always drawn. */
static void add_rows(struct data_table *table, const struct energy_attribution *attribution,
                     size_t top)
{
    ARRAY(const struct energy_part *) beyond = {0};
    size_t named = 0;
    double joules = 0;

    FOR_EACH(part, attribution->parts) {
        if (part->kind <= PART_GROUP && top && named++ >= top)
            ARRAY_PUSH(beyond, part);
        else
            ARRAY_PUSH(table->rows, part);
    }
    FOR_EACH(part, beyond) {
        ARRAY_PUSH(table->rows, *part);
        joules += (*part)->joules;
    }
    table->left_out = beyond.count;
    if (beyond.count)
        buffer_printf(&table->footer, "       and %zu more, with %s; --top 0 shows all",
                      beyond.count, units_joules(joules).text);
    free((void *)beyond.at);
}

void energy_table_write(const struct table_writer *writer)
{
    const struct result *result = writer->result;
    struct data_table table = {"energy_breakdown", "GPU energy", TABLE_COLUMNS(columns)};

    buffer_add_text(&table.subtitle, units_joules(result->attribution.measured).text);
    energy_text_add_caveats(result, &table.subtitle);
    describe_sensor(result, &table.subtitle);
    if (writer->form == FORM_HTML)
        buffer_add_text(&table.subtitle, ". ± is the fit's error. It leaves out the sensor's own "
                                         "gain error, which is often 5%.");
    /* JSON has every portion, so that they add up. */
    add_rows(&table, &result->attribution, writer->form == FORM_JSON ? 0 : writer->top);
    data_table_write(&table, writer);
}
