/* The report's roofline: a point for each shape of an operator whose FLOPs and bytes are known, and
 * the card's peaks and bandwidth. */
#include <math.h>

#include "base/text.h"
#include "report/html/parts.h"
#include "report/operator_table.h"

static const char *const precisions[PRECISIONS] = {"",     "FP64", "FP32", "TF32",
                                                   "FP16", "BF16", "FP8"};

/* NULL unless the traced GPUs are all of one model. */
static const struct device_result *find_model(const struct result *result)
{
    const struct device_result *first = NULL;

    FOR_EACH(gpu, result->telemetry.devices) {
        if (!result_busy(result, (*gpu)->device.id))
            continue;
        if (first && !text_equal(first->device.name, (*gpu)->device.name))
            return NULL;
        first = first ? first : *gpu;
    }
    return first;
}

static void put_roofs(json_object *roofline, const struct result *result)
{
    const struct device_result *gpu = find_model(result);
    struct card card = result_card(result, gpu ? gpu->device.id : -1);
    json_object *peaks = put(roofline, "peaks", json_object_new_object());

    put_text(roofline, "card", gpu ? gpu->device.name : "");
    put_number(roofline, "bytes_per_s", card.bandwidth > 0 ? card.bandwidth : NAN);
    for (enum precision precision = 0; precision < PRECISIONS; precision++)
        put_number(peaks, precisions[precision],
                   card.peaks[precision] > 0 ? card.peaks[precision] : NAN);
}

static void put_point(json_object *points, const char *name, const struct operator_shape *shape)
{
    const struct operator_work *work = &shape->work;
    json_object *point = put(points, NULL, json_object_new_object());
    struct buffer text = {0};

    operator_table_add_shape(shape, SIZE_MAX, &text);
    put_text(point, "name", name);
    put_text(point, "shape", buffer_text(&text));
    put_count(point, "calls", work->calls);
    put_count(point, "ns", work->flops_time);
    put_number(point, "flops_per_byte", work->flops / work->bytes);
    put_number(point, "flops_per_s", operator_work_flops_per_s(work));
    put_number(point, "peak", operator_work_flops_per_s(work) / operator_work_peak_share(work));
    buffer_free(&text);
}

void html_put_roofline(json_object *root, const struct result *result)
{
    json_object *roofline = put(root, "roofline", json_object_new_object()),
                *points = put(roofline, "points", json_object_new_array());

    put_roofs(roofline, result);
    FOR_EACH(row, result->operators.list) {
        FOR_EACH(shape, row->shapes) {
            if (shape->work.bytes > 0 && shape->work.flops_time > 0)
                put_point(points, row->row->name, shape);
        }
    }
}
