#include "report/comparison/row_tables.h"

#include <inttypes.h>

#include "report/stats_table.h"

/* A struct row_change is the row, and `arg` is a side. */

struct context {
    const struct result *const *results;
    const int64_t *sharers;
};

static const struct row_figures *on(const struct table_cursor *at, enum side side)
{
    const struct row_change *change = at->row;
    return &change->on[side];
}

/* A name that one job lacks is displayed as having taken no energy there. */
static struct table_cell energy_on(const struct table_cursor *at, enum side side,
                                   enum energy_figure figure)
{
    const struct context *context = at->context;

    if (!on(at, side)->row)
        return at->form == FORM_JSON ? table_unknown() : table_number(0);
    struct table_cell cell = stats_table_energy(context->results[side], on(at, side)->row, figure);
    return cell.type == CELL_NUMBER ? table_number(cell.number / (double)context->sharers[side])
                                    : cell;
}

static struct table_cell name(struct table_cursor *at)
{
    const struct row_change *change = at->row;
    return table_symbol(at, change->name);
}

static struct table_cell time_change(struct table_cursor *at)
{
    const struct row_change *change = at->row;
    return table_integer(change->time);
}

static struct table_cell from_count(struct table_cursor *at)
{
    const struct row_change *change = at->row;
    return table_integer(change->from_count);
}

static struct table_cell from_speed(struct table_cursor *at)
{
    const struct row_change *change = at->row;
    return table_integer(change->from_speed);
}

static struct table_cell count(struct table_cursor *at)
{
    return table_count(on(at, at->arg)->count);
}

static struct table_cell both_counts(struct table_cursor *at)
{
    return table_printf(at, "%7" PRId64 " > %7" PRId64, on(at, BEFORE)->count,
                        on(at, AFTER)->count);
}

static struct table_cell total(struct table_cursor *at)
{
    return table_count(on(at, at->arg)->time);
}

static struct table_cell joules(struct table_cursor *at)
{
    return energy_on(at, at->arg, FIGURE_JOULES);
}

static struct table_cell energy_error(struct table_cursor *at)
{
    return energy_on(at, at->arg, FIGURE_ERROR);
}

static struct table_cell energy_basis(struct table_cursor *at)
{
    return energy_on(at, at->arg, FIGURE_BASIS);
}

static struct table_cell energy_change(struct table_cursor *at)
{
    return table_number(table_cell_value(energy_on(at, AFTER, FIGURE_JOULES)) -
                        table_cell_value(energy_on(at, BEFORE, FIGURE_JOULES)));
}

enum { ENERGY = 1 }; /* a column group */

static const struct table_column change_columns[] = {
    {"name", "Name", UNIT_NAME, 24, name, .gap = 1},
    {"change_ns", "Change", UNIT_FINE_NS, 11, time_change, .flags = COLUMN_SIGNED, .place = 3},
    {"from_count_ns", "From count", UNIT_NS, 10, from_count, .flags = COLUMN_SIGNED},
    {"from_speed_ns", "From speed", UNIT_NS, 10, from_speed, .flags = COLUMN_SIGNED},
    {NULL, "Count", UNIT_COUNT, 17, .get = both_counts},
    {"before.count", .get = count, BEFORE},
    {"before.total_ns", "Before", UNIT_FINE_NS, 10, total, BEFORE, .place = 1},
    {"before.energy_j", "Energy was", UNIT_JOULES, 10, joules, BEFORE, .group = ENERGY, .gap = 1},
    {"before.energy_error_j", .get = energy_error, BEFORE},
    {"before.energy_basis", .get = energy_basis, BEFORE},
    {"after.count", .get = count, AFTER},
    {"after.total_ns", "After", UNIT_FINE_NS, 10, total, AFTER, .place = 2},
    {"after.energy_j", .get = joules, AFTER},
    {"after.energy_error_j", .get = energy_error, AFTER},
    {"after.energy_basis", .get = energy_basis, AFTER},
    {NULL, "change", UNIT_JOULES, 11, energy_change, .flags = COLUMN_SIGNED, .group = ENERGY},
};

/* A displayed table has only the names that changed, and has energy only if one of those does. */
static void write_changes(const struct diff *diff, const struct table_writer *writer,
                          const char *key, const char *title, const struct row_changes *changes)
{
    struct context context = {diff->results, changes->sharers};
    struct data_table table = {key, title, TABLE_COLUMNS(change_columns), .context = &context,
                               .one_line_per_row = true};
    struct table_cursor at = data_table_cursor(&table, writer);

    FOR_EACH(change, changes->list) {
        if (change->time == 0 && change->from_count == 0 && writer->form != FORM_JSON)
            continue;
        if (writer->top && table.rows.count == writer->top) {
            buffer_add_text(&table.footer, "       and more; --top 0 shows all");
            break;
        }
        ARRAY_PUSH(table.rows, change);
        at.row = change;
        if (writer->form == FORM_JSON ||
            table_cell_value(energy_on(&at, BEFORE, FIGURE_JOULES)) > 0 ||
            table_cell_value(energy_on(&at, AFTER, FIGURE_JOULES)) > 0)
            table.groups = ENERGY;
    }
    if (changes->sharers[BEFORE] != changes->sharers[AFTER])
        buffer_add_text(&table.subtitle, "for one rank or GPU");
    data_table_write(&table, writer);
}

void row_tables_write(const struct diff *diff, const struct table_writer *writer)
{
    for (const struct stats_kind *kind = stats_kinds; kind->key; kind++) {
        if (kind->instant)
            continue;
        struct row_changes changes = {.sharers = {1, 1}};
        if (diff->results[BEFORE])
            changes =
                row_changes_of_events(diff->results, kind->ranges ? FOLDED_RANGES : kind->stats);
        write_changes(diff, writer, kind->key, kind->title, &changes);
        free(changes.list.at);
        if (kind->stats == EVENT_KERNEL)
            write_changes(diff, writer, "operators", "Operators, by GPU time", &diff->operators);
    }
}
