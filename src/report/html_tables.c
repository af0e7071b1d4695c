/* The report's tables. A heading is "Title:unit", and web/tables.ts knows the units. */
#include <math.h>

#include "base/symbol.h"
#include "report/energy_table.h"
#include "report/energy_text.h"
#include "report/html_parts.h"

enum { ROWS_MAX = 1024 };

struct sheet {
    json_object *tables, *rows;
    size_t width;
    struct buffer name; /* of the next row */
};

/* Returns how many of the rows it takes. */
static size_t begin_table(struct sheet *sheet, const char *title, const char *headings,
                          size_t count)
{
    if (count == 0)
        return 0;
    json_object *table = put(sheet->tables, NULL, json_object_new_object());
    put_text(table, "title", title);
    put_text(table, "headings", headings);
    put_count(table, "left_out", (int64_t)(count - MIN(count, ROWS_MAX)));
    sheet->rows = put(table, "rows", json_object_new_array());
    return MIN(count, ROWS_MAX);
}

static void add_row(struct sheet *sheet, const double *figures, size_t count)
{
    json_object *row = put(sheet->rows, NULL, json_object_new_array());

    put(row, NULL, json_object_new_string(buffer_text(&sheet->name)));
    for (size_t i = 0; i < count; i++) {
        if (isfinite(figures[i]))
            put_number(row, NULL, figures[i]);
        else
            json_object_array_add(row, NULL);
    }
    sheet->name.size = 0;
}

#define ADD_ROW(sheet, ...) \
    add_row(sheet, (const double[]){__VA_ARGS__}, LENGTH(((const double[]){__VA_ARGS__})))

static double if_any(int64_t value)
{
    return value ? (double)value : NAN;
}

static void name_gpu(struct sheet *sheet, const struct summary *summary,
                     const struct device_summary *gpu)
{
    buffer_printf(&sheet->name, "%s  %s", summary_gpu_name(summary, &gpu->device).text,
                  gpu->device.name);
}

static void add_gpus(struct sheet *sheet, const struct summary *summary)
{
    size_t left = 0;

    FOR_EACH(gpu, summary->devices)
        left += (*gpu)->device.kind == DEVICE_GPU && (*gpu)->ticks > 0;
    left = begin_table(sheet, "GPUs",
                       "GPU,Use:%,Peak memory:B,of:B,Mean power:W,Peak power:W,Hottest:C,Energy:J",
                       left);
    FOR_EACH(slot, summary->devices) {
        const struct device_summary *gpu = *slot;
        if (gpu->device.kind != DEVICE_GPU || gpu->ticks == 0 || left == 0)
            continue;
        left--;
        name_gpu(sheet, summary, gpu);
        energy_text_add_remark(summary, gpu, &sheet->name);
        ADD_ROW(sheet, summary_mean(gpu, METRIC_UTIL), summary_max(gpu, METRIC_MEM_USED),
                summary_max(gpu, METRIC_MEM_TOTAL), summary_mean(gpu, METRIC_POWER),
                summary_max(gpu, METRIC_POWER), summary_max(gpu, METRIC_TEMP), gpu->energy.joules);
    }
}

static void add_busy(struct sheet *sheet, const struct summary *summary)
{
    double percent = (double)summary_traced_time(summary) / 100;
    size_t left = 0;

    FOR_EACH(gpu, summary->devices)
        left += activity_busy(summary->activity, (*gpu)->device.id) != NULL;
    left = begin_table(
        sheet, "Where each GPU's time went",
        "GPU,Compute:share,Exposed communication:share,Exposed copies:share,Idle:share", left);
    FOR_EACH(gpu, summary->devices) {
        const struct busy *busy = activity_busy(summary->activity, (*gpu)->device.id);
        if (!busy || left == 0)
            continue;
        left--;
        name_gpu(sheet, summary, *gpu);
        ADD_ROW(sheet, (double)busy->exposed[WORK_COMPUTE] / percent,
                (double)busy->exposed[WORK_COMMUNICATION] / percent,
                (double)busy->exposed[WORK_COPY] / percent, 100 - (double)busy->total / percent);
    }
}

