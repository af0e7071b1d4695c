#include "report/operator_table.h"

#include <string.h>

#include "base/text.h"
#include "report/stats_table.h"
#include "report/table_json.h"

enum { SHAPE_WIDTH = 38 };

enum figure { TIME, OPERATIONS, CALLS, FLOPS, RATE, PEAK };

static struct table_cell figure(const struct operator_work *work, enum figure wanted)
{
    switch (wanted) {
    case TIME:
        return table_count(work->time);
    case OPERATIONS:
        return table_count(work->operations);
    case CALLS:
        return table_count(work->calls);
    case FLOPS:
        return table_number(operator_work_flops(work));
    case RATE:
        return table_number(operator_work_flops_per_s(work));
    default:
        return table_number(100 * operator_work_peak_share(work));
    }
}

static struct table_cell shape_figure(struct table_cursor *at)
{
    const struct operator_shape *shape = at->row;
    return figure(&shape->work, at->arg);
}

static struct table_cell shape_dims(struct table_cursor *at)
{
    const struct operator_shape *shape = at->row;
    json_object *dims = json_tokener_parse(shape->dims);

    return dims ? table_json(dims) : table_unknown();
}

static struct table_cell shape_type(struct table_cursor *at)
{
    const struct operator_shape *shape = at->row;
    return table_string(shape->type);
}

static const struct table_column shape_columns[] = {
    {"dims", .get = shape_dims},
    {"type", .get = shape_type},
    {"count", .get = shape_figure, CALLS},
    {"gpu_ns", .get = shape_figure, TIME},
    {"flops", .get = shape_figure, FLOPS},
    {"flops_per_s", .get = shape_figure, RATE},
    {"peak_pct", .get = shape_figure, PEAK},
};

static struct table_cell shapes(struct table_cursor *at)
{
    const struct operator_result *row = at->row;
    json_object *list = memory_checked(json_object_new_array());
    struct table_writer writer = table_json_writer(at->result, 0, list);
    struct data_table table = {TABLE_COLUMNS(shape_columns)};

    FOR_EACH(shape, row->shapes)
        ARRAY_PUSH(table.rows, shape);
    data_table_write(&table, &writer);
    return table_json(list);
}

/* Without any GPU work in the trace, an operator's is unknown rather than nothing. */
static struct table_cell operator_figure(struct table_cursor *at)
{
    const struct operator_result *row = at->row;
    const struct stats_table *tables = at->result->events.tables;

    if (!tables[EVENT_KERNEL].count && !tables[EVENT_TRANSFER].count)
        return table_unknown();
    return figure(&row->work, at->arg);
}

static struct table_cell name(struct table_cursor *at)
{
    const struct operator_result *row = at->row;
    return table_symbol(at, row->row->name);
}

static struct table_cell calls(struct table_cursor *at)
{
    const struct operator_result *row = at->row;
    return table_count(row->row->time.count);
}

static double gpu_time(const struct result *result)
{
    return (double)result->events.tables[EVENT_KERNEL].total +
           (double)result->events.tables[EVENT_TRANSFER].total;
}

static struct table_cell share(struct table_cursor *at)
{
    const struct operator_result *row = at->row;
    return table_share((double)row->work.time, gpu_time(at->result));
}

/* "[[8,16],[],[16,4]]" becomes "8x16, 16x4". */
static void add_dims(struct buffer *out, const char *dims)
{
    for (const char *at = dims; *(at += strspn(at, "[],"));) {
        size_t digits = strcspn(at, "[],");
        buffer_printf(out, "%s%.*s",
                      out->size == 0  ? ""
                      : at[-1] == ',' ? "x"
                                      : ", ",
                      (int)digits, at);
        at += digits;
    }
}

void operator_table_add_shape(const struct operator_shape *shape, size_t width, struct buffer *out)
{
    struct buffer dims = {0};

    if (*shape->type) {
        width -= text_add_printable(out, shape->type, SHAPE_WIDTH / 2) + 1;
        buffer_add_char(out, ' ');
    }
    add_dims(&dims, shape->dims);
    text_add_printable(out, buffer_text(&dims), width);
    buffer_free(&dims);
}

static struct table_cell main_shape(struct table_cursor *at)
{
    const struct operator_result *row = at->row;

    if (row->shapes.count == 0)
        return table_unknown();
    operator_table_add_shape(row->shapes.at, at->form == FORM_TEXT ? SHAPE_WIDTH : SIZE_MAX,
                             &at->scratch);
    return table_scratch(at);
}

enum { OPTIONAL = COLUMN_OPTIONAL | COLUMN_BLANK };

/* In JSON, these follow the keys of a row of statistics. */
static const struct table_column columns[] = {
    {NULL, "Name", UNIT_NAME, 32, name, .gap = 1},
    {NULL, "Share", UNIT_SHARE, 6, .get = share},
    {"gpu_ns", "GPU time", UNIT_NS, 8, operator_figure, .arg = TIME},
    {"gpu_count", .get = operator_figure, OPERATIONS},
    {NULL, "Count", UNIT_COUNT, 8, .get = calls},
    {"flops", .get = operator_figure, FLOPS},
    {"flops_per_s", "Rate", UNIT_BARE_TFLOPS, 7, operator_figure, RATE, OPTIONAL,
     .text_heading = "TFLOP/s"},
    {"peak_pct", "Of peak", UNIT_PERCENT, 7, operator_figure, PEAK, .flags = OPTIONAL},
    {NULL, "Main shape", UNIT_TEXT, SHAPE_WIDTH, main_shape, .flags = OPTIONAL | COLUMN_FIT,
     .gap = 1},
    {"shapes", .get = shapes},
};

static void write_json(const struct table_writer *writer, const struct operators *operators)
{
    const struct data_table table = {TABLE_COLUMNS(columns)};
    struct buffer lines = {0};

    for (size_t i = 0; i < operators->list.count && (writer->top == 0 || i < writer->top); i++) {
        const struct operator_result *row = &operators->list.at[i];
        json_object *entry = stats_table_json_row(writer, row->row, operators->host_time),
                    *own = table_json_row(writer, &table, row);
        json_object_object_foreach(own, key, value) put(entry, key, json_object_get(value));
        put_line(&lines, entry);
        json_object_put(own);
    }
    put_lines(writer->out, "operators", &lines);
}

void operator_table_write(const struct table_writer *writer)
{
    const struct operators *operators = &writer->result->operators;
    struct data_table table = {"operators", "Operators", TABLE_COLUMNS(columns),
                               .names_events = true};

    if (writer->form == FORM_JSON) {
        write_json(writer, operators);
        return;
    }
    FOR_EACH(row, operators->list) {
        if (row->work.operations > 0)
            ARRAY_PUSH(table.rows, row);
    }
    buffer_printf(&table.subtitle, "%s of the %s of GPU work",
                  units_span((double)operators->gpu_time).text,
                  units_span(gpu_time(writer->result)).text);
    data_table_limit(&table, writer->top);
    data_table_write(&table, writer);
}
