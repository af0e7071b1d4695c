/* What the report draws along each GPU's and each rank's time. */
#include <inttypes.h>

#include "report/html/parts.h"

enum { SEGMENTS_LEAST = 200 }; /* for each GPU, however many there are */

static void put_strip(json_object *list, const struct device_result *gpu, struct cause_strip strip)
{
    json_object *entry = put(list, NULL, json_object_new_object());
    struct buffer text = {0};

    put_count(entry, "gpu", gpu->device.id);
    put_count(entry, "device", gpu->traced_id);
    put_count(entry, "bin_ns", strip.bin);
    FOR_EACH(segment, strip.segments)
        buffer_printf(&text, "%c%" PRId64 ",%" PRIu32, text.size ? ',' : '[', segment->duration,
                      segment->cause);
    buffer_add_char(&text, ']');
    put_raw(entry, "segments", &text);
    free(strip.segments.at);
}

void html_put_strips(json_object *root, const struct result *result, struct interval span,
                     size_t limit)
{
    json_object *list = put(root, "strips", json_object_new_array());
    size_t each = MAX(limit / MAX(result_traced_gpus(result), 1), MIN(limit / 100, SEGMENTS_LEAST));

    FOR_EACH(gpu, result->telemetry.devices) {
        const struct time_log *log = result_cause_log(result, (*gpu)->device.id);
        if (log)
            put_strip(list, *gpu, cause_log_read(log, span, each));
    }
}

static void put_hung_rank(json_object *list, const struct result *result,
                          const struct hung_rank *rank)
{
    json_object *entry = put(list, NULL, json_object_new_object());

    put_count(entry, "rank", rank->rank);
    put_text(entry, "call", rank->call ? rank->call : "");
    put_flag(entry, "dead", rank->is_dead);
    put_seconds(entry, "from_s", MAX(rank->since, result->telemetry.start) - result_origin(result));
    put_seconds(entry, "to_s", result->hang.when.end - result_origin(result));
}

void html_put_ranks(json_object *root, const struct result *result)
{
    json_object *list = put(root, "ranks", json_object_new_array()),
                *hung = put(root, "hung_ranks", json_object_new_array());

    FOR_EACH(rank, result->ranks.list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_count(entry, "rank", rank->rank);
        put_count(entry, "device", rank->device);
    }
    FOR_EACH(rank, result->hang.ranks) {
        if (rank->call || hang_is_found(&result->hang))
            put_hung_rank(hung, result, rank);
    }
}
