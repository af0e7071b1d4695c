#include "report/table_html.h"

#include <math.h>

enum { ROWS_MAX = 1024 };

static void put_columns(json_object *list, const struct table_columns *columns)
{
    FOR_EACH(column, columns->list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put(entry, "heading", json_object_new_string((*column)->heading));
        put_text(entry, "key", (*column)->key ? (*column)->key : "");
        put_text(entry, "unit", table_unit_name((*column)->unit));
        put_flag(entry, "signed", (*column)->flags & COLUMN_SIGNED);
    }
}

static void put_value(json_object *list, struct table_cell cell)
{
    if (cell.type == CELL_TEXT)
        put(list, NULL, json_object_new_string(cell.text));
    else if (isnan(table_cell_value(cell)))
        json_object_array_add(list, NULL);
    else
        put_number(list, NULL, table_cell_value(cell));
}

/* A figure that its column has put into words comes with its JSON value, by which it sorts. */
static void put_cell(json_object *cells, struct table_cursor *at, const struct table_column *column,
                     const void *row)
{
    struct table_cell cell = data_table_cell(at, column, row);

    if (cell.type != CELL_TEXT || column->unit < UNIT_ID || !column->key) {
        put_value(cells, cell);
        return;
    }
    json_object *both = put(cells, NULL, json_object_new_array());
    put_value(both, cell);
    at->form = FORM_JSON;
    put_value(both, data_table_cell(at, column, row));
    at->form = FORM_HTML;
}

static void write_html(const struct table_writer *writer, const struct data_table *table)
{
    size_t count = MIN(table->rows.count - table->left_out, ROWS_MAX);

    if (count == 0)
        return;
    struct table_columns columns = data_table_columns(table, writer);
    struct table_cursor at = data_table_cursor(table, writer);
    json_object *entry = put(writer->out, NULL, json_object_new_object());

    put_text(entry, "key", table->key ? table->key : "");
    put_text(entry, "title", table->title);
    if (table->subtitle.size)
        put(entry, "subtitle",
            json_object_new_string_len(table->subtitle.data, (int)table->subtitle.size));
    put_columns(put(entry, "columns", json_object_new_array()), &columns);
    put_flag(entry, "names_events", table->names_events);
    put_count(entry, "left_out", (int64_t)(table->rows.count - count));
    json_object *rows = put(entry, "rows", json_object_new_array());
    for (size_t i = 0; i < count; i++) {
        json_object *row = put(rows, NULL, json_object_new_array());
        FOR_EACH(column, columns.list)
            put_cell(row, &at, *column, table->rows.at[i]);
    }
    free((void *)columns.list.at);
    buffer_free(&at.scratch);
}

struct table_writer table_html_writer(const struct result *result, size_t name_width,
                                      json_object *list)
{
    return (struct table_writer){FORM_HTML, result, ROWS_MAX, name_width, write_html, list};
}
