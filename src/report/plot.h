/* Draws series into a box: axes, lines, and heat maps. */
#pragma once

#include "analysis/timeline.h"
#include "report/canvas.h"

#define PLOT_TICK_TEXT 7.5

struct axis {
    double low, high;
    double step; /* between ticks */
};

/* Covers low to high, and ends on round numbers. */
struct axis plot_value_axis(double low, double high);

struct time_axis {
    int64_t start, span;
    int64_t unit; /* that the ticks count */
    const char *unit_name;
    double step;
};

struct time_axis plot_time_axis(int64_t start, int64_t end);

struct plot {
    cairo_t *cr;
    struct box box;
    struct time_axis time;
    struct axis value;
    double scale; /* from a stored value to the value axis */
};

enum line_style { LINE_SOLID, LINE_DASHED, LINE_DOTTED };

void plot_set_line(cairo_t *cr, enum line_style style, double width);
void plot_grid(const struct plot *plot);
void plot_time_labels(const struct plot *plot);

/* The mean as a line, over a band from least to greatest wherever points were merged. */
void plot_series(const struct plot *plot, const struct series *series, struct colour colour,
                 enum line_style style, double band_opacity);

/* Many series as one: the band spans them all. The caller frees points.at. */
struct series plot_envelope(const struct plot *plot, const struct series *const *series,
                            size_t count);

/* A row for each series, which may be NULL, with a key to the colours at its right. */
void plot_heat_map(const struct plot *plot, const struct series *const *series, size_t count);
