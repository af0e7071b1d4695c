#include "live/overview.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "live/headline.h"
#include "report/process_table.h"
#include "report/prose.h"

enum { NAME_WIDTH = 20, FIGURES_WIDTH = 41, WIDE = 100, HISTORY_LEAST = 8 };

struct layout {
    const struct window *window;
    const struct overview_options *options;
    struct buffer *out;
    int label_width, name_width;
    size_t history_width;
};

static void ink(struct buffer *out, enum ink which)
{
    buffer_add_char(out, (char)(INK_MARK + which));
}

static void add_level(const struct layout *layout, double percent)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, *const plain[] = {
                                                                                      "_", ".", ",",
                                                                                      "-", "=", "+",
                                                                                      "*", "#"};
    int level = isnan(percent) ? 0 : (int)fmin(fmax(percent * 8 / 100, 0), 7);

    ink(layout->out, percent >= 70 ? INK_GOOD : percent >= 5 ? INK_WARNING : INK_FAINT);
    buffer_add_text(layout->out,
                    isnan(percent) ? " " : (layout->options->unicode ? blocks : plain)[level]);
}

/* A column is at least a second of the recent history, and the newest is on the right. */
static void add_history(const struct layout *layout, const struct device_result *const *gpus,
                        size_t count)
{
    const struct window *window = layout->window;
    enum window_span span =
        layout->options->whole || window->state == WINDOW_FINISHED ? SPAN_WHOLE : SPAN_RECENT;
    const struct history *history = &window->histories[span];
    int64_t width = (int64_t)layout->history_width;

    if (history->last < 0 || width == 0)
        return;
    int64_t slots = span == SPAN_WHOLE ? (history->last - history->first) / MAX(width - 1, 1) + 1
                                       : MAX(SECOND / history->step, 1);
    for (int64_t column = history->last / slots - width + 1; column <= history->last / slots;
         column++) {
        double sum = 0, known = 0;
        for (size_t i = 0; i < count; i++) {
            const struct history_series *series =
                window_series(window, span, gpus[i]->device.id, METRIC_UTIL);
            double value = series ? history_series_read(series, column * slots, slots) : NAN;
            sum += isnan(value) ? 0 : value;
            known += !isnan(value);
        }
        add_level(layout, known > 0 ? sum / known : NAN);
    }
}

static void add_figure(struct buffer *out, int width, int decimals, double value, const char *after)
{
    if (isnan(value))
        buffer_printf(out, "%*s%s", width, "?", after);
    else
        buffer_printf(out, "%*.*f%s", width, decimals, value, after);
}

/* Their sum, mean or greatest; NaN if none is known. */
struct figures {
    double sum, mean, max;
};

static struct figures gather(const struct window *window, const struct device_result *const *gpus,
                             size_t count, enum metric metric)
{
    struct figures figures = {NAN, NAN, NAN};
    int known = 0;

    for (size_t i = 0; i < count; i++) {
        double value = window_value(window, gpus[i]->device.id, metric);
        if (isnan(value))
            continue;
        figures.sum = known++ ? figures.sum + value : value;
        figures.mean = figures.sum / known;
        figures.max = fmax(figures.max, value);
    }
    return figures;
}

/* One GPU, or all of a host's. */
static void add_row(const struct layout *layout, const struct device_result *const *gpus,
                    size_t count, const char *label)
{
    const struct window *window = layout->window;
    struct buffer *out = layout->out;

    ink(out, gpus[0]->in_job || count > 1 ? INK_ACCENT : INK_FAINT);
    text_add_padded(out, label, (size_t)layout->label_width);
    for (size_t i = 0; count > 1 && i < MIN(count, (size_t)layout->name_width); i++)
        add_level(layout, window_value(window, gpus[i]->device.id, METRIC_UTIL));
    ink(out, INK_PLAIN);
    if (count > 1)
        buffer_printf(out, "%*s", MAX(layout->name_width - (int)count, 0) + 1, "");
    else if (layout->name_width > 0)
        text_add_padded(out, gpus[0]->device.name, (size_t)layout->name_width);
    add_figure(out, 4, 0, gather(window, gpus, count, METRIC_UTIL).mean, "% ");
    add_figure(out, 6, 1, gather(window, gpus, count, METRIC_MEM_USED).sum / GIB, "/");
    add_figure(out, -4, 0, gather(window, gpus, count, METRIC_MEM_TOTAL).sum / GIB, " GiB ");
    add_figure(out, 5, 0, gather(window, gpus, count, METRIC_POWER).sum, " W ");
    add_figure(out, 4, 0, gather(window, gpus, count, METRIC_TEMP).max, " C ");
    bool harmful = false;
    for (size_t i = 0; i < count; i++) {
        double reasons = window_value(window, gpus[i]->device.id, METRIC_THROTTLE);
        harmful |= !isnan(reasons) && (int64_t)reasons & THROTTLE_HARMFUL;
    }
    ink(out, INK_ERROR);
    buffer_add_text(out, harmful ? "! " : "  ");
    add_history(layout, gpus, count);
    buffer_add_char(out, '\n');
}

