/* A cairo surface, measured in points, that becomes a PNG, an SVG or a PDF. The font is embedded,
 * since compute nodes often have none. */
#pragma once

#include <cairo.h>

#include "base/buffer.h"

enum picture_format { PICTURE_NONE, PICTURE_PNG, PICTURE_SVG, PICTURE_PDF };

/* The format that the path's extension names, or PICTURE_NONE. */
enum picture_format canvas_format_for(const char *path);

struct colour {
    double red, green, blue;
};

#define COLOUR(hex)                                                              \
    {                                                                            \
        ((hex) >> 16) / 255.0, ((hex) >> 8 & 0xff) / 255.0, ((hex)&0xff) / 255.0 \
    }

extern const struct colour canvas_ink, canvas_faint_ink, canvas_grid;

struct box {
    double x, y, width, height;
};

struct canvas;

struct canvas *canvas_new(enum picture_format format, double width, double height);
cairo_t *canvas_cairo(struct canvas *canvas);

/* Frees the canvas, and adds the file's bytes to `out`. */
bool canvas_finish(struct canvas *canvas, struct buffer *out, struct error *error);

void canvas_colour(cairo_t *cr, struct colour colour, double opacity);
void canvas_line(cairo_t *cr, double x1, double y1, double x2, double y2);

/* `align` is the part of the text that lies left of x: 0, 0.5 or 1. Returns the text's width. */
double canvas_text(cairo_t *cr, double x, double baseline, double align, double size,
                   struct colour colour, const char *text);
double canvas_text_width(cairo_t *cr, double size, const char *text);
