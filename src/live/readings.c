#include "live/readings.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

enum { VALUES_MAX = 300000 }; /* in a page's history; past it, slots are taken together */

/* Slots of the page, each `stride` of the history's. */
struct slice {
    enum window_span span;
    struct metric_set metrics;
    int64_t stride, from, last;
};

static bool is_wanted(const struct subscription *subscription, const struct pane *pane)
{
    return pane && (pane->device.kind == DEVICE_GPU || pane->device.kind == DEVICE_HOST) &&
           (!*subscription->host || text_equal(pane->device.host, subscription->host));
}

static int64_t choose_stride(const struct window *window, const struct subscription *subscription,
                             enum window_span span)
{
    int64_t strips = 0, stride = 1;

    FOR_EACH(pane, window->panes) {
        for (enum metric metric = 0; is_wanted(subscription, *pane) && metric < METRIC_COUNT;
             metric++)
            strips += metric_set_has(subscription->histories, metric) &&
                      window_strip(window, span, (*pane)->device.id, metric);
    }
    while (strips * (HISTORY_SLOTS / stride) > VALUES_MAX && stride < HISTORY_SLOTS / 2)
        stride *= 2;
    return stride;
}

/* Follows an opening bracket, or else gets a comma. */
static void separate(struct buffer *out)
{
    char last = out->data[out->size - 1];
    buffer_add_text(out, last == '{' || last == '[' ? "" : ",");
}

static void add_number(double value, struct buffer *out)
{
    separate(out);
    if (isfinite(value))
        buffer_printf(out, "%.5g", value);
    else
        buffer_add_text(out, "null");
}

static void add_metric(const struct window *window, int device, enum metric metric,
                       const struct slice *slice, struct buffer *out)
{
    const struct strip *strip = metric_set_has(slice->metrics, metric)
                                    ? window_strip(window, slice->span, device, metric)
                                    : NULL;
    double value = window_value(window, device, metric);

    if (!strip && isnan(value))
        return;
    separate(out);
    buffer_printf(out, "\"%s\":[", metric_table[metric].name);
    add_number(value, out);
    for (int64_t slot = slice->from; strip && slot <= slice->last; slot++)
        add_number(strip_read(strip, slot * slice->stride, slice->stride), out);
    buffer_add_char(out, ']');
}

static void add_devices(const struct window *window, const struct subscription *subscription,
                        const struct slice *slice, struct buffer *out)
{
    buffer_add_text(out, ",\"devices\":{");
    FOR_EACH(pane, window->panes) {
        if (!is_wanted(subscription, *pane))
            continue;
        separate(out);
        buffer_printf(out, "\"%d\":{", (*pane)->device.id);
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            if (metric_set_has(subscription->metrics, metric))
                add_metric(window, (*pane)->device.id, metric, slice, out);
        }
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, '}');
}

/* Only one host's: a job may have ten thousand. */
static void add_cores(const struct window *window, const struct subscription *subscription,
                      struct buffer *out)
{
    bool wanted =
        subscription->cores && (*subscription->host || window->result->telemetry.hosts == 1);

    buffer_add_text(out, ",\"cores\":[");
    FOR_EACH(pane, window->panes) {
        if (wanted && *pane && (*pane)->device.kind == DEVICE_CORE &&
            (!*subscription->host || text_equal((*pane)->device.host, subscription->host)))
            add_number(window_value(window, (*pane)->device.id, METRIC_CPU), out);
    }
    buffer_add_char(out, ']');
}

void readings_add(const struct window *window, struct subscription *subscription,
                  struct buffer *out)
{
    enum window_span span = window->state == WINDOW_FINISHED ? SPAN_WHOLE : subscription->span;
    const struct history *history = &window->histories[span];
    int64_t stride = choose_stride(window, subscription, span), step = history->step * stride;
    int64_t last = history->last < 0 ? -1 : history->last / stride;
    int64_t first = MIN(history->first / stride, last + 1);
    bool continues = subscription->generation == window->generation && subscription->step == step;
    int64_t from = continues ? MIN(subscription->since / step, history->changed / stride) : first;
    struct slice slice = {span, subscription->histories, stride, MIN(MAX(from, first), last + 1),
                          last};

    buffer_printf(out,
                  "{\"generation\":%d,\"step_ns\":%" PRId64 ",\"first\":%" PRId64
                  ",\"from\":%" PRId64 ",\"last\":%" PRId64,
                  window->generation, step, first, slice.from, last);
    add_devices(window, subscription, &slice, out);
    add_cores(window, subscription, out);
    buffer_add_char(out, '}');
    subscription->generation = window->generation;
    subscription->step = step;
    subscription->since = TIME_MAX;
}
