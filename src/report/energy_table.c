#include "report/energy_table.h"

#include <math.h>

#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "report/energy_text.h"

enum { FIGURES_WIDTH = 38, SHORTEST_NAME = 40 };

void energy_table_name(const struct portion *portion, size_t width, struct buffer *out)
{
    size_t count = portion->rows.count, named = MIN(count, 2);

    if (portion->kind == PORTION_IDLE || portion->kind == PORTION_REMAINDER)
        buffer_add_text(out, portion->kind == PORTION_IDLE
                                 ? "(idle)"
                                 : "(remainder: outside the trace, or not explained)");
    else if (portion->kind == PORTION_UNRESOLVED)
        buffer_printf(out, "(unresolved) %s%s", portion->has_idle ? "idle" : "",
                      portion->has_idle && count ? ", " : "");
    else if (portion->kind == PORTION_GROUP)
        buffer_add_text(out, "(together) ");
    for (size_t i = 0; i < named; i++) {
        buffer_add_text(out, i ? ", " : "");
        symbol_add_short(out, portion->rows.at[i]->name,
                         portion->kind == PORTION_ROW ? width : MAX(width, 50) / 2 - 13);
    }
    if (count > named)
        buffer_printf(out, " and %zu more", count - named);
}

static void add_sensor(const struct summary *summary, struct buffer *out)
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

void energy_table_add(const struct summary *summary, const struct table_options *options,
                      struct buffer *out)
{
    const struct apportion *apportion = &summary->apportion;
    size_t rows = 0;
    double left_out = 0;

    if (apportion->portions.count == 0)
        return;
    buffer_printf(out, "\nGPU energy: %s", units_joules(apportion->measured).text);
    energy_text_add_caveats(summary, out);
    add_sensor(summary, out);
    buffer_printf(out, "\n%6s %9s %9s %9s  Name\n", "Share", "Energy", "+/-", "Power");
    FOR_EACH(portion, apportion->portions) {
        if (portion->kind <= PORTION_GROUP && options->top && rows++ >= options->top) {
            left_out += portion->joules;
            continue;
        }
        struct quantity watts = {"-"};
        if (!isnan(portion->error) && portion->seconds > 0)
            TEXT_FORMAT(watts.text, "%.0f W", portion->joules / portion->seconds);
        buffer_printf(out, "%5.1f%% %9s %9s %9s  ",
                      100 * portion->joules / fmax(apportion->measured, 1e-9),
                      units_joules(portion->joules).text,
                      isnan(portion->error) ? "-" : units_joules(portion->error).text, watts.text);
        energy_table_name(
            portion, MAX(options->width, FIGURES_WIDTH + SHORTEST_NAME) - FIGURES_WIDTH - 1, out);
        buffer_add_char(out, '\n');
    }
    if (options->top && rows > options->top)
        buffer_printf(out, "       and %zu more, with %s; --top 0 shows all\n", rows - options->top,
                      units_joules(left_out).text);
}

void energy_table_put(json_object *root, const struct summary *summary)
{
    json_object *list = put(root, "energy_breakdown", json_object_new_array());

    FOR_EACH(portion, summary->apportion.portions) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "kind", portion_kind_name(portion->kind));
        put_number(entry, "energy_j", portion->joules);
        put_number(entry, "energy_error_j", portion->error);
        put_number(entry, "time_s", portion->kind == PORTION_REMAINDER ? NAN : portion->seconds);
        if (portion->has_idle)
            put_flag(entry, "with_idle", true);
        json_object *names = put(entry, "names", json_object_new_array());
        FOR_EACH(row, portion->rows)
            put(names, NULL, json_object_new_string((*row)->name));
    }
}
