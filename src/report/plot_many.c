/* The envelope and the heat map of plot.h, for more series than lines could show. */
#include <math.h>

#include "base/text.h"
#include "report/plot.h"

enum { COLUMNS = 640, KEY_STEPS = 64 };

static size_t column_of(const struct plot *plot, int64_t time)
{
    double share = (double)(time - plot->time.start) / (double)plot->time.span;
    return (size_t)fmin(fmax(share, 0) * COLUMNS, COLUMNS - 1);
}

/* Adds a series to equal columns of time. A point reaches to the next, unless a gap follows. */
static void spread(const struct plot *plot, const struct series *series,
                   struct series_point columns[COLUMNS])
{
    for (size_t i = 0; series && i < series->points.count; i++) {
        const struct series_point *point = &series->points.at[i];
        bool joined = i + 1 < series->points.count && !point[1].after_gap;
        size_t last = column_of(plot, point->last);
        if (joined && column_of(plot, point[1].first) > last)
            last = column_of(plot, point[1].first) - 1;
        for (size_t at = column_of(plot, point->first); at <= last; at++) {
            struct series_point *column = &columns[at];
            column->min = column->count ? MIN(column->min, point->min) : point->min;
            column->max = column->count ? MAX(column->max, point->max) : point->max;
            column->sum += point->sum / point->count;
            column->count++;
        }
    }
}

struct series plot_envelope(const struct plot *plot, const struct series *const *series,
                            size_t count)
{
    struct series_point columns[COLUMNS] = {0};
    struct series envelope = {0};

    for (size_t i = 0; i < count; i++)
        spread(plot, series[i], columns);
    for (size_t at = 0; at < COLUMNS; at++) {
        struct series_point point = columns[at];
        point.first = point.last =
            plot->time.start + (int64_t)((double)plot->time.span * ((double)at + 0.5) / COLUMNS);
        point.after_gap = at == 0 || columns[at - 1].count == 0;
        if (point.count)
            ARRAY_PUSH(envelope.points, point);
    }
    return envelope;
}

/* The scale darkens steadily, so it suits grey print and colour-blind readers. White is a gap. */
static struct colour heat(double share)
{
    static const struct colour stops[] = {COLOUR(0xfbeeb8), COLOUR(0xa3d6a0), COLOUR(0x3fa6b5),
                                          COLOUR(0x2660a4), COLOUR(0x161e5c)};
    const size_t last = LENGTH(stops) - 1;
    double place = fmin(fmax(share, 0), 1) * (double)last;
    size_t below = MIN((size_t)place, last - 1);
    double part = place - (double)below;
    const struct colour *a = &stops[below], *b = a + 1;

    return (struct colour){a->red + (b->red - a->red) * part,
                           a->green + (b->green - a->green) * part,
                           a->blue + (b->blue - a->blue) * part};
}

static uint32_t to_pixel(struct colour colour)
{
    return (uint32_t)(colour.red * 255) << 16 | (uint32_t)(colour.green * 255) << 8 |
           (uint32_t)(colour.blue * 255);
}

/* As one image, not a rectangle for each cell, so that an SVG or a PDF stays small. */
static void paint(cairo_t *cr, struct box box, const uint32_t *pixels, int width, int height)
{
    cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    uint32_t *data = (uint32_t *)(void *)cairo_image_surface_get_data(image);

    for (int i = 0; data && i < width * height; i++)
        data[i] = pixels[i];
    cairo_surface_mark_dirty(image);
    cairo_save(cr);
    cairo_translate(cr, box.x, box.y);
    cairo_scale(cr, box.width / width, box.height / height);
    cairo_set_source_surface(cr, image, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(cr), CAIRO_FILTER_NEAREST);
    cairo_paint(cr);
    cairo_restore(cr);
    cairo_surface_destroy(image);
}

static void draw_key(const struct plot *plot)
{
    struct box key = {plot->box.x + plot->box.width + 5, plot->box.y, 5, plot->box.height};
    uint32_t pixels[KEY_STEPS];
    char label[32];

    for (int step = 0; step < KEY_STEPS; step++)
        pixels[step] = to_pixel(heat(1 - step / (KEY_STEPS - 1.0)));
    paint(plot->cr, key, pixels, 1, KEY_STEPS);
    TEXT_FORMAT(label, "%g", plot->value.high);
    canvas_text(plot->cr, key.x + 7, key.y + 6, 0, PLOT_TICK_TEXT, canvas_faint_ink, label);
    TEXT_FORMAT(label, "%g", plot->value.low);
    canvas_text(plot->cr, key.x + 7, key.y + key.height, 0, PLOT_TICK_TEXT, canvas_faint_ink,
                label);
}

void plot_heat_map(const struct plot *plot, const struct series *const *series, size_t count)
{
    uint32_t *pixels = memory_new(count * COLUMNS * sizeof *pixels);
    const struct axis *axis = &plot->value;

    for (size_t row = 0; row < count; row++) {
        struct series_point columns[COLUMNS] = {0};
        spread(plot, series[row], columns);
        for (size_t at = 0; at < COLUMNS; at++) {
            const struct series_point *cell = &columns[at];
            double value = cell->count ? cell->sum / cell->count * plot->scale : 0;
            pixels[row * COLUMNS + at] =
                cell->count ? to_pixel(heat((value - axis->low) / (axis->high - axis->low)))
                            : 0xffffff;
        }
    }
    paint(plot->cr, plot->box, pixels, COLUMNS, (int)count);
    free(pixels);
    draw_key(plot);
}
