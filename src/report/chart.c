#include "report/chart.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "report/chart_account.h"
#include "report/energy_text.h"
#include "report/job_text.h"
#include "report/plot.h"

/* In points. */
enum {
    PAGE_WIDTH = 620,
    LEFT = 52,
    RIGHT = 34,
    HEADING_HEIGHT = 44,
    LEGEND_ROW = 13,
    PANEL_TITLE = 22,
    PANEL_HEIGHT = 72,
    ENVELOPE_HEIGHT = 44,
    HEAT_GAP = 7,
    FOOT = 34,
};

struct panel {
    const char *title;
    enum device_kind of;
    enum metric metric;
    enum metric second; /* drawn in `second_style` */
    enum line_style second_style;
    const char *first_name, *second_name;
    enum metric unless; /* the panel is left out if this metric is known */
};

static const struct panel panels[] = {
    {"GPU utilisation", DEVICE_GPU, METRIC_UTIL, METRIC_NONE, .unless = METRIC_NONE},
    {"GPU memory", DEVICE_GPU, METRIC_MEM_USED, METRIC_MEM_TOTAL, LINE_DASHED, NULL, "capacity",
     METRIC_NONE},
    {"GPU memory", DEVICE_GPU, METRIC_MEM_USED_PCT, METRIC_NONE, .unless = METRIC_MEM_USED},
    {"Temperature", DEVICE_GPU, METRIC_TEMP, METRIC_NONE, .unless = METRIC_NONE},
    {"Power", DEVICE_GPU, METRIC_POWER, METRIC_POWER_LIMIT, LINE_DASHED, NULL, "limit",
     METRIC_NONE},
    {"PCIe traffic", DEVICE_GPU, METRIC_PCIE_RX, METRIC_PCIE_TX, LINE_DOTTED, "to the GPU",
     "from the GPU", METRIC_NONE},
    {"Host CPU", DEVICE_HOST, METRIC_CPU, METRIC_NONE, .unless = METRIC_NONE},
};

/* A colour for each GPU; a job with more GPUs gets heat maps. The first six are from Okabe and
 * Ito's palette for colour-blind readers.
 */
static const struct colour palette[] = {COLOUR(0x0072b2), COLOUR(0xd55e00), COLOUR(0x009e73),
                                        COLOUR(0xcc79a7), COLOUR(0xe69f00), COLOUR(0x56b4e9),
                                        COLOUR(0x5b3f9e), COLOUR(0x7a4a21)};
static const struct colour not_in_job = COLOUR(0xaab1b9);

struct chart {
    const struct result *result;
    const struct chart_series *charts;
    ARRAY(const struct device_result *) gpus;
    ARRAY(const struct panel *) panels;
    bool many_gpus;
    bool any_in_job;
    cairo_t *cr;
    double y; /* how far down the page is used */
};

struct series_list {
    ARRAY(const struct series *) list; /* one for each device of a kind; NULL if it has none */
    size_t known;
    double low, high; /* stored values */
};

struct metric_set chart_metrics(void)
{
    struct metric_set metrics = {0};
    for (const struct panel *panel = panels; panel < panels + LENGTH(panels); panel++) {
        metric_set_add(&metrics, panel->metric);
        if (panel->second != METRIC_NONE)
            metric_set_add(&metrics, panel->second);
    }
    return metrics;
}

/* The caller frees list.at. */
static struct series_list gather(const struct chart *chart, enum device_kind kind,
                                 enum metric metric)
{
    struct series_list all = {.low = INFINITY, .high = -INFINITY};

    FOR_EACH(slot, chart->result->telemetry.devices) {
        if ((*slot)->device.kind != kind)
            continue;
        const struct series *series = chart_series_find(chart->charts, (*slot)->device.id, metric);
        ARRAY_PUSH(all.list, series);
        if (!series)
            continue;
        all.known++;
        FOR_EACH(point, series->points) {
            all.low = fmin(all.low, (double)point->min);
            all.high = fmax(all.high, (double)point->max);
        }
    }
    return all;
}

static bool is_known(const struct chart *chart, enum device_kind kind, enum metric metric)
{
    struct series_list all = gather(chart, kind, metric);
    free(all.list.at);
    return all.known > 0;
}

