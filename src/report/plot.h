/* Draws series into a box: axes, lines, and heat maps. */
#pragma once

#include "analysis/views/chart_series.h"
#include "report/canvas.h"

#define PLOT_TICK_TEXT 7.5

struct axis {
    double low, high;
    double step; /* between ticks */
};

/* An axis that covers `low` to `high`, and ends on round numbers. */
struct axis plot_value_axis(double low, double high);

struct time_axis {
    int64_t start, span; /* in nanoseconds */
    int64_t unit;        /* of the tick labels, in nanoseconds */
    const char *unit_name;
    double step; /* between ticks, in `unit`s */
};

struct time_axis plot_time_axis(int64_t start, int64_t end);

struct plot {
    cairo_t *cr;
    struct box box;
    struct time_axis time;
    struct axis value;
    double scale; /* multiplies a stored value into the value axis's unit */
};

enum line_style { LINE_SOLID, LINE_DASHED, LINE_DOTTED };

void plot_set_line(cairo_t *cr, enum line_style style, double width);
void plot_grid(const struct plot *plot);
void plot_time_labels(const struct plot *plot);

/* Draws the mean as a line, over a band from minimum to maximum where points were merged. */
void plot_series(const struct plot *plot, const struct series *series, struct colour colour,
                 enum line_style style, double band_opacity);

/* Combines series into one with their mean, minimum and maximum. The caller frees points.at. */
struct series plot_envelope(const struct plot *plot, const struct series *const *series,
                            size_t count);

/* Draws a row for each series, and a colour key at the right. A NULL series leaves its row empty.
 */
void plot_heat_map(const struct plot *plot, const struct series *const *series, size_t count);
