#include "report/energy_table.h"

#include <math.h>

#include "analysis/summary.h"
#include "base/symbol.h"
#include "report/energy_text.h"
#include "report/json_put.h"

static struct table_cell kind(struct table_cursor *at)
{
    const struct portion *portion = at->row;
    return table_string(portion_kind_name(portion->kind));
}

static struct table_cell share(struct table_cursor *at)
{
    const struct portion *portion = at->row;
    return table_share(portion->joules, at->summary->apportion.measured);
}

static struct table_cell power(struct table_cursor *at)
{
    const struct portion *portion = at->row;
    bool known = !isnan(portion->error) && portion->seconds > 0;
    return table_number(known ? portion->joules / portion->seconds : NAN);
}

static struct table_cell seconds(struct table_cursor *at)
{
    const struct portion *portion = at->row;
    return table_number(portion->kind == PORTION_REMAINDER ? NAN : portion->seconds);
}

static struct table_cell with_idle(struct table_cursor *at)
{
    const struct portion *portion = at->row;
    return portion->has_idle ? table_flag(true) : table_unknown();
}

static struct table_cell names(struct table_cursor *at)
{
    const struct portion *portion = at->row;
    json_object *list = memory_checked(json_object_new_array());

    FOR_EACH(row, portion->rows)
        put(list, NULL, json_object_new_string((*row)->name));
    return table_json(list);
}

/* Of several names, the first two share the room. */
static struct table_cell label(struct table_cursor *at)
{
    const struct portion *portion = at->row;
    size_t count = portion->rows.count, named = MIN(count, 2);
    struct buffer *out = &at->scratch;

    if (portion->kind == PORTION_IDLE)
        buffer_add_text(out, "(idle)");
    else if (portion->kind == PORTION_REMAINDER)
        buffer_add_text(out, "(remainder: outside the trace, or not explained)");
    else if (portion->kind == PORTION_UNRESOLVED)
        buffer_printf(out, "(unresolved) %s%s", portion->has_idle ? "idle" : "",
                      portion->has_idle && count ? ", " : "");
    else if (portion->kind == PORTION_GROUP)
        buffer_add_text(out, "(together) ");
    for (size_t i = 0; i < named; i++) {
        buffer_add_text(out, i ? ", " : "");
        symbol_add_short(out, portion->rows.at[i]->name,
                         portion->kind == PORTION_ROW ? at->room : MAX(at->room, 50) / 2 - 13);
    }
    if (count > named)
        buffer_printf(out, " and %zu more", count - named);
    return table_scratch(at);
}

static const struct table_column columns[] = {
    {"kind", .get = kind},
    {NULL, "Share", UNIT_SHARE, 6, .get = share},
    {"energy_j", "Energy", UNIT_JOULES, 9, TABLE_FIELD(struct portion, joules)},
    {"energy_error_j", "±", UNIT_JOULES, 9, TABLE_FIELD(struct portion, error),
     .text_heading = "+/-"},
    {NULL, "Power", UNIT_WATTS, 9, .get = power},
    {"time_s", .get = seconds},
    {"with_idle", .get = with_idle},
    {"names", .get = names},
    {NULL, "Name", UNIT_NAME, 39, label, .gap = 1},
};

static void describe_sensor(const struct summary *summary, struct buffer *out)
{
    FOR_EACH(gpu, summary->devices) {
        const struct response *response = &(*gpu)->response;
        if (!response->clear)
            continue;
        buffer_printf(out, "; the sensor %s %s",
                      response->fades ? "settles in about" : "averages over",
                      units_duration(response->window).text);
        return;
    }
}

/* `top` limits only the portions of named work: idle time and the remainder are always drawn. */
static void add_rows(struct data_table *table, const struct apportion *apportion, size_t top)
{
    ARRAY(const struct portion *) beyond = {0};
    size_t named = 0;
    double joules = 0;

    FOR_EACH(portion, apportion->portions) {
        if (portion->kind <= PORTION_GROUP && top && named++ >= top)
            ARRAY_PUSH(beyond, portion);
        else
            ARRAY_PUSH(table->rows, portion);
    }
    FOR_EACH(portion, beyond) {
        ARRAY_PUSH(table->rows, *portion);
        joules += (*portion)->joules;
    }
    table->left_out = beyond.count;
    if (beyond.count)
        buffer_printf(&table->footer, "       and %zu more, with %s; --top 0 shows all",
                      beyond.count, units_joules(joules).text);
    free((void *)beyond.at);
}

void energy_table_write(const struct table_writer *writer)
{
    const struct summary *summary = writer->summary;
    struct data_table table = {"energy_breakdown", "GPU energy", TABLE_COLUMNS(columns)};

    buffer_add_text(&table.subtitle, units_joules(summary->apportion.measured).text);
    energy_text_add_caveats(summary, &table.subtitle);
    describe_sensor(summary, &table.subtitle);
    /* JSON has every portion, so that they add up. */
    add_rows(&table, &summary->apportion, writer->form == FORM_JSON ? 0 : writer->top);
    data_table_write(&table, writer);
}
