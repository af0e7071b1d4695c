#include "report/message_table.h"

#include "analysis/result/result.h"

enum { TEXT_MATRIX_MAX = 10, HTML_MATRIX_MAX = 128 };

static const struct table_column columns[] = {
    {"from", "From", UNIT_ID, 6, TABLE_FIELD(struct route, from), .place = 1},
    {"to", "To", UNIT_ID, 6, TABLE_FIELD(struct route, to), .place = 2},
    {"count", "Messages", UNIT_COUNT, 9, TABLE_FIELD(struct route, count)},
    {"bytes", "Bytes", UNIT_BYTES, 9, TABLE_FIELD(struct route, bytes), .place = 3},
};

void message_table_write(const struct table_writer *writer)
{
    struct data_table table = {"messages", "Who sent the most to whom", TABLE_COLUMNS(columns),
                               .one_line_per_row = true};

    FOR_EACH(route, writer->result->ranks.routes)
        ARRAY_PUSH(table.rows, route);
    data_table_limit(&table, writer->top);
    data_table_write(&table, writer);
}

/* The bytes sent from rank to rank. */
struct traffic {
    int64_t size; /* rows and columns; 0 if no message was sent */
    int64_t ranks_per_cell;
    struct traffic_cell {
        double bytes;
        bool used;
    } * cells; /* row by row, a row for each sender */
};

static struct traffic make_matrix(const struct ranks *ranks, int64_t size_max)
{
    int64_t highest = 0;

    FOR_EACH(route, ranks->routes)
        highest = MAX(highest, MAX(route->from, route->to));
    int64_t each = highest / size_max + 1, size = highest / each + 1;
    struct traffic_cell *cells = memory_new((size_t)(size * size) * sizeof *cells);
    FOR_EACH(route, ranks->routes) {
        struct traffic_cell *cell = &cells[route->from / each * size + route->to / each];
        *cell = (struct traffic_cell){cell->bytes + (double)route->bytes, true};
    }
    return (struct traffic){ranks->routes.count ? size : 0, each, cells};
}

bool message_table_add_matrix(const struct result *result, struct buffer *out)
{
    struct traffic matrix = make_matrix(&result->ranks, TEXT_MATRIX_MAX);
    const struct traffic_cell *cell = matrix.cells;

    if (matrix.size > 0 && matrix.ranks_per_cell == 1) {
        buffer_add_text(out, "\nBytes sent from rank to rank\n From");
        for (int to = 0; to < matrix.size; to++)
            buffer_printf(out, "     to %d", to);
        for (int from = 0; from < matrix.size; from++) {
            buffer_printf(out, "\n%5d", from);
            for (int to = 0; to < matrix.size; to++, cell++)
                buffer_printf(out, " %8s", cell->used ? units_bytes(cell->bytes).text : "-");
        }
        buffer_add_char(out, '\n');
    }
    free(matrix.cells);
    return matrix.ranks_per_cell == 1;
}

void message_table_put_matrix(json_object *root, const struct result *result)
{
    struct traffic matrix = make_matrix(&result->ranks, HTML_MATRIX_MAX);
    json_object *entry = put(root, "matrix", json_object_new_object()),
                *bytes = put(entry, "bytes", json_object_new_array());

    put_count(entry, "ranks_per_cell", matrix.ranks_per_cell);
    for (int64_t i = 0; i < matrix.size * matrix.size; i++)
        put_number(bytes, NULL, matrix.cells[i].bytes);
    free(matrix.cells);
}
