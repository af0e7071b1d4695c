#include "report/gpu_table.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "report/energy_text.h"

enum { NAME_WIDTH_MAX = 24, ROWS_MAX = 64 };

struct widths {
    size_t label;
    size_t name;
};

static void add_padded(struct buffer *out, const char *text, size_t width)
{
    size_t used = text_add_printable(out, text, width);
    buffer_printf(out, "%*s", (int)(width - used), "");
}

static void add_cell(struct buffer *out, int width, int decimals, double value)
{
    if (isnan(value))
        buffer_printf(out, " %*s", width - 1, "-");
    else
        buffer_printf(out, " %*.*f", width - 1, decimals, value);
}

static void add_mean_and_peak(struct buffer *out, const struct device_summary *gpu,
                              enum metric metric, int decimals, double unit)
{
    add_cell(out, 7, decimals, summary_mean(gpu, metric) / unit);
    add_cell(out, 5 + decimals, decimals, summary_max(gpu, metric) / unit);
}

static const char *short_name(const struct device *gpu)
{
    const char *rest = text_after(gpu->name, "NVIDIA ");
    return rest ? rest : gpu->name;
}

static void add_row(const struct summary *summary, const struct device_summary *gpu,
                    struct widths widths, struct buffer *out)
{
    double joules = gpu->energy.joules;

    add_padded(out, summary_gpu_name(summary, &gpu->device).text, widths.label + 2);
    add_padded(out, short_name(&gpu->device), widths.name);
    add_mean_and_peak(out, gpu, METRIC_UTIL, 0, 1);
    add_mean_and_peak(out, gpu, METRIC_MEM_USED, 1, GIB);
    add_cell(out, 6, 1, summary_max(gpu, METRIC_MEM_TOTAL) / GIB);
    add_mean_and_peak(out, gpu, METRIC_POWER, 0, 1);
    add_mean_and_peak(out, gpu, METRIC_TEMP, 0, 1);
    buffer_printf(out, " %9s", isnan(joules) ? "-" : units_joules(joules).text);
    energy_text_add_remark(summary, gpu, out);
    buffer_add_char(out, '\n');
}

/* A GPU that only a trace knows has no readings to show. */
static bool is_listed(const struct summary *summary, const struct device_summary *gpu)
{
    return gpu->device.kind == DEVICE_GPU && (gpu->ticks > 0 || summary->activity->count == 0);
}

static void add_share(struct buffer *out, int width, int64_t part, int64_t whole)
{
    buffer_printf(out, " %*.1f%%", width - 2, whole ? 100 * (double)part / (double)whole : 0);
}

void gpu_table_add_busy(const struct summary *summary, struct buffer *out)
{
    struct widths widths = {text_width("GPU"), text_width("Name")};
    int64_t whole = summary_traced_time(summary);
    ARRAY(const struct device *) gpus = {0};

    FOR_EACH(slot, summary->devices) {
        const struct device *gpu = &(*slot)->device;
        if (!activity_busy(summary->activity, gpu->id) || gpus.count == ROWS_MAX)
            continue;
        ARRAY_PUSH(gpus, gpu);
        widths.label = MAX(widths.label, text_width(summary_gpu_name(summary, gpu).text));
        widths.name = MAX(widths.name, MIN(text_width(short_name(gpu)), NAME_WIDTH_MAX));
    }
    if (gpus.count == 0)
        return;
    buffer_printf(
        out, "%-*s%-*s      Busy   Compute  Communication    Copies      Idle  (of %s traced)\n",
        (int)widths.label + 2, "GPU", (int)widths.name, "Name", units_span((double)whole).text);
    FOR_EACH(gpu, gpus) {
        const struct busy *busy = activity_busy(summary->activity, (*gpu)->id);
        add_padded(out, summary_gpu_name(summary, *gpu).text, widths.label + 2);
        add_padded(out, short_name(*gpu), widths.name);
        buffer_printf(out, " %9s", units_span((double)busy->total).text);
        add_share(out, 10, busy->exposed[WORK_COMPUTE], whole);
        add_share(out, 15, busy->exposed[WORK_COMMUNICATION], whole);
        add_share(out, 10, busy->exposed[WORK_COPY], whole);
        add_share(out, 10, whole - busy->total, whole);
        buffer_add_char(out, '\n');
    }
    buffer_add_char(out, '\n');
    free((void *)gpus.at);
}

void gpu_table_add(const struct summary *summary, struct buffer *out)
{
    struct widths widths = {text_width("GPU"), text_width("Name")};
    size_t gpus = 0, rows = 0;

    FOR_EACH(slot, summary->devices) {
        const struct device *gpu = &(*slot)->device;
        if (!is_listed(summary, *slot) || gpus++ >= ROWS_MAX)
            continue;
        widths.label = MAX(widths.label, text_width(summary_gpu_name(summary, gpu).text));
        widths.name = MAX(widths.name, MIN(text_width(short_name(gpu)), NAME_WIDTH_MAX));
    }
    if (gpus == 0)
        return;

    int left = (int)(widths.label + widths.name + 2);
    buffer_printf(out, "%*s%12s%19s%12s%12s\n", left, "", "Use %  ", "Memory GiB   ", "Power W ",
                  "Temp C");
    buffer_printf(out,
                  "%-*s%-*s   mean peak   mean  peak    of   mean peak   mean peak    Energy\n",
                  (int)widths.label + 2, "GPU", (int)widths.name, "Name");
    FOR_EACH(slot, summary->devices) {
        if (is_listed(summary, *slot) && rows++ < ROWS_MAX)
            add_row(summary, *slot, widths, out);
    }
    if (gpus > ROWS_MAX)
        buffer_printf(out, "and %zu more GPUs, which --json lists\n", gpus - ROWS_MAX);
    buffer_add_char(out, '\n');
}
