#include "report/csv.h"

#include <json.h>
#include <string.h>

#include "base/names.h"
#include "base/text.h"

/* These are tables, though a job may lack them altogether. */
static const char *const optional_tables[] = {"steps", "time"};

static bool is_list(json_object *value)
{
    return json_object_is_type(value, json_type_array);
}

static bool is_object(json_object *value)
{
    return json_object_is_type(value, json_type_object);
}

/* Puts a value in `row` under the key `path`, or its members under longer keys. A list of causes
 * counts as an object with a member for each. Other lists of objects have no place in a line. */
static void flatten(json_object *value, struct buffer *path, json_object *row)
{
    size_t size = path->size;
    const char *dot = size ? "." : "";

    if (is_object(value)) {
        json_object_object_foreach(value, key, member)
        {
            buffer_printf(path, "%s%s", dot, key);
            flatten(member, path, row);
            path->size = size;
        }
    } else if (!is_list(value) || (json_object_array_length(value) > 0 &&
                                   !is_object(json_object_array_get_idx(value, 0)))) {
        json_object_object_add(row, buffer_text(path), json_object_get(value));
    }
    for (size_t i = 0; is_list(value) && i < json_object_array_length(value); i++) {
        json_object *item = json_object_array_get_idx(value, i), *cause;
        if (!json_object_object_get_ex(item, "cause", &cause))
            return;
        buffer_printf(path, "%s%s", dot, json_object_get_string(cause));
        json_object_object_del(item, "cause");
        flatten(item, path, row);
        path->size = size;
    }
}

/* A spreadsheet takes a text that begins like a formula for one, unless an apostrophe precedes it.
 */
static void add_text(struct buffer *out, const char *text)
{
    struct buffer printable = {0};

    text_add_printable(&printable, text, SIZE_MAX);
    text = buffer_text(&printable);
    bool is_quoted = strpbrk(text, ",\";") || *text == ' ';
    buffer_add_text(out, is_quoted ? "\"" : "");
    buffer_add_text(out, strspn(text + strspn(text, " "), "=+-@") ? "'" : "");
    for (; *text; text++)
        buffer_add(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    buffer_add_text(out, is_quoted ? "\"" : "");
    buffer_free(&printable);
}

static void add_cell(struct buffer *out, json_object *value)
{
    struct buffer items = {0};

    for (size_t i = 0; is_list(value) && i < json_object_array_length(value); i++)
        buffer_printf(&items, "%s%s", i ? " " : "",
                      json_object_get_string(json_object_array_get_idx(value, i)));
    if (is_list(value))
        add_text(out, buffer_text(&items));
    else if (json_object_is_type(value, json_type_string))
        add_text(out, json_object_get_string(value));
    else if (value)
        buffer_add_text(out, json_object_get_string(value));
    buffer_free(&items);
}

static void add_lines(json_object *list, struct buffer *out)
{
    size_t count = json_object_array_length(list);
    struct names columns = {0};
    struct buffer path = {0};

    for (size_t i = 0; i < count; i++) {
        json_object *row = memory_checked(json_object_new_object());
        flatten(json_object_array_get_idx(list, i), &path, row);
        json_object_array_put_idx(list, i, row);
        json_object_object_foreach(row, key, value)
        {
            (void)value;
            names_add(&columns, key);
        }
    }
    for (size_t line = 0; count > 0 && line <= count; line++) {
        FOR_EACH(column, columns.list) {
            buffer_add_text(out, column == columns.list.at ? "" : ",");
            if (line == 0)
                add_text(out, *column);
            else
                add_cell(out, json_object_object_get(json_object_array_get_idx(list, line - 1),
                                                     *column));
        }
        buffer_add_char(out, '\n');
    }
    names_free(&columns);
    buffer_free(&path);
}

static void name_tables(json_object *root, struct buffer *out)
{
    json_object_object_foreach(root, key, value)
    {
        if (is_list(value))
            buffer_printf(out, "%s%s", out->size ? ", " : "", key);
    }
}

bool csv_add_table(const char *report, const char *table, struct buffer *out, struct error *error)
{
    json_object *root = memory_checked(json_tokener_parse(report));
    struct buffer names = {0};

    for (size_t i = 0; i < LENGTH(optional_tables); i++) {
        json_object *value = json_object_object_get(root, optional_tables[i]);
        value = is_object(value) ? json_object_object_get(value, "list") : value;
        json_object_object_add(root, optional_tables[i],
                               value ? json_object_get(value) : json_object_new_array());
    }
    json_object *list = json_object_object_get(root, table);
    bool found = is_list(list);
    name_tables(root, &names);
    if (found)
        add_lines(list, out);
    else
        error_set(error, "--csv takes one of %s; not '%s'", buffer_text(&names), table);
    buffer_free(&names);
    json_object_put(root);
    return found;
}