static double heat_height(const struct chart *chart)
{
    return fmin(fmax(1.25 * (double)chart->gpus.count, 48), 160);
}

static bool has_heat_map(const struct chart *chart, const struct panel *panel)
{
    return chart->many_gpus && panel->of == DEVICE_GPU;
}

static double panel_height(const struct chart *chart, const struct panel *panel)
{
    return PANEL_TITLE + (has_heat_map(chart, panel)
                              ? ENVELOPE_HEIGHT + HEAT_GAP + heat_height(chart)
                              : PANEL_HEIGHT);
}

static struct colour gpu_colour(const struct chart *chart, size_t place)
{
    return chart->any_in_job && !chart->gpus.at[place]->in_job ? not_in_job : palette[place];
}

static bool gpus_are_alike(const struct chart *chart)
{
    FOR_EACH(gpu, chart->gpus) {
        if (!text_equal((*gpu)->device.name, chart->gpus.at[0]->device.name))
            return false;
    }
    return true;
}

static void describe(const struct chart *chart, struct buffer *out)
{
    const struct result *result = chart->result;
    time_t start = result->telemetry.start / SECOND;
    struct tm local;
    char date[48];

    if (chart->gpus.count && *chart->gpus.at[0]->device.name && gpus_are_alike(chart)) {
        buffer_printf(out, "%zu × ", chart->gpus.count);
        text_add_printable(out, chart->gpus.at[0]->device.name, 40);
        buffer_add_text(out, "  ·  ");
    }
    buffer_add_text(out, units_duration(result_duration(result)).text);
    if (result->telemetry.jobs.at[0].clock == JOB_CLOCK_ASSUMED)
        buffer_add_text(out, " (assumed)");
    if (result->telemetry.jobs.at[0].clock == JOB_CLOCK_WALL && localtime_r(&start, &local) &&
        strftime(date, sizeof date, "%Y-%m-%d %H:%M", &local))
        buffer_printf(out, " from %s", date);
    if (isnan(result->telemetry.energy.gpu))
        return;
    buffer_printf(out, "  ·  GPU energy %s (%s)", units_joules(result->telemetry.energy.gpu).text,
                  units_watt_hours(result->telemetry.energy.gpu).text);
    energy_text_add_caveats(result, out);
}

static void draw_heading(struct chart *chart)
{
    struct buffer text = {0};

    for (size_t width = 90; text.size == 0; width -= 5) {
        job_text_add_subject(chart->result, width, &text);
        if (width > 10 &&
            canvas_text_width(chart->cr, 12, buffer_text(&text)) > PAGE_WIDTH - LEFT - RIGHT)
            text.size = 0;
    }
    canvas_text(chart->cr, LEFT, 22, 0, 12, canvas_ink, buffer_text(&text));
    text.size = 0;
    describe(chart, &text);
    double size = fmin(8, 8 * (PAGE_WIDTH - LEFT - RIGHT) /
                              canvas_text_width(chart->cr, 8, buffer_text(&text)));
    canvas_text(chart->cr, LEFT, 36, 0, size, canvas_faint_ink, buffer_text(&text));
    buffer_free(&text);
    chart->y = HEADING_HEIGHT;
}

static void draw_account(struct chart *chart)
{
    struct box box = {LEFT, chart->y, PAGE_WIDTH - LEFT - RIGHT,
                      chart_account_height(chart->result)};

    chart_account_draw(chart->cr, chart->result, box);
    chart->y += box.height;
}

static void name_gpu(const struct chart *chart, const struct device_result *gpu, struct buffer *out)
{
    out->size = 0;
    buffer_add_text(out, "GPU ");
    text_add_printable(out, result_gpu_name(chart->result, &gpu->device).text, 20);
    if (chart->any_in_job && !gpu->in_job) {
        buffer_add_text(out, " (not the job's)");
    } else if (gpu->shared && !gpu->whole_host) {
        buffer_add_text(out, " (shared)");
    } else if (!gpus_are_alike(chart)) {
        buffer_add_char(out, ' ');
        text_add_printable(out, gpu->device.name, 20);
    }
}

