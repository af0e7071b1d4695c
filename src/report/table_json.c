#include "report/table_json.h"

#include <string.h>

#include "base/text.h"

/* Follows a key such as "a.b" to the object that holds its last part, which `*key` becomes. */
static json_object *find_holder(json_object *object, const char **key)
{
    for (const char *dot; (dot = strchr(*key, '.')); *key = dot + 1) {
        char name[40];
        text_copy(name, MIN(sizeof name, (size_t)(dot - *key) + 1), *key);
        json_object *inner = json_object_object_get(object, name);
        object = inner ? inner : put(object, name, json_object_new_object());
    }
    return object;
}

static json_object *make_value(struct table_cell cell)
{
    switch (cell.type) {
    case CELL_INTEGER:
        return json_object_new_int64(cell.integer);
    case CELL_NUMBER:
        return put_new_number(cell.number);
    case CELL_TEXT:
        return json_object_new_string(cell.text);
    case CELL_FLAG:
        return json_object_new_boolean(cell.flag);
    default:
        return cell.json;
    }
}

static json_object *make_row(struct table_cursor *at, const struct table_columns *columns,
                             const void *row)
{
    json_object *object = memory_checked(json_object_new_object());

    FOR_EACH(column, columns->list) {
        struct table_cell cell = data_table_cell(at, *column, row);
        const char *key = (*column)->key;
        if (cell.type == CELL_UNKNOWN)
            continue;
        json_object *holder = find_holder(object, &key);
        json_object_object_add_ex(holder, key, memory_checked(make_value(cell)),
                                  JSON_C_OBJECT_KEY_IS_CONSTANT | JSON_C_OBJECT_ADD_KEY_IS_NEW);
    }
    return object;
}

json_object *table_json_row(const struct table_writer *writer, const struct data_table *table,
                            const void *row)
{
    struct table_columns columns = data_table_columns(table, writer);
    struct table_cursor at = data_table_cursor(table, writer);
    json_object *object = make_row(&at, &columns, row);

    free((void *)columns.list.at);
    buffer_free(&at.scratch);
    return object;
}

static void write_json(const struct table_writer *writer, const struct data_table *table)
{
    struct table_columns columns = data_table_columns(table, writer);
    struct table_cursor at = data_table_cursor(table, writer);
    json_object *parent = writer->out, *list = NULL;
    struct buffer lines = {0};

    if (json_object_is_type(parent, json_type_array))
        list = parent;
    else if (!table->one_line_per_row)
        list = put(parent, table->key, json_object_new_array());
    for (size_t i = 0; i < table->rows.count - table->left_out; i++) {
        json_object *row = make_row(&at, &columns, table->rows.at[i]);
        if (list)
            put(list, NULL, row);
        else
            put_line(&lines, row);
    }
    if (!list)
        put_lines(parent, table->key, &lines);
    free((void *)columns.list.at);
    buffer_free(&at.scratch);
}

struct table_writer table_json_writer(const struct result *result, size_t top, json_object *parent)
{
    return (struct table_writer){FORM_JSON, result, top, SIZE_MAX, write_json, parent};
}
