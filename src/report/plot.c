#include "report/plot.h"

#include <math.h>

#include "base/text.h"

static double round_step(double least)
{
    double magnitude = pow(10, floor(log10(least)));
    double leading = least / magnitude;
    return magnitude * (leading <= 1 ? 1 : leading <= 2 ? 2 : leading <= 5 ? 5 : 10);
}

struct axis plot_value_axis(double low, double high)
{
    if (low == 0 && high == 100)
        return (struct axis){0, 100, 25};
    if (!(high > low))
        high = low + fmax(1, fabs(low) / 10);
    double step = round_step((high - low) / 5);
    return (struct axis){floor(low / step) * step, ceil(high / step - 1e-9) * step, step};
}

struct time_axis plot_time_axis(int64_t start, int64_t end)
{
    static const struct {
        int64_t from, unit;
        const char *name;
    } units[] = {{4 * DAY, DAY, "days"},
                 {3 * HOUR, HOUR, "h"},
                 {5 * MINUTE, MINUTE, "min"},
                 {SECOND, SECOND, "s"},
                 {0, MILLISECOND, "ms"}};
    int64_t span = end > start ? end - start : SECOND;
    size_t i = 0;

    while (span < units[i].from)
        i++;
    return (struct time_axis){end > start ? start : start - span / 2, span, units[i].unit,
                              units[i].name, round_step((double)span / (double)units[i].unit / 12)};
}

static double x_of(const struct plot *plot, int64_t time)
{
    return plot->box.x +
           plot->box.width * (double)(time - plot->time.start) / (double)plot->time.span;
}

static double y_of(const struct plot *plot, double value)
{
    double share = (value - plot->value.low) / (plot->value.high - plot->value.low);
    return plot->box.y + plot->box.height * (1 - share);
}

void plot_set_line(cairo_t *cr, enum line_style style, double width)
{
    static const double dashes[][2] = {[LINE_DASHED] = {4, 3}, [LINE_DOTTED] = {1, 1.5}};

    cairo_set_dash(cr, dashes[style], style == LINE_SOLID ? 0 : 2, 0);
    cairo_set_line_width(cr, width);
}

static int time_ticks(const struct time_axis *time)
{
    return (int)((double)time->span / (double)time->unit / time->step + 1e-9);
}

static double x_of_tick(const struct plot *plot, int tick)
{
    return x_of(plot,
                plot->time.start + (int64_t)(tick * plot->time.step * (double)plot->time.unit));
}

void plot_grid(const struct plot *plot)
{
    const struct box *box = &plot->box;
    const struct axis *axis = &plot->value;
    int ticks = (int)lround((axis->high - axis->low) / axis->step);

    plot_set_line(plot->cr, LINE_SOLID, 0.5);
    canvas_colour(plot->cr, canvas_grid, 1);
    for (int tick = 0; tick <= time_ticks(&plot->time); tick++)
        canvas_line(plot->cr, x_of_tick(plot, tick), box->y, x_of_tick(plot, tick),
                    box->y + box->height);
    for (int tick = 0; tick <= ticks; tick++) {
        double value = axis->low + tick * axis->step, y = y_of(plot, value);
        char label[32];
        canvas_colour(plot->cr, tick ? canvas_grid : canvas_faint_ink, 1);
        canvas_line(plot->cr, box->x, y, box->x + box->width, y);
        TEXT_FORMAT(label, "%g", value);
        if (box->height / ticks > PLOT_TICK_TEXT + 1 || tick % 2 == 0)
            canvas_text(plot->cr, box->x - 4, y + 2.6, 1, PLOT_TICK_TEXT, canvas_faint_ink, label);
    }
}

void plot_time_labels(const struct plot *plot)
{
    double bottom = plot->box.y + plot->box.height;
    char label[48];

    for (int tick = 0; tick <= time_ticks(&plot->time); tick++) {
        TEXT_FORMAT(label, "%g", tick * plot->time.step);
        canvas_text(plot->cr, x_of_tick(plot, tick), bottom + 11, 0.5, PLOT_TICK_TEXT,
                    canvas_faint_ink, label);
    }
    TEXT_FORMAT(label, "Time (%s)", plot->time.unit_name);
    canvas_text(plot->cr, plot->box.x + plot->box.width / 2, bottom + 24, 0.5, 8.5, canvas_ink,
                label);
}

static double middle_x(const struct plot *plot, const struct series_point *point)
{
    return x_of(plot, point->first + (point->last - point->first) / 2);
}

static double mean_y(const struct plot *plot, const struct series_point *point)
{
    return y_of(plot, point->sum / point->count * plot->scale);
}

/* The outline is stroked too, or a spike one point wide would hardly show. */
static void draw_band(const struct plot *plot, const struct series_point *points, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cairo_line_to(plot->cr, middle_x(plot, &points[i]),
                      y_of(plot, (double)points[i].max * plot->scale));
    for (size_t i = count; i-- > 0;)
        cairo_line_to(plot->cr, middle_x(plot, &points[i]),
                      y_of(plot, (double)points[i].min * plot->scale));
    cairo_close_path(plot->cr);
    cairo_fill_preserve(plot->cr);
}

static void draw_stretch(const struct plot *plot, const struct series_point *points, size_t count,
                         struct colour colour, enum line_style style, double band_opacity)
{
    cairo_t *cr = plot->cr;
    bool merged = false;

    for (size_t i = 0; i < count; i++)
        merged |= points[i].min != points[i].max;
    if (merged && band_opacity > 0) {
        canvas_colour(cr, colour, band_opacity);
        draw_band(plot, points, count);
        canvas_colour(cr, colour, fmin(1, 2.5 * band_opacity + 0.2));
        plot_set_line(cr, LINE_SOLID, 0.35);
        cairo_stroke(cr);
    }

    canvas_colour(cr, colour, 1);
    if (count == 1 && style != LINE_DASHED) {
        cairo_arc(cr, middle_x(plot, points), mean_y(plot, points), 1.5, 0, 2 * M_PI);
        cairo_fill(cr);
        return;
    }
    for (size_t i = 0; i < count; i++)
        cairo_line_to(cr, middle_x(plot, &points[i]), mean_y(plot, &points[i]));
    plot_set_line(cr, style, style == LINE_SOLID && !merged ? 0.9 : 0.7);
    cairo_stroke(cr);
}

void plot_series(const struct plot *plot, const struct series *series, struct colour colour,
                 enum line_style style, double band_opacity)
{
    const struct series_point *points = series->points.at;

    for (size_t from = 0, to; from < series->points.count; from = to) {
        for (to = from + 1; to < series->points.count && !points[to].after_gap;)
            to++;
        draw_stretch(plot, points + from, to - from, colour, style, band_opacity);
    }
}
