#include "report/job_table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/html/summary.h"
#include "report/table_json.h"

/* Jobs. A struct job_row is the row. */

static struct table_cell text_field(struct table_cursor *at)
{
    return table_string(*(char *const *)((const char *)at->row + at->arg));
}

static struct table_cell labels(struct table_cursor *at)
{
    const struct job_row *row = at->row;
    struct label label;

    if (at->form == FORM_JSON)
        return table_json(put_new_labels(row->labels));
    for (const char *cursor = row->labels; labels_next(&cursor, &label);)
        buffer_printf(&at->scratch, "%s%s=%s", at->scratch.size ? " " : "", label.key, label.value);
    return table_string(buffer_text(&at->scratch));
}

static struct table_cell start(struct table_cursor *at)
{
    const struct job_row *row = at->row;
    time_t seconds = row->start / SECOND;
    struct tm local;
    char date[32];

    if (at->form == FORM_JSON || row->start == UNKNOWN)
        return table_seconds(row->start);
    strftime(date, sizeof date, "%Y-%m-%d %H:%M", localtime_r(&seconds, &local));
    return table_printf(at, "%s", date);
}

static struct table_cell duration(struct table_cursor *at)
{
    int64_t time = ((const struct job_row *)at->row)->summary.duration;
    return at->form == FORM_JSON ? table_seconds(time)
                                 : table_printf(at, "%s", units_duration(time).text);
}

/* A member in seconds, which is displayed in hours. */
static struct table_cell gpu_time(struct table_cursor *at)
{
    struct table_cell seconds = table_get_double(at);

    if (at->form == FORM_JSON || seconds.type == CELL_UNKNOWN)
        return seconds;
    double hours = seconds.number / clock_seconds(HOUR);
    return hours > 0 && hours < 0.0005 ? table_string("<0.001") : table_printf(at, "%.3f", hours);
}

static struct table_cell median_step(struct table_cursor *at)
{
    double median = ((const struct job_row *)at->row)->summary.step_time.value;
    return median > 0 ? table_count((int64_t)median) : table_unknown();
}

static struct table_cell energy(struct table_cursor *at)
{
    const struct summary *job = &((const struct job_row *)at->row)->summary;

    if (at->form == FORM_JSON || isnan(job->joules) || !summary_energy_is_partial(job))
        return table_number(job->joules);
    return table_printf(at, ">%s", units_joules(job->joules).text);
}

static struct table_cell energy_is_partial(struct table_cursor *at)
{
    return table_flag(summary_energy_is_partial(&((const struct job_row *)at->row)->summary));
}

static struct table_cell flag_field(struct table_cursor *at)
{
    return table_flag(*((const bool *)at->row + at->arg));
}

/* A blank would pass for an all-clear. */
static struct table_cell finding(struct table_cursor *at)
{
    const struct job_row *row = at->row;

    if (row->finding || at->form == FORM_JSON)
        return table_string(row->finding);
    return table_string(row->is_all_clear ? "none" : "not judged");
}

#define TEXT(member) .get = text_field, .arg = offsetof(struct job_row, member)
#define FLAG(member) .get = flag_field, .arg = offsetof(struct job_row, member)
#define SUMMARY(member) TABLE_FIELD(struct job_row, summary.member)
#define HOURS(type, member) .get = gpu_time, .arg = offsetof(type, member)

enum { FITTED = COLUMN_FIT | COLUMN_OPTIONAL };

static const struct table_column job_columns[] = {
    {"job", "Job", UNIT_TEXT, 28, TEXT(id), .flags = COLUMN_FIT, .place = 1},
    {"name", "Name", UNIT_TEXT, 20, TEXT(name), .flags = FITTED | COLUMN_WIDE_ONLY, .place = 2},
    {"user", "User", UNIT_TEXT, 16, TEXT(user), .flags = FITTED, .place = 3},
    {"account", TEXT(account)},
    {"partition", TEXT(partition)},
    {"labels", "Labels", UNIT_NAME, 20, labels, .flags = COLUMN_OPTIONAL | COLUMN_BLANK, .gap = 1},
    {"start_unix_s", "Start", UNIT_TEXT, 16, .get = start},
    {"duration_s", "Duration", UNIT_ID, 12, .get = duration},
    {"exit_code", "Exit", UNIT_COUNT, 4, SUMMARY(exit_code), .flags = COLUMN_NONZERO},
    {"gpus", "GPUs", UNIT_COUNT, 4, SUMMARY(gpus)},
    {"gpu_s", "GPU-h", UNIT_ID, 8, HOURS(struct job_row, summary.gpu_seconds)},
    {"idle_gpu_s", "Idle h", UNIT_ID, 8, HOURS(struct job_row, summary.idle_gpu_seconds)},
    {"energy_j", "Energy", UNIT_JOULES, 8, .get = energy},
    {"median_step_ns", "Step", UNIT_NS, 8, median_step, .flags = COLUMN_OPTIONAL},
    {"finding", "Finding", UNIT_TEXT, 24, finding, .flags = COLUMN_FIT, .gap = 1},
    {"all_clear", FLAG(is_all_clear)},
    {"complete", FLAG(summary.complete)},
    {"partial_energy", .get = energy_is_partial},
    {"gpu_shared_j", SUMMARY(shared_joules)},
    {"within_allocation", FLAG(is_within_allocation)},
    {"path", TEXT(path)},
};

