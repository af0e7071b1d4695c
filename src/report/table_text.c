#include "report/table_text.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* Where a column goes on a line. */
struct slot {
    const struct table_column *column;
    size_t gap, width;
};

struct layout {
    const struct data_table *table;
    struct table_cursor at;
    ARRAY(struct slot) slots;
    const struct table_column *own_line; /* or NULL */
    size_t terminal_width;
    struct buffer *out;
    size_t line_start; /* in `out` */
};

static size_t rows_drawn(const struct data_table *table)
{
    return table->rows.count - table->left_out;
}

static const char *full_heading(const struct table_column *column)
{
    return column->text_heading ? column->text_heading : column->heading;
}

static const char *lower_heading(const struct table_column *column)
{
    const char *newline = strchr(full_heading(column), '\n');
    return newline ? newline + 1 : full_heading(column);
}

static size_t fitted_width(struct layout *layout, const struct table_column *column)
{
    size_t width = text_width(lower_heading(column));

    for (size_t i = 0; i < rows_drawn(layout->table); i++) {
        struct table_cell cell = data_table_cell(&layout->at, column, layout->table->rows.at[i]);
        if (cell.type == CELL_TEXT)
            width = MAX(width, text_width(cell.text));
    }
    return MIN(width, column->width);
}

static void place_columns(struct layout *layout, const struct table_writer *writer)
{
    struct table_columns columns = data_table_columns(layout->table, writer);

    FOR_EACH(each, columns.list) {
        const struct table_column *column = *each;
        struct slot slot = {column, column->gap + (layout->slots.count > 0),
                            column->flags & COLUMN_FIT ? fitted_width(layout, column)
                                                       : column->width};
        if (column->flags & COLUMN_OWN_LINE)
            layout->own_line = column;
        else
            ARRAY_PUSH(layout->slots, slot);
    }
    free((void *)columns.list.at);
}

static void add_spaces(struct buffer *out, size_t count)
{
    memset(buffer_reserve(out, count), ' ', count);
    out->size += count;
}

static void end_line(struct layout *layout)
{
    buffer_add_char(layout->out, '\n');
    layout->line_start = layout->out->size;
}

static size_t line_width(const struct layout *layout)
{
    return text_width(buffer_text(layout->out) + layout->line_start);
}

/* A text that is too long is cut; a number is not, and pushes the rest of its line along. A NULL
 * text is a blank. */
static void add_text(struct layout *layout, const struct slot *slot, const char *text)
{
    bool last = slot == &layout->slots.at[layout->slots.count - 1];
    struct buffer *out = layout->out;

    if (!text) {
        add_spaces(out, last ? 0 : slot->gap + slot->width);
        return;
    }
    add_spaces(out, slot->gap);
    if (slot->column->unit >= UNIT_ID) {
        add_spaces(out, slot->width - MIN(text_width(text), slot->width));
        text_add_printable(out, text, SIZE_MAX);
    } else if (slot->column->unit == UNIT_NAME || slot->width == 0) {
        text_add_printable(out, text, SIZE_MAX);
    } else {
        size_t used = text_add_printable(out, text, slot->width);
        add_spaces(out, last ? 0 : slot->width - used);
    }
}

static void add_number(struct buffer *out, const struct slot *slot, double value)
{
    const struct table_column *column = slot->column;
    struct quantity number = table_format(column->unit, value, column->flags & COLUMN_SIGNED);
    size_t length = strlen(number.text);

    add_spaces(out, slot->gap + slot->width - MIN(length, slot->width));
    buffer_add(out, number.text, length);
}

static void add_cell(struct layout *layout, const struct slot *slot, struct table_cell cell)
{
    if (cell.type == CELL_TEXT)
        add_text(layout, slot, cell.text);
    else if (cell.type == CELL_UNKNOWN)
        add_text(layout, slot, slot->column->flags & COLUMN_BLANK ? NULL : "-");
    else
        add_number(layout->out, slot, table_cell_value(cell));
}

/* An upper heading ends where its column does, and may reach over the columns before. */
static void add_upper_headings(struct layout *layout)
{
    size_t end = 0;

    FOR_EACH(slot, layout->slots) {
        const char *heading = full_heading(slot->column), *newline = strchr(heading, '\n');
        end += slot->gap + slot->width;
        if (newline)
            buffer_printf(layout->out, "%*.*s", (int)(end - MIN(line_width(layout), end)),
                          (int)(newline - heading), heading);
    }
    if (line_width(layout) > 0)
        end_line(layout);
}