static void add_gpus(struct layout *layout)
{
    const struct result *result = layout->window->result;
    ARRAY(const struct device_result *) gpus = {0};

    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->device.kind == DEVICE_GPU)
            ARRAY_PUSH(gpus, *gpu);
    }
    bool by_host = result->telemetry.hosts > 1 && gpus.count > layout->options->height / 2 &&
                   !layout->options->every_gpu;
    layout->label_width = 4;
    FOR_EACH(gpu, gpus)
        layout->label_width =
            MIN(MAX(layout->label_width,
                    (int)text_width(result_gpu_name(result, &(*gpu)->device).text)),
                NAME_WIDTH);
    layout->name_width = layout->options->width >= WIDE ? NAME_WIDTH : by_host ? 8 : 0;
    size_t used = (size_t)(layout->label_width + layout->name_width) + FIGURES_WIDTH + 3;
    layout->history_width =
        layout->options->width >= used + HISTORY_LEAST ? layout->options->width - used : 0;

    ink(layout->out, INK_STRONG);
    buffer_printf(layout->out, "%-*s %-*s  Use          Memory   Power   Temp   %s\n",
                  layout->label_width, by_host ? "Host" : "GPU",
                  layout->name_width + (layout->name_width > 0),
                  by_host              ? "Each GPU"
                  : layout->name_width ? "Name"
                                       : "",
                  layout->history_width ? "History" : "");
    for (size_t from = 0, to; from < gpus.count; from = to) {
        const struct device *first = &gpus.at[from]->device;
        for (to = from + 1;
             by_host && to < gpus.count && text_equal(gpus.at[to]->device.host, first->host);)
            to++;
        add_row(layout, gpus.at + from, to - from,
                by_host ? first->host : result_gpu_name(result, first).text);
    }
    free((void *)gpus.at);
}

static void add_host(const struct window *window, struct buffer *out)
{
    FOR_EACH(host, window->result->telemetry.devices) {
        int id = (*host)->device.id;
        if ((*host)->device.kind != DEVICE_HOST || window->result->telemetry.hosts > 1)
            continue;
        buffer_add_text(out, "Host CPU ");
        add_figure(out, 0, 0, window_value(window, id, METRIC_CPU), "%, memory ");
        add_figure(out, 0, 1, window_value(window, id, METRIC_RAM_USED) / GIB, "/");
        add_figure(out, 0, 0, window_value(window, id, METRIC_RAM_TOTAL) / GIB, " GiB\n");
    }
}

static void add_heading(const struct window *window, struct buffer *out)
{
    static const enum ink inks[] = {INK_PLAIN, INK_GOOD, INK_WARNING, INK_ERROR};
    struct alerts alerts = alerts_find(window);
    struct buffer verdict = {0};

    ink(out, INK_STRONG);
    buffer_add_text(out, "gpuwhy  ");
    headline_add_subject(window, out);
    ink(out, INK_FAINT);
    buffer_add_text(out, window->state == WINDOW_FINISHED ? "  finished: these are means\n" : "\n");
    ink(out, inks[headline_add_verdict(window, &alerts, &verdict)]);
    buffer_printf(out, "%s\n", buffer_text(&verdict));
    FOR_EACH(alert, alerts.list) {
        if (text_equal(buffer_text(&alert->text), buffer_text(&verdict)))
            continue;
        ink(out, inks[alert->tone]);
        buffer_printf(out, "%s\n", buffer_text(&alert->text));
    }
    buffer_add_char(out, '\n');
    alerts_free(&alerts);
    buffer_free(&verdict);
}

void overview_make(struct overview *overview, const struct window *window,
                   const struct overview_options *options)
{
    struct buffer *out = &overview->text;

    out->size = overview->starts.count = 0;
    add_heading(window, out);
    add_gpus(&(struct layout){.window = window, .options = options, .out = out});
    add_host(window, out);
    buffer_add_char(out, '\n');
    prose_add_findings(window->result, 0, options->width - 1, out);
    process_table_add(window->result, window->state == WINDOW_FINISHED, out);
    prose_add_notes(window->result, NULL, options->width - 1, out);
    for (char *text = buffer_text(out), *rest = text, *line; (line = strsep(&rest, "\n"));)
        ARRAY_PUSH(overview->starts, (size_t)(line - text));
}

void overview_free(struct overview *overview)
{
    buffer_free(&overview->text);
    free(overview->starts.at);
}