static const struct table_column group_columns[] = {
    {"name", "Group", UNIT_TEXT, 40, text_field, offsetof(struct job_group, name),
     .flags = COLUMN_FIT},
    {"jobs", "Jobs", UNIT_COUNT, 6, TABLE_FIELD(struct job_group, jobs)},
    {"gpu_s", "GPU-h", UNIT_ID, 10, HOURS(struct job_group, gpu_seconds)},
    {"idle_gpu_s", "Idle h", UNIT_ID, 10, HOURS(struct job_group, idle_gpu_seconds)},
    {"energy_j", "Energy", UNIT_JOULES, 10, TABLE_FIELD(struct job_group, joules)},
    {"jobs_without_energy", "Partial", UNIT_COUNT, 10,
     TABLE_FIELD(struct job_group, jobs_without_energy), .flags = COLUMN_NONZERO},
};

/* Sorting */

/* A column is named by its key, with or without the unit: "energy" is "energy_j". */
static const struct table_column *find_column(const struct data_table *table, const char *name)
{
    for (const struct table_column *column = table->columns;
         name && column < table->columns + table->column_count; column++) {
        const char *unit = text_after(column->key, name);
        if (unit && column->get != labels && column->get != flag_field &&
            column->get != energy_is_partial &&
            (!*unit || text_equal(unit, "_s") || text_equal(unit, "_j") ||
             text_equal(unit, "_ns") || text_equal(unit, "_unix_s")))
            return column;
    }
    return NULL;
}

struct order {
    const struct table_column *column; /* NULL to go by a label */
    const char *label;
};

/* Figures go from the largest, but starts from the earliest; texts go in order; the unknown last.
 */
static int compare_cells(struct table_cell x, struct table_cell y, bool ascends)
{
    if (x.type == CELL_UNKNOWN || y.type == CELL_UNKNOWN)
        return (x.type == CELL_UNKNOWN) - (y.type == CELL_UNKNOWN);
    if (x.type == CELL_TEXT || y.type == CELL_TEXT)
        return x.type == y.type ? strverscmp(x.text, y.text) : x.type == CELL_TEXT ? 1 : -1;
    int order =
        (table_cell_value(x) > table_cell_value(y)) - (table_cell_value(x) < table_cell_value(y));
    return ascends ? order : -order;
}

static struct table_cell sort_key(const struct order *order, const void *row, struct label *label)
{
    char *end;

    if (order->column)
        return data_table_cell(&(struct table_cursor){.form = FORM_JSON}, order->column, row);
    if (!labels_find(((const struct job_row *)row)->labels, order->label, label))
        return table_unknown();
    double number = strtod(label->value, &end);
    return end > label->value && !*end ? table_number(number) : table_string(label->value);
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct order *order = context;
    const void *x = *(const void *const *)a, *y = *(const void *const *)b;
    struct label labels_read[2];
    int found =
        compare_cells(sort_key(order, x, &labels_read[0]), sort_key(order, y, &labels_read[1]),
                      !order->column || order->column->get == start);

    return found ? found : (x > y) - (x < y);
}

static void sort_rows(struct data_table *table, struct order order)
{
    if (table->rows.count > 0 && (order.column || order.label))
        qsort_r((void *)table->rows.at, table->rows.count, sizeof *table->rows.at, compare_rows,
                &order);
}

static bool has_label(const struct job_list *list, const char *key)
{
    struct label label;

    FOR_EACH(row, list->rows) {
        if (labels_find(row->labels, key, &label))
            return true;
    }
    return list->rows.count == 0;
}

bool job_table_check(const struct job_list *list, const struct job_table_options *options,
                     struct error *error)
{
    const char *by = options->by, *sort = options->sort;

    if (by && !job_list_is_field(by) && !has_label(list, by))
        return FAIL(error,
                    "--by takes user, account, partition or a label, and no job has a label '%s'",
                    by);
    if (!sort || find_column(&(struct data_table){TABLE_COLUMNS(job_columns)}, sort) ||
        has_label(list, sort) ||
        (by && find_column(&(struct data_table){TABLE_COLUMNS(group_columns)}, sort)))
        return true;
    return FAIL(
        error,
        "--sort takes a label, or a key of the JSON such as energy_j, idle_gpu_s, duration_s, "
        "median_step_ns or user; not '%s'",
        sort);
}

/* Tables */

static void write_jobs(const struct job_list *list, const struct job_table_options *options,
                       const struct table_writer *writer)
{
    struct data_table table = {"jobs", "Jobs", TABLE_COLUMNS(job_columns), .one_line_per_row = true,
                               .hide_title = true};

    FOR_EACH(row, list->rows)
        ARRAY_PUSH(table.rows, row);
    sort_rows(&table, (struct order){find_column(&table, options->sort), options->sort});
    data_table_write(&table, writer);
}