static void add_energy(struct sheet *sheet, const struct apportion *apportion)
{
    size_t count = begin_table(sheet, "Where the GPUs' energy went",
                               "Name,Share:share,Energy:J,±:J,Power:W", apportion->portions.count);

    for (const struct portion *portion = apportion->portions.at; count > 0; portion++, count--) {
        energy_table_name(portion, sheet->width, &sheet->name);
        ADD_ROW(sheet, 100 * portion->joules / apportion->measured, portion->joules, portion->error,
                isnan(portion->error) ? NAN : portion->joules / portion->seconds);
    }
}

static void add_ledger(struct sheet *sheet, const char *title, const struct ledger *ledger)
{
    size_t count = begin_table(
        sheet, title,
        "Name,Share:share,Total:ns,Count:n,Mean:ns,Median:ns,Min:ns,Max:ns,Bytes:B,GPU time:ns,"
        "Energy:J,±:J,Slowest rank:n",
        ledger->rows.count);

    for (size_t i = 0; i < count; i++) {
        const struct ledger_row *row = ledger->rows.at[i];
        const struct tally *time = &row->time;
        symbol_add_short(&sheet->name, row->name, sheet->width);
        ADD_ROW(sheet, 100 * (double)time->total / (double)ledger->total, (double)time->total,
                (double)time->count, tally_mean(time), tally_median(time), (double)time->min,
                (double)time->max, row->bytes ? (double)row->bytes->size.total : NAN,
                if_any(row->gpu_time), ledger_joules(row),
                isnan(ledger_joules(row)) ? NAN : row->energy.error,
                row->spread.ranks > 1 ? (double)row->spread.slowest : NAN);
    }
}

static void add_ranks(struct sheet *sheet, const struct summary *summary)
{
    const struct ranks *ranks = &summary->activity->ranks;
    size_t count = begin_table(
        sheet, "Ranks",
        "Host,Rank:n,GPU time:ns,In communication kernels:ns,In MPI:ns,Waiting for senders:ns,"
        "Waiting at collectives:ns,Kept others waiting:ns,Sent:B",
        ranks_with_events(ranks) > 1 ? ranks->list.count : 0);

    for (const struct rank_summary *rank = ranks->list.at; count > 0; rank++, count--) {
        buffer_add_text(&sheet->name, summary->jobs.at[rank->source].host);
        ADD_ROW(sheet, rank->rank, if_any(rank->gpu_time), if_any(rank->communication_time),
                if_any(rank->mpi_time), if_any(rank->sender_wait), if_any(rank->collective_wait),
                if_any(rank->caused_wait), if_any(rank->message_bytes));
    }
}

void html_put_tables(json_object *root, const struct summary *summary, size_t width)
{
    const struct ledger *ledgers = summary->activity->ledgers;
    struct sheet sheet = {.tables = put(root, "tables", json_object_new_array()), .width = width};

    add_gpus(&sheet, summary);
    add_busy(&sheet, summary);
    add_energy(&sheet, &summary->apportion);
    add_ledger(&sheet, "Kernels", &ledgers[LEDGER_KERNELS]);
    add_ledger(&sheet, "Copies and memsets", &ledgers[LEDGER_TRANSFERS]);
    add_ledger(&sheet, "Ranges, each with those inside it", &ledgers[LEDGER_FOLDED]);
    add_ledger(&sheet, "API calls", &ledgers[LEDGER_API]);
    add_ledger(&sheet, "OpenACC", &ledgers[LEDGER_OPENACC]);
    add_ledger(&sheet, "MPI calls", &ledgers[LEDGER_MPI]);
    add_ranks(&sheet, summary);
    buffer_free(&sheet.name);
}
