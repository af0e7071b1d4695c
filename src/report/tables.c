#include "report/tables.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "report/energy_table.h"
#include "report/rank_table.h"

enum { NAME_WIDTH_MIN = 32, ALL_COLUMNS_FROM = 110 };

struct page {
    const struct summary *summary;
    const struct table_options *options;
    struct buffer *out;
    size_t line_start;
    size_t ranks;
};

typedef struct quantity unit_of(double value);

static struct quantity per_second(double bytes)
{
    struct quantity quantity;
    TEXT_FORMAT(quantity.text, "%s/s", units_bytes(bytes).text);
    return quantity;
}

static void add_cell(struct page *page, int width, const char *text)
{
    buffer_printf(page->out, " %*s", width, text);
}

static void end_line(struct page *page, const char *name)
{
    size_t used = page->out->size - page->line_start + 2, width = page->options->width;

    buffer_add_text(page->out, "  ");
    symbol_add_short(page->out, name, MAX(width, used + NAME_WIDTH_MIN + 1) - used - 1);
    buffer_add_char(page->out, '\n');
    page->line_start = page->out->size;
}

PRINTF_LIKE(2) static void add_line(struct page *page, const char *format, ...)
{
    char text[200];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    buffer_printf(page->out, "%s\n", text);
    page->line_start = page->out->size;
}

/* A narrow terminal goes without the least telling columns. */
static void add_spread(struct page *page, int width, const char *const cells[5])
{
    bool all = page->options->width >= ALL_COLUMNS_FROM;

    for (int i = 0; i < 5; i++) {
        if (all || i < 2 || i == 3)
            add_cell(page, width, cells[i]);
    }
}

static void add_spread_heading(struct page *page, int width)
{
    add_spread(page, width, (const char *[]){"Mean", "Median", "Min", "Max", "StdDev"});
}

static void add_spread_of(struct page *page, int width, const struct tally *tally, unit_of *unit)
{
    add_spread(page, width,
               (const char *[]){unit(tally_mean(tally)).text, unit(tally_median(tally)).text,
                                unit((double)tally->min).text, unit((double)tally->max).text,
                                unit(tally_deviation(tally)).text});
}

static void add_share(struct page *page, int64_t part, int64_t whole)
{
    buffer_printf(page->out, "%5.1f%%", whole ? 100 * (double)part / (double)whole : 0);
}

static void add_count(struct page *page, int64_t count)
{
    buffer_printf(page->out, " %8" PRId64, count);
}

static size_t rows_shown(const struct page *page, const struct ledger *ledger)
{
    return page->options->top ? MIN(page->options->top, ledger->rows.count) : ledger->rows.count;
}

static void add_remainder(struct page *page, const struct ledger *ledger)
{
    size_t more = ledger->rows.count - rows_shown(page, ledger);

    if (more)
        add_line(page, "       and %zu more; --top 0 shows all", more);
}

/* The columns that only some tables have a use for. */
struct extras {
    bool gpu_time, bytes, energy;
};

static struct extras find_extras(const struct ledger *ledger, enum ledger_kind kind)
{
    struct extras extras = {0};

    FOR_EACH(row, ledger->rows) {
        extras.gpu_time |= (*row)->gpu_count > 0;
        extras.energy |= (*row)->energy.basis >= BASIS_FITTED && kind == LEDGER_FOLDED;
        extras.bytes |= (*row)->bytes && kind != LEDGER_TRANSFERS;
    }
    return extras;
}

/* With several ranks, how they differ says more than how the calls do. */
static void add_across_ranks(struct page *page, const struct ledger_row *row)
{
    add_cell(page, 8, units_span(tally_mean(&row->time)).text);
    add_cell(page, 8, units_span((double)row->spread.min).text);
    add_cell(page, 9, units_span((double)row->time.total / (double)page->ranks).text);
    add_cell(page, 8, units_span((double)row->spread.max).text);
    buffer_printf(page->out, " %7d", row->spread.slowest);
}

static void add_energy(struct page *page, const struct ledger_row *row)
{
    struct quantity text;

    if (row->energy.basis >= BASIS_FITTED)
        TEXT_FORMAT(text.text, "%s +/-%2.0f%%", units_joules(row->energy.joules).text,
                    fmin(ceil(100 * row->energy.error / row->energy.joules), 999));
    else
        TEXT_COPY(text.text, row->energy.basis == BASIS_NONE ? "-" : "unresolved");
    add_cell(page, 15, text.text);
}

static void add_time_row(struct page *page, const struct ledger *ledger,
                         const struct ledger_row *row, struct extras extras)
{
    struct buffer name = {0};

    add_share(page, row->time.total, ledger->total);
    add_cell(page, 8, units_span((double)row->time.total).text);
    add_count(page, row->time.count);
    if (page->ranks > 1)
        add_across_ranks(page, row);
    else
        add_spread_of(page, 8, &row->time, units_span);
    if (extras.gpu_time)
        add_cell(page, 8, row->gpu_count ? units_span((double)row->gpu_time).text : "-");
    if (extras.energy)
        add_energy(page, row);
    if (extras.bytes)
        add_cell(page, 8, row->bytes ? units_bytes((double)row->bytes->size.total).text : "-");
    buffer_add_text(&name, row->name);
    if (row->unfinished)
        buffer_printf(&name, " (%" PRId64 " unfinished)", row->unfinished);
    end_line(page, buffer_text(&name));
    if (row->detail[0] > 0)
        add_line(page, "%*sgangs %d, workers %d, vector length %d", 26, "", row->detail[0],
                 row->detail[1], row->detail[2]);
    buffer_free(&name);
}

