#include "report/chart_account.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "report/account_rows.h"

#define SMALLEST_KEYED 0.005

/* In points. */
enum { VERDICT_HEIGHT = 20, BAR_HEIGHT = 16, KEY_ROW = 12, FOOT = 8, SWATCH = 7, TEXT = 8 };

/* As in web/common/causes.ts. */
static const struct colour colours[CAUSES] = {
    [CAUSE_COMPUTE] = COLOUR(0x2f9e6e), [CAUSE_COMMUNICATION] = COLOUR(0x8465d1),
    [CAUSE_COPY] = COLOUR(0x3b9bd6),    [CAUSE_PEER_WAIT] = COLOUR(0xd9489c),
    [CAUSE_INPUT] = COLOUR(0xe8731a),   [CAUSE_ALLOCATION] = COLOUR(0x96622f),
    [CAUSE_LAUNCH] = COLOUR(0xe6b422),  [CAUSE_HOST_CODE] = COLOUR(0xd43d3d),
    [CAUSE_QUEUED] = COLOUR(0x5d7290),  [CAUSE_UNRECORDED] = COLOUR(0xa9b1ba),
};

double chart_account_height(const struct result *result)
{
    struct account_rows rows = account_rows_of(result);
    double height = rows.list.count ? VERDICT_HEIGHT + BAR_HEIGHT + KEY_ROW + FOOT : 0;

    FOR_EACH(row, rows.list)
        height += row->share >= SMALLEST_KEYED ? KEY_ROW : 0;
    account_rows_free(&rows);
    return height;
}

static void fill(cairo_t *cr, enum cause cause, struct box box)
{
    canvas_colour(cr, colours[cause], 1);
    cairo_rectangle(cr, box.x, box.y, box.width, box.height);
    cairo_fill(cr);
}

/* Shortens the text until it fits. */
static void draw_within(cairo_t *cr, double x, double baseline, double width, const char *text)
{
    struct buffer fitted = {0};

    for (size_t room = text_width(text);; room -= 4) {
        fitted.size = 0;
        text_add_printable(&fitted, text, room);
        if (room < 8 || canvas_text_width(cr, TEXT, buffer_text(&fitted)) <= width)
            break;
    }
    canvas_text(cr, x, baseline, 0, TEXT, canvas_faint_ink, buffer_text(&fitted));
    buffer_free(&fitted);
}

static void draw_key(cairo_t *cr, struct account_row *row, struct box box, double baseline)
{
    enum { SHARE_END = 34, WORDS = 42, TIME_END = 186, JOULES_END = 226, GAP = 10 };
    double remark = (isnan(row->joules) ? TIME_END : JOULES_END) + GAP;
    char share[16];

    TEXT_FORMAT(share, "%.0f%%", 100 * row->share);
    fill(cr, row->cause, (struct box){box.x, baseline - SWATCH + 0.5, SWATCH, SWATCH});
    canvas_text(cr, box.x + SHARE_END, baseline, 1, TEXT, canvas_ink, share);
    canvas_text(cr, box.x + WORDS, baseline, 0, TEXT, canvas_ink, cause_words(row->cause));
    canvas_text(cr, box.x + TIME_END, baseline, 1, TEXT, canvas_ink, units_span(row->time).text);
    if (!isnan(row->joules))
        canvas_text(cr, box.x + JOULES_END, baseline, 1, TEXT, canvas_ink,
                    units_joules(row->joules).text);
    draw_within(cr, box.x + remark, baseline, box.width - remark, buffer_text(&row->remark));
}

void chart_account_draw(cairo_t *cr, const struct result *result, struct box box)
{
    struct account_rows rows = account_rows_of(result);
    const char *verdict = result->findings.verdict;
    double x = box.x, baseline = box.y + VERDICT_HEIGHT + BAR_HEIGHT + KEY_ROW;

    if (rows.list.count > 0) {
        canvas_text(cr, box.x, box.y + VERDICT_HEIGHT - 7, 0,
                    fmin(10, 10 * box.width / canvas_text_width(cr, 10, verdict)), canvas_ink,
                    verdict);
        draw_within(cr, box.x, baseline, box.width, buffer_text(&rows.scope));
    }
    FOR_EACH(row, rows.list) {
        fill(cr, row->cause,
             (struct box){x, box.y + VERDICT_HEIGHT, row->share * box.width, BAR_HEIGHT});
        x += row->share * box.width;
        if (row->share >= SMALLEST_KEYED)
            draw_key(cr, row, box, baseline += KEY_ROW);
    }
    account_rows_free(&rows);
}