static void write_groups(const struct job_list *list, const struct job_table_options *options,
                         const struct table_writer *writer)
{
    struct data_table table = {"groups", "Groups", TABLE_COLUMNS(group_columns),
                               .one_line_per_row = true, .hide_title = true};

    FOR_EACH(group, list->groups)
        ARRAY_PUSH(table.rows, group);
    sort_rows(&table,
              (struct order){.column = find_column(
                                 &table, options->sort && text_equal(options->sort, options->by)
                                             ? "name"
                                             : options->sort)});
    data_table_write(&table, writer);
}

/* `after` follows each sentence. */
static void add_total(const struct job_list *list, const char *after, struct buffer *out)
{
    const struct job_group *total = &list->total;
    int64_t within = (int64_t)list->rows.count - total->jobs;

    buffer_printf(out, "%" PRId64 " job%s", total->jobs, total->jobs == 1 ? "" : "s");
    if (!isnan(total->gpu_seconds))
        buffer_printf(out, ": %s GPU-hours",
                      units_number(total->gpu_seconds / clock_seconds(HOUR)).text);
    if (total->gpu_seconds > 0 && !isnan(total->idle_gpu_seconds))
        buffer_printf(out, ", %s of them idle",
                      units_number(total->idle_gpu_seconds / clock_seconds(HOUR)).text);
    if (!isnan(total->joules))
        buffer_printf(out, ", and %s (%s)", units_joules(total->joules).text,
                      units_watt_hours(total->joules).text);
    buffer_printf(out, ".%s", after);
    if (total->jobs_without_energy > 0)
        buffer_printf(out, "Some or all of the energy of %" PRId64 " of them is not known.%s",
                      total->jobs_without_energy, after);
    if (within > 0)
        buffer_printf(out, "%" PRId64 " more ran within allocations that are counted.%s", within,
                      after);
}

void job_table_add_text(const struct job_list *list, const struct job_table_options *options,
                        const struct table_options *terminal, struct buffer *out)
{
    struct table_writer writer = table_text_block_writer(NULL, out);

    writer.width = terminal->width;
    (options->by ? write_groups : write_jobs)(list, options, &writer);
    add_total(list, "\n", out);
}

static void add_hours_bar(struct summary_page *page, const char *label, double seconds,
                          double idle_seconds)
{
    summary_page_add_bar(page, *label ? label : "(none)");
    summary_page_add_part(page, "busy", "compute", 1e9 * (seconds - idle_seconds));
    summary_page_add_part(page, "idle", "idle", 1e9 * idle_seconds);
    summary_page_add_part(page, "use not known", "unrecorded",
                          isnan(idle_seconds) ? 1e9 * seconds : 0);
}

void job_table_add_page(const struct job_list *list, const struct job_table_options *options,
                        const char *subject, char *const *unread, size_t unread_count,
                        struct buffer *out)
{
    struct paragraphs paragraphs = {0};
    struct buffer line = {0};

    add_total(list, " ", &line);
    struct summary_page page = summary_page_new(subject, text_trim(buffer_text(&line)));
    summary_page_begin_chart(&page, "GPU time, the most first", UNIT_NS);
    put_flag(page.root, "sorts_bars", true);
    FOR_EACH(group, list->groups)
        add_hours_bar(&page, group->name, group->gpu_seconds, group->idle_gpu_seconds);
    FOR_EACH(row, list->rows) {
        line.size = 0;
        buffer_printf(&line, "%s %s", row->id, row->name);
        if (!options->by && !row->is_within_allocation)
            add_hours_bar(&page, text_trim(buffer_text(&line)), row->summary.gpu_seconds,
                          row->summary.idle_gpu_seconds);
    }
    write_groups(list, options, &page.tables);
    write_jobs(list, options, &page.tables);
    for (size_t i = 0; i < unread_count; i++) {
        line.size = 0;
        buffer_add_text(&line, unread[i]);
        paragraphs_add(&paragraphs, "Left out", &line);
    }
    summary_page_finish(&page, paragraphs, out);
    buffer_free(&line);
}

void job_table_add_json(const struct job_list *list, const struct job_table_options *options,
                        char *const *unread, size_t unread_count, struct buffer *out)
{
    json_object *root = memory_checked(json_object_new_object());
    struct table_writer writer = table_json_writer(NULL, 0, root);

    put_count(root, "schema", 1);
    write_jobs(list, options, &writer);
    if (options->by)
        write_groups(list, options, &writer);
    put(root, "total",
        table_json_row(&writer, &(struct data_table){TABLE_COLUMNS(group_columns)}, &list->total));
    json_object *messages = put(root, "unread", json_object_new_array());
    for (size_t i = 0; i < unread_count; i++)
        put_text(messages, NULL, unread[i]);
    put_document(out, root);
}
