#include "report/comparison/gate_report.h"

#include <inttypes.h>
#include <math.h>

#include "report/data_table.h"

static struct quantity format(const struct gate_check *check, enum side side)
{
    bool is_time = check->figure == GATE_STEP_TIME || check->figure == GATE_TIME;
    return table_format(is_time ? UNIT_FINE_NS : UNIT_JOULES, check->values[side], false);
}

void gate_report_describe(const struct gate_check *check, struct buffer *out)
{
    static const char *const verbs[] = {"passes", "is inconclusive", "fails"};
    const struct change *change = &check->change;

    buffer_printf(out, "%s>%g%% %s", gate_figure_name(check->figure), 100 * check->limit,
                  verbs[check->outcome]);
    if (*check->obstacle) {
        buffer_printf(out, ". %s", check->obstacle);
        return;
    }
    buffer_printf(out, ": %s, then %s, is %+.1f%%", format(check, BEFORE).text,
                  format(check, AFTER).text, 100 * change->value);
    if (!isnan(change->low))
        buffer_printf(out, " (%+.1f%% to %+.1f%%)", 100 * change->low, 100 * change->high);
    buffer_add_char(out, '.');
    if (check->outcome == GATE_INCONCLUSIVE && check->steps_needed > 0)
        buffer_printf(out, " About %" PRId64 " steps in each job would settle it.",
                      check->steps_needed);
    else if (check->outcome == GATE_INCONCLUSIVE)
        buffer_add_text(out,
                        " That is so near the limit that a million steps would not settle it.");
}

void gate_report_put(json_object *root, const struct gate *gate)
{
    json_object *entry = put(root, "gate", json_object_new_object());

    put_text(entry, "outcome", gate_outcome_name(gate_outcome(gate)));
    json_object *list = put(entry, "checks", json_object_new_array());
    FOR_EACH(check, gate->checks) {
        struct buffer message = {0};
        entry = put(list, NULL, json_object_new_object());
        put_text(entry, "figure", gate_figure_name(check->figure));
        put_number(entry, "limit_pct", 100 * check->limit);
        put_text(entry, "outcome", gate_outcome_name(check->outcome));
        if (!*check->obstacle)
            put_change(entry, check->change);
        put_count(entry, "steps_needed", check->steps_needed > 0 ? check->steps_needed : -1);
        gate_report_describe(check, &message);
        put_text(entry, "message", buffer_text(&message));
        buffer_free(&message);
    }
}
