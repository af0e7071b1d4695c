#include "live/readings.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

enum { VALUES_MAX = 300000 }; /* in a page's history; past it, slots are taken together */

/* The slots to send. Each of the page's slots is `stride` of the history's. */
struct slot_range {
    enum window_span span;
    struct metric_set metrics;
    int64_t stride, from, last;
};

static bool is_wanted(const struct subscription *subscription, const struct device_state *state)
{
    return state && (state->device.kind == DEVICE_GPU || state->device.kind == DEVICE_HOST) &&
           (!*subscription->host || text_equal(state->device.host, subscription->host));
}

static int64_t choose_stride(const struct window *window, const struct subscription *subscription,
                             enum window_span span)
{
    int64_t count = 0, stride = 1;

    FOR_EACH(state, window->devices) {
        for (enum metric metric = 0; is_wanted(subscription, *state) && metric < METRIC_COUNT;
             metric++)
            count += metric_set_has(subscription->histories, metric) &&
                     window_series(window, span, (*state)->device.id, metric);
    }
    while (count * (HISTORY_SLOTS / stride) > VALUES_MAX && stride < HISTORY_SLOTS / 2)
        stride *= 2;
    return stride;
}

/* Adds a comma, unless a bracket has just been opened. */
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

static void add_metric(const struct window *window, int device, enum metric metric, bool is_old,
                       const struct slot_range *slots, struct buffer *out)
{
    const struct history_series *series = metric_set_has(slots->metrics, metric)
                                              ? window_series(window, slots->span, device, metric)
                                              : NULL;
    double value =
        is_old ? window_last(window, device, metric) : window_value(window, device, metric);

    if (!series && isnan(value))
        return;
    separate(out);
    buffer_printf(out, "\"%s\":[", metric_table[metric].name);
    add_number(value, out);
    for (int64_t slot = slots->from; series && slot <= slots->last; slot++)
        add_number(history_series_read(series, slot * slots->stride, slots->stride), out);
    buffer_add_char(out, ']');
}

static void add_devices(const struct window *window, const struct subscription *subscription,
                        const struct slot_range *slots, struct buffer *out)
{
    buffer_add_text(out, ",\"devices\":{");
    FOR_EACH(state, window->devices) {
        if (!is_wanted(subscription, *state))
            continue;
        separate(out);
        buffer_printf(out, "\"%d\":{", (*state)->device.id);
        int64_t age = window_age(window, (*state)->device.id);
        if (age)
            buffer_printf(out, "\"age_s\":[%" PRId64 "]", MAX(age / SECOND, 1));
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            if (metric_set_has(subscription->metrics, metric))
                add_metric(window, (*state)->device.id, metric, age > 0, slots, out);
        }
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, '}');
}

/* Only one host's cores are sent, since a job may have ten thousand. */
static void add_cores(const struct window *window, const struct subscription *subscription,
                      struct buffer *out)
{
    bool wanted =
        subscription->cores && (*subscription->host || window->result->telemetry.hosts == 1);

    buffer_add_text(out, ",\"cores\":[");
    FOR_EACH(state, window->devices) {
        if (wanted && *state && (*state)->device.kind == DEVICE_CORE &&
            (!*subscription->host || text_equal((*state)->device.host, subscription->host)))
            add_number(window_value(window, (*state)->device.id, METRIC_CPU), out);
    }
    buffer_add_char(out, ']');
}

static enum window_span span_for(const struct window *window,
                                 const struct subscription *subscription)
{
    return window->state == WINDOW_FINISHED ? SPAN_WHOLE : subscription->span;
}

bool readings_continue(const struct window *window, const struct subscription *subscription)
{
    enum window_span span = span_for(window, subscription);

    return subscription->generation == window->generation &&
           subscription->step ==
               window->histories[span].step * choose_stride(window, subscription, span);
}

void readings_add(const struct window *window, struct subscription *subscription,
                  struct buffer *out)
{
    enum window_span span = span_for(window, subscription);
    const struct history *history = &window->histories[span];
    int64_t stride = choose_stride(window, subscription, span), step = history->step * stride;
    int64_t last = history->last < 0 ? -1 : history->last / stride;
    int64_t first = MIN(history->first / stride, last + 1);
    int64_t from = readings_continue(window, subscription)
                       ? MIN(subscription->since / step, history->changed / stride)
                       : first;
    struct slot_range slots = {span, subscription->histories, stride,
                               MIN(MAX(from, first), last + 1), last};

    buffer_printf(out,
                  "{\"generation\":%d,\"step_ns\":%" PRId64 ",\"first\":%" PRId64
                  ",\"from\":%" PRId64 ",\"last\":%" PRId64,
                  window->generation, step, first, slots.from, last);
    add_devices(window, subscription, &slots, out);
    add_cores(window, subscription, out);
    buffer_add_char(out, '}');
    subscription->generation = window->generation;
    subscription->step = step;
    subscription->since = TIME_MAX;
}
