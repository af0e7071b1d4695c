#include "report/line_table.h"

#include "analysis/result/result.h"
#include "base/symbol.h"
#include "base/text.h"

enum { FUNCTION_WIDTH = 40 };

static struct table_cell file(struct table_cursor *at)
{
    return table_string(((const struct line_result *)at->row)->file);
}

static struct table_cell function(struct table_cursor *at)
{
    return table_string(((const struct line_result *)at->row)->function);
}

static struct table_cell whole_name(struct table_cursor *at)
{
    const struct line_result *line = at->row;

    symbol_add_short(&at->scratch, line->function,
                     at->form == FORM_TEXT ? FUNCTION_WIDTH : SIZE_MAX);
    buffer_printf(&at->scratch, line->line > 0 ? " (%s:%d)" : " (%s)", text_basename(line->file),
                  line->line);
    return table_scratch(at);
}

static struct table_cell file_and_line(struct table_cursor *at)
{
    const struct line_result *line = at->row;
    return table_printf(at, line->line > 0 ? "%s:%d" : "%s", line->file, line->line);
}

static struct table_cell waits_for(struct table_cursor *at)
{
    return table_string(thread_states[((const struct line_result *)at->row)->waits_in].name);
}

#define LINE(member) TABLE_FIELD(struct line_result, member)

static const struct table_column columns[] = {
    {"file", .get = file},
    {"line", LINE(line)},
    {"function", .get = function},
    {"gpu_ns", "GPU time", UNIT_NS, 9, LINE(gpu_time), .flags = COLUMN_OPTIONAL},
    {"idle_ns", "GPU idle", UNIT_NS, 9, LINE(idle_time), .flags = COLUMN_OPTIONAL},
    {"sync_ns", "In sync", UNIT_NS, 9, LINE(sync_time), .flags = COLUMN_OPTIONAL},
    {"cpu_ns", "On CPU", UNIT_NS, 9, LINE(cpu_time), .flags = COLUMN_OPTIONAL},
    {"wait_ns", "Off CPU", UNIT_NS, 9, LINE(wait_time), .flags = COLUMN_OPTIONAL},
    {"waits_for", "Waits for", UNIT_TEXT, 10, .get = waits_for,
     .flags = COLUMN_OPTIONAL | COLUMN_BLANK | COLUMN_FIT, .gap = 1},
    {NULL, "Line", UNIT_NAME, 30, .get = whole_name, .gap = 1},
    {NULL, "File", UNIT_TEXT, .get = file_and_line, .flags = COLUMN_HTML_ONLY},
};

void line_table_write(const struct table_writer *writer)
{
    struct data_table table = {"lines", "Lines", TABLE_COLUMNS(columns), .one_line_per_row = true};

    FOR_EACH(line, writer->result->accounts.lines)
        ARRAY_PUSH(table.rows, line);
    buffer_add_text(&table.subtitle,
                    result_traced_gpus(writer->result) > 0
                        ? "the work that each launched, and the idleness blamed on it"
                        : "estimated from stack samples");
    data_table_limit(&table, writer->top);
    data_table_write(&table, writer);
}