static void add_time_table(struct page *page, enum ledger_kind kind, const char *title)
{
    const struct ledger *ledger = &page->summary->activity->ledgers[kind];
    struct extras extras = find_extras(ledger, kind);

    if (ledger->count == 0)
        return;
    add_line(page, "\n%s: %" PRId64 " in %s", title, ledger->count,
             units_span((double)ledger->total).text);
    buffer_printf(page->out, "%6s %8s %8s", "Share", "Total", "Count");
    if (page->ranks > 1)
        buffer_add_text(page->out, "     Mean Rank min Rank mean Rank max Slowest");
    else
        add_spread_heading(page, 8);
    if (extras.gpu_time)
        add_cell(page, 8, "GPU time");
    if (extras.energy)
        add_cell(page, 15, "GPU energy");
    if (extras.bytes)
        add_cell(page, 8, "Bytes");
    end_line(page, "Name");
    for (size_t i = 0; i < rows_shown(page, ledger); i++)
        add_time_row(page, ledger, ledger->rows.at[i], extras);
    add_remainder(page, ledger);
}

static int compare_sizes(const void *a, const void *b)
{
    int64_t x = (*(struct ledger_row *const *)a)->bytes->size.total,
            y = (*(struct ledger_row *const *)b)->bytes->size.total;
    return (x < y) - (x > y);
}

static void add_size_tables(struct page *page, enum ledger_kind kind, const char *subject)
{
    ARRAY(const struct ledger_row *) rows = {0};
    int64_t total = 0, timed = 0;

    FOR_EACH(row, page->summary->activity->ledgers[kind].rows) {
        if (!(*row)->bytes)
            continue;
        ARRAY_PUSH(rows, *row);
        tally_grow(&total, (*row)->bytes->size.total);
        timed += (*row)->bytes->rate.count;
    }
    if (rows.count == 0)
        return;
    qsort((void *)rows.at, rows.count, sizeof *rows.at, compare_sizes);
    rows.count = page->options->top ? MIN(rows.count, page->options->top) : rows.count;

    add_line(page, "\n%s by size: %s", subject, units_bytes((double)total).text);
    buffer_printf(page->out, "%6s %8s %8s", "Share", "Total", "Count");
    add_spread_heading(page, 8);
    end_line(page, "Name");
    FOR_EACH(row, rows) {
        const struct tally *size = &(*row)->bytes->size;
        add_share(page, size->total, total);
        add_cell(page, 8, units_bytes((double)size->total).text);
        add_count(page, size->count);
        add_spread_of(page, 8, size, units_bytes);
        end_line(page, (*row)->name);
    }

    if (timed) {
        add_line(page, "\n%s by bandwidth", subject);
        buffer_printf(page->out, "%10s %8s", "Overall", "Pageable");
        add_spread_heading(page, 10);
        end_line(page, "Name");
    }
    FOR_EACH(row, rows) {
        const struct ledger_bytes *bytes = (*row)->bytes;
        if (bytes->rate.count == 0)
            continue;
        buffer_printf(page->out, "%10s",
                      per_second((double)bytes->size.total / clock_seconds(bytes->time)).text);
        add_cell(page, 8,
                 bytes->pageable_count ? units_bytes((double)bytes->pageable_bytes).text : "-");
        add_spread_of(page, 10, &bytes->rate, per_second);
        end_line(page, (*row)->name);
    }
    free((void *)rows.at);
}

static void add_marks(struct page *page)
{
    const struct ledger *ledger = &page->summary->activity->ledgers[LEDGER_MARKS];

    if (ledger->count)
        add_line(page, "\nMarks: %" PRId64, ledger->count);
    for (size_t i = 0; i < rows_shown(page, ledger); i++) {
        add_count(page, ledger->rows.at[i]->time.count);
        end_line(page, ledger->rows.at[i]->name);
    }
    add_remainder(page, ledger);
}

void tables_add(const struct summary *summary, const struct table_options *options,
                struct buffer *out)
{
    struct page page = {summary, options, out, out->size,
                        ranks_with_events(&summary->activity->ranks)};

    if (options->hidden)
        return;
    energy_table_add(summary, options, out);
    add_time_table(&page, LEDGER_KERNELS, "Kernels");
    add_time_table(&page, LEDGER_TRANSFERS, "Copies and memsets");
    add_size_tables(&page, LEDGER_TRANSFERS, "Copies and memsets");
    add_time_table(&page, LEDGER_API, "API calls");
    add_time_table(&page, LEDGER_FOLDED, "Ranges, each with those inside it");
    add_time_table(&page, LEDGER_OPENACC, "OpenACC, each with what is inside it");
    add_time_table(&page, LEDGER_MPI, "MPI calls");
    add_marks(&page);
    rank_table_add(summary, options->top, out);
}
