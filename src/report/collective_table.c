#include "report/collective_table.h"

#include "analysis/result/result.h"

static struct table_cell operation(struct table_cursor *at)
{
    const struct collective_row *row = at->row;
    return table_string(communication_name(row->operation));
}

static struct table_cell ranks(struct table_cursor *at)
{
    const struct collective_row *row = at->row;
    return row->ranks ? table_count(row->ranks) : table_unknown();
}

static struct table_cell sized_field(struct table_cursor *at)
{
    const struct collective_row *row = at->row;
    return row->sized_count ? table_get_int64(at) : table_unknown();
}

static struct table_cell library(struct table_cursor *at)
{
    const struct collective_row *row = at->row;
    return row->is_mpi ? table_string("MPI") : table_unknown();
}

static struct table_cell sized_time(struct table_cursor *at)
{
    const struct collective_row *row = at->row;
    return row->sized_count && row->time >= 0 ? table_count(row->sized_time) : table_unknown();
}

#define ROW(member) TABLE_FIELD(struct collective_row, member)
#define SIZED(member) .get = sized_field, .arg = offsetof(struct collective_row, member)

static const struct table_column columns[] = {
    {"name", "Operation", UNIT_NAME, 14, operation, .gap = 1},
    {"ranks", "Ranks", UNIT_COUNT, 6, ranks, .flags = COLUMN_OPTIONAL, .place = 3},
    {"count", "Count", UNIT_COUNT, 8, ROW(count), .place = 2},
    {"bytes", "Bytes", UNIT_BYTES, 9, SIZED(bytes), .flags = COLUMN_OPTIONAL},
    {"total_ns", "Total", UNIT_NS, 9, ROW(time), .place = 1},
    {"wait_ns", "Waiting", UNIT_NS, 9, ROW(wait), .flags = COLUMN_OPTIONAL, .place = 1},
    {"library", "In", UNIT_TEXT, 4, library, .flags = COLUMN_OPTIONAL | COLUMN_BLANK, .gap = 1},
    {"sized_count", SIZED(sized_count)},
    {"sized_ns", .get = sized_time},
    {"bus_bytes_per_s", "Bus bandwidth", UNIT_BYTES_PER_S, 14, ROW(bus_bytes_per_second),
     .flags = COLUMN_OPTIONAL},
};

void collective_table_write(const struct table_writer *writer)
{
    struct data_table table = {"collectives", "Collectives", TABLE_COLUMNS(columns),
                               .one_line_per_row = true};
    bool is_partly_sized = false;

    FOR_EACH(row, writer->result->collectives.rows) {
        ARRAY_PUSH(table.rows, row);
        is_partly_sized |= row->sized_count && row->sized_count < row->count;
    }
    if (is_partly_sized)
        buffer_add_text(&table.subtitle, "bytes and bandwidth are of the calls that state a size");
    data_table_limit(&table, writer->top);
    data_table_write(&table, writer);
}