/* As many entries to a row as the longest allows. */
static size_t legend_columns(const struct chart *chart)
{
    struct buffer name = {0};
    size_t longest = 0;

    FOR_EACH(gpu, chart->gpus) {
        name_gpu(chart, *gpu, &name);
        longest = MAX(longest, text_width(buffer_text(&name)));
    }
    buffer_free(&name);
    return longest <= 8 ? 8 : longest <= 22 ? 4 : 2;
}

static size_t legend_rows(const struct chart *chart)
{
    if (chart->many_gpus || chart->gpus.count < 2)
        return 0;
    return (chart->gpus.count + legend_columns(chart) - 1) / legend_columns(chart);
}

static void draw_legend(struct chart *chart)
{
    struct buffer name = {0};

    for (size_t i = 0; legend_rows(chart) && i < chart->gpus.count; i++) {
        size_t columns = legend_columns(chart), row = i / columns;
        double x = LEFT + (double)(i % columns) * (PAGE_WIDTH - LEFT - RIGHT) / (double)columns;
        double y = chart->y + 6 + (double)row * LEGEND_ROW;
        canvas_colour(chart->cr, gpu_colour(chart, i), 1);
        plot_set_line(chart->cr, LINE_SOLID, 2);
        canvas_line(chart->cr, x, y, x + 12, y);
        name_gpu(chart, chart->gpus.at[i], &name);
        canvas_text(chart->cr, x + 16, y + 2.8, 0, 8, canvas_ink, buffer_text(&name));
    }
    chart->y += (double)legend_rows(chart) * LEGEND_ROW;
    buffer_free(&name);
}

/* Draws one entry of a panel's key, ending at `right`. Returns where the next may end. */
static double draw_key(const struct chart *chart, double right, enum line_style style,
                       const char *name)
{
    double baseline = chart->y + PANEL_TITLE - 6;

    right -= canvas_text(chart->cr, right, baseline, 1, PLOT_TICK_TEXT, canvas_faint_ink, name) + 4;
    plot_set_line(chart->cr, style, 0.8);
    canvas_line(chart->cr, right - 16, baseline - 2.6, right, baseline - 2.6);
    return right - 26;
}

/* Sets the plot's value axis and scale, and writes the panel's title with its unit. */
static void choose_axis(struct plot *plot, const struct panel *panel, double low, double high,
                        char *title, size_t size)
{
    static const char *const prefixes[] = {"", "Ki", "Mi", "Gi", "Ti"};
    const char *unit = metric_table[panel->metric].unit;
    size_t prefix = 0;

    plot->scale = metric_in_units(panel->metric, 1);
    for (; *unit == 'B' && high * plot->scale >= 2048 && prefix + 1 < LENGTH(prefixes); prefix++)
        plot->scale /= 1024;
    low *= plot->scale;
    high *= plot->scale;
    if (panel->metric == METRIC_TEMP)
        plot->value = plot_value_axis(low - 2, high + 2);
    else
        plot->value = plot_value_axis(fmin(low, 0), *unit == '%' ? fmax(high, 100) : high);
    text_format(title, size, "%s (%s%s)", panel->title, prefixes[prefix], unit);
}

static void draw_lines(const struct chart *chart, const struct plot *plot,
                       const struct panel *panel, const struct series_list *all,
                       enum line_style style)
{
    double band = style != LINE_SOLID ? 0 : all->known > 2 ? 0.07 : 0.22;

    /* Last to first, so that GPU 0 is on top. */
    for (size_t i = all->list.count; i-- > 0;) {
        bool by_gpu = panel->of == DEVICE_GPU && style != LINE_DASHED && !chart->many_gpus;
        if (all->list.at[i])
            plot_series(plot, all->list.at[i], by_gpu ? gpu_colour(chart, i) : canvas_faint_ink,
                        style, band);
    }
}

static void label_heat_rows(const struct chart *chart, struct box box)
{
    size_t count = chart->gpus.count;
    double row_height = box.height / (double)count;
    struct buffer name = {0};
    size_t every = 1;

    while ((double)every * row_height < PLOT_TICK_TEXT + 1)
        every *= 2;
    for (size_t row = 0; row < count; row += every) {
        name.size = 0;
        buffer_add_text(&name, chart->result->telemetry.hosts > 1 ? "" : "GPU ");
        text_add_printable(&name, result_gpu_name(chart->result, &chart->gpus.at[row]->device).text,
                           12);
        canvas_text(chart->cr, box.x - 4, box.y + ((double)row + 0.5) * row_height + 2.3, 1, 6.5,
                    canvas_faint_ink, buffer_text(&name));
    }
    buffer_free(&name);
}

