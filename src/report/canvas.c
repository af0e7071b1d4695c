#include "report/canvas.h"

#include <cairo-ft.h>
#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <math.h>

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"

#define PIXELS_PER_POINT 3.0

EMBED(font_file, GPUWHY_FONT);

const struct colour canvas_ink = COLOUR(0x1f2328);
const struct colour canvas_faint_ink = COLOUR(0x59636e);
const struct colour canvas_grid = COLOUR(0xe3e6ea);

struct canvas {
    enum picture_format format;
    cairo_surface_t *surface;
    cairo_t *cr;
    struct buffer bytes;
};

enum picture_format canvas_format_for(const char *path)
{
    if (text_has_extension(path, ".png"))
        return PICTURE_PNG;
    if (text_has_extension(path, ".svg"))
        return PICTURE_SVG;
    return text_has_extension(path, ".pdf") ? PICTURE_PDF : PICTURE_NONE;
}

static cairo_status_t collect(void *buffer, const unsigned char *bytes, unsigned size)
{
    buffer_add(buffer, bytes, size);
    return CAIRO_STATUS_SUCCESS;
}

/* cairo's caches hold on to a face, so it is loaded once and kept. */
static cairo_font_face_t *embedded_font(void)
{
    static FT_Library library;
    static cairo_font_face_t *font;
    FT_Face face;

    if (!font && FT_Init_FreeType(&library) == 0 &&
        FT_New_Memory_Face(library, (const FT_Byte *)font_file, (FT_Long)EMBEDDED_SIZE(font_file),
                           0, &face) == 0)
        font = cairo_ft_font_face_create_for_ft_face(face, FT_LOAD_NO_HINTING);
    return memory_checked(font);
}

static void choose_font(cairo_t *cr)
{
    cairo_font_options_t *options = cairo_font_options_create();

    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(cr, options);
    cairo_font_options_destroy(options);
    cairo_set_font_face(cr, embedded_font());
}

struct canvas *canvas_new(enum picture_format format, double width, double height)
{
    struct canvas *canvas = memory_new(sizeof *canvas);
    double scale = format == PICTURE_PNG ? PIXELS_PER_POINT : 1;

    canvas->format = format;
    if (format == PICTURE_PDF)
        canvas->surface =
            cairo_pdf_surface_create_for_stream(collect, &canvas->bytes, width, height);
    else if (format == PICTURE_SVG)
        canvas->surface =
            cairo_svg_surface_create_for_stream(collect, &canvas->bytes, width, height);
    else
        canvas->surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)ceil(width * scale),
                                                     (int)ceil(height * scale));
    cairo_t *cr = canvas->cr = cairo_create(canvas->surface);
    cairo_scale(cr, scale, scale);
    cairo_set_source_rgb(cr, 1, 1, 1);
    cairo_paint(cr);
    cairo_set_line_join(cr, CAIRO_LINE_JOIN_ROUND);
    choose_font(cr);
    return canvas;
}

cairo_t *canvas_cairo(struct canvas *canvas)
{
    return canvas->cr;
}

bool canvas_finish(struct canvas *canvas, struct buffer *out, struct error *error)
{
    cairo_status_t status = cairo_status(canvas->cr);

    cairo_destroy(canvas->cr);
    if (status == CAIRO_STATUS_SUCCESS && canvas->format == PICTURE_PNG)
        status = cairo_surface_write_to_png_stream(canvas->surface, collect, &canvas->bytes);
    cairo_surface_finish(canvas->surface);
    if (status == CAIRO_STATUS_SUCCESS)
        status = cairo_surface_status(canvas->surface);
    cairo_surface_destroy(canvas->surface);
    buffer_add(out, canvas->bytes.data, canvas->bytes.size);
    buffer_free(&canvas->bytes);
    free(canvas);
    return status == CAIRO_STATUS_SUCCESS ||
           FAIL(error, "cannot draw the chart: %s", cairo_status_to_string(status));
}

void canvas_colour(cairo_t *cr, struct colour colour, double opacity)
{
    cairo_set_source_rgba(cr, colour.red, colour.green, colour.blue, opacity);
}

void canvas_line(cairo_t *cr, double x1, double y1, double x2, double y2)
{
    cairo_move_to(cr, x1, y1);
    cairo_line_to(cr, x2, y2);
    cairo_stroke(cr);
}

double canvas_text_width(cairo_t *cr, double size, const char *text)
{
    cairo_text_extents_t extents;

    cairo_set_font_size(cr, size);
    cairo_text_extents(cr, text, &extents);
    return extents.x_advance;
}

double canvas_text(cairo_t *cr, double x, double baseline, double align, double size,
                   struct colour colour, const char *text)
{
    double width = canvas_text_width(cr, size, text);

    canvas_colour(cr, colour, 1);
    cairo_move_to(cr, x - align * width, baseline);
    cairo_show_text(cr, text);
    cairo_new_path(cr);
    return width;
}