static void add_headings(struct layout *layout)
{
    add_upper_headings(layout);
    FOR_EACH(slot, layout->slots) {
        const char *heading = lower_heading(slot->column);
        add_text(layout, slot, *heading ? heading : NULL);
    }
    if (layout->table->after_headings)
        buffer_printf(layout->out, "  %s", layout->table->after_headings);
    end_line(layout);
}

static void add_row(struct layout *layout, const void *row)
{
    FOR_EACH(slot, layout->slots) {
        if (slot->column->unit == UNIT_NAME) {
            /* The terminal's last column stays free, or some terminals would wrap the line. */
            size_t used = line_width(layout) + slot->gap + 1;
            layout->at.room = MAX(layout->terminal_width, used + slot->width) - used;
        }
        add_cell(layout, slot, data_table_cell(&layout->at, slot->column, row));
    }
    end_line(layout);
    if (!layout->own_line)
        return;

    struct table_cell cell = data_table_cell(&layout->at, layout->own_line, row);
    if (cell.type == CELL_TEXT) {
        add_spaces(layout->out, layout->own_line->width);
        text_add_printable(layout->out, cell.text, SIZE_MAX);
        end_line(layout);
    }
}

enum aggregate { MINIMUM, MEAN, MAXIMUM, ROW_OF_MAXIMUM, AGGREGATES };

/* Over all the rows, drawn or not. */
static struct quantity aggregate(struct layout *layout, const struct table_column *column,
                                 enum aggregate wanted)
{
    const struct data_table *table = layout->table;
    const struct table_column *first = layout->slots.at[0].column;
    double values[AGGREGATES] = {INFINITY, 0, -INFINITY, NAN};

    FOR_EACH(row, table->rows) {
        double value = table_cell_value(data_table_cell(&layout->at, column, *row));
        if (value > values[MAXIMUM])
            values[ROW_OF_MAXIMUM] = table_cell_value(data_table_cell(&layout->at, first, *row));
        values[MINIMUM] = fmin(values[MINIMUM], value);
        values[MEAN] += value / (double)table->rows.count;
        values[MAXIMUM] = fmax(values[MAXIMUM], value);
    }
    return table_format(wanted == ROW_OF_MAXIMUM ? first->unit : column->unit, values[wanted],
                        false);
}

static void add_aggregates(struct layout *layout)
{
    const char *labels[AGGREGATES] = {"minimum", "mean", "maximum", layout->table->maximum_label};

    for (enum aggregate line = 0; line < AGGREGATES; line++) {
        FOR_EACH(slot, layout->slots) {
            if (slot->column->flags & COLUMN_NONZERO)
                add_text(layout, slot, aggregate(layout, slot->column, line).text);
            else
                add_text(layout, slot, slot == &layout->slots.at[1] ? labels[line] : NULL);
        }
        end_line(layout);
    }
}

static void add_table(const struct table_writer *writer, const struct data_table *table)
{
    struct layout layout = {table, data_table_cursor(table, writer),
                            .terminal_width = writer->width, .out = writer->out};

    layout.line_start = layout.out->size;
    place_columns(&layout, writer);
    if (!table->hide_title) {
        buffer_printf(layout.out, "%s%s", table->title, table->subtitle.size ? ": " : "");
        buffer_add(layout.out, table->subtitle.data, table->subtitle.size);
        end_line(&layout);
    }
    if (!table->hide_headings)
        add_headings(&layout);
    for (size_t i = 0; i < rows_drawn(table); i++)
        add_row(&layout, table->rows.at[i]);
    if (table->maximum_label)
        add_aggregates(&layout);
    if (table->footer.size) {
        buffer_add(layout.out, table->footer.data, table->footer.size);
        end_line(&layout);
    }
    free(layout.slots.at);
    buffer_free(&layout.at.scratch);
}

static void write_after_empty_line(const struct table_writer *writer,
                                   const struct data_table *table)
{
    if (table->rows.count == 0 && !table->draw_empty)
        return;
    buffer_add_char(writer->out, '\n');
    add_table(writer, table);
}

static void write_before_empty_line(const struct table_writer *writer,
                                    const struct data_table *table)
{
    if (table->rows.count == 0 && !table->draw_empty)
        return;
    add_table(writer, table);
    buffer_add_char(writer->out, '\n');
}

struct table_writer table_text_writer(const struct result *result,
                                      const struct table_options *options, struct buffer *out)
{
    return (struct table_writer){
        FORM_TEXT, result, options->top, options->width, write_after_empty_line, out};
}

struct table_writer table_text_block_writer(const struct result *result, struct buffer *out)
{
    return (struct table_writer){FORM_TEXT, result, 0, SIZE_MAX, write_before_empty_line, out};
}