static void draw_many(const struct chart *chart, struct plot *plot, const struct series_list *all)
{
    struct series envelope = plot_envelope(plot, all->list.at, all->list.count);

    plot_series(plot, &envelope, palette[0], LINE_SOLID, 0.18);
    free(envelope.points.at);
    plot->box.y += ENVELOPE_HEIGHT + HEAT_GAP;
    plot->box.height = heat_height(chart);
    plot_heat_map(plot, all->list.at, all->list.count);
    label_heat_rows(chart, plot->box);
}

static void draw_panel(struct chart *chart, const struct panel *panel, bool last)
{
    bool heat_map = has_heat_map(chart, panel);
    bool with_second = !heat_map || panel->second_style == LINE_DASHED;
    struct series_list first = gather(chart, panel->of, panel->metric);
    struct series_list second = gather(chart, panel->of, with_second ? panel->second : METRIC_NONE);
    struct plot plot = {
        .cr = chart->cr,
        .box = {LEFT, chart->y + PANEL_TITLE, PAGE_WIDTH - LEFT - RIGHT,
                heat_map ? ENVELOPE_HEIGHT : PANEL_HEIGHT},
        .time = plot_time_axis(chart->result->telemetry.start, chart->result->telemetry.end),
    };
    double right = PAGE_WIDTH - RIGHT;
    char title[64], key[96];

    choose_axis(&plot, panel, first.low, fmax(first.high, second.high), title, sizeof title);
    canvas_text(chart->cr, LEFT, plot.box.y - 6, 0, 9, canvas_ink, title);
    if (second.known)
        right = draw_key(chart, right, panel->second_style, panel->second_name);
    TEXT_FORMAT(key, "%s%s%s", panel->first_name ? panel->first_name : "",
                panel->first_name && heat_map ? ": " : "",
                heat_map ? "mean, and range over all GPUs" : "");
    if (*key)
        draw_key(chart, right, LINE_SOLID, key);

    plot_grid(&plot);
    draw_lines(chart, &plot, panel, &second, panel->second_style);
    if (heat_map)
        draw_many(chart, &plot, &first);
    else
        draw_lines(chart, &plot, panel, &first, LINE_SOLID);
    if (last)
        plot_time_labels(&plot);
    chart->y += panel_height(chart, panel);
    free(first.list.at);
    free(second.list.at);
}

static double plan(struct chart *chart)
{
    double height = HEADING_HEIGHT + chart_account_height(chart->result) + FOOT;

    FOR_EACH(slot, chart->result->telemetry.devices) {
        if ((*slot)->device.kind == DEVICE_GPU)
            ARRAY_PUSH(chart->gpus, *slot);
        chart->any_in_job |= (*slot)->in_job;
    }
    chart->many_gpus = chart->gpus.count > LENGTH(palette);
    for (const struct panel *panel = panels; panel < panels + LENGTH(panels); panel++) {
        if (is_known(chart, panel->of, panel->metric) &&
            !is_known(chart, panel->of, panel->unless)) {
            ARRAY_PUSH(chart->panels, panel);
            height += panel_height(chart, panel);
        }
    }
    return height + (double)legend_rows(chart) * LEGEND_ROW;
}

bool chart_draw(const struct result *result, const struct chart_series *charts,
                enum picture_format format, struct buffer *out, struct error *error)
{
    struct chart chart = {.result = result, .charts = charts};
    double height = plan(&chart);
    bool drawn = false;

    if (chart.panels.count == 0) {
        error_set(error, "nothing to draw: there is no utilisation, memory, temperature or power");
    } else {
        struct canvas *canvas = canvas_new(format, PAGE_WIDTH, height);
        chart.cr = canvas_cairo(canvas);
        draw_heading(&chart);
        draw_account(&chart);
        draw_legend(&chart);
        for (size_t i = 0; i < chart.panels.count; i++)
            draw_panel(&chart, chart.panels.at[i], i + 1 == chart.panels.count);
        drawn = canvas_finish(canvas, out, error);
    }
    free(chart.gpus.at);
    free(chart.panels.at);
    return drawn;
}
