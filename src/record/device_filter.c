#include "record/device_filter.h"

#include <string.h>

#include "base/text.h"

/* What a power trace has a use for. Anything more would only disturb what it measures. */
#define TRACED                                                                            \
    METRIC_SET(METRIC_POWER, METRIC_ENERGY, METRIC_POWER_LIMIT, METRIC_TEMP, METRIC_UTIL, \
               METRIC_MEM_UTIL, METRIC_MEM_USED, METRIC_SM_CLOCK, METRIC_MEM_CLOCK,       \
               METRIC_THROTTLE)

void device_filter_init(struct device_filter *filter, const char *list, enum vendor vendor)
{
    *filter = (struct device_filter){.vendor = vendor, .vendor_given = vendor != VENDOR_NONE};
    for (char *rest = list ? memory_checked(strdup(list)) : NULL; rest;)
        ARRAY_PUSH(filter->words,
                   (struct device_filter_word){.text = text_trim(strsep(&rest, ","))});
}

static bool word_names(const struct device_filter *filter, const char *word,
                       const struct device *device)
{
    int64_t index;
    bool per_vendor = filter->vendor_given || text_to_integer(word, &index);

    if (per_vendor && device->vendor != filter->vendor)
        return false;
    return strcasecmp(word, "all") == 0 || device_named(device, word);
}

bool device_filter_admits(struct device_filter *filter, const struct device *device)
{
    bool admitted = filter->words.count == 0;

    if (device->kind != DEVICE_GPU)
        return admitted || device_is_meter(device);
    if (filter->vendor == VENDOR_NONE)
        filter->vendor = device->vendor;
    FOR_EACH(word, filter->words) {
        if (word_names(filter, word->text, device))
            admitted = word->matched = true;
    }
    filter->admitted += admitted;
    if (!admitted)
        buffer_printf(&filter->passed_over, "%s%s %d (%s)", filter->passed_over.size ? ", " : "",
                      vendor_name(device->vendor), device->index, device->name);
    return admitted;
}

bool device_filter_wants(const struct device_filter *filter, const struct reader *reader)
{
    return filter->words.count == 0 || metric_set_is_empty(reader->metrics) ||
           metric_set_overlaps(reader->metrics, TRACED);
}

bool device_filter_check(struct device_filter *filter, struct error *error)
{
    if (filter->admitted == 0 && filter->passed_over.size == 0)
        return FAIL(error,
                    "no GPU found: there is no NVIDIA driver (libnvidia-ml.so.1), and no AMD "
                    "or Intel GPU in /sys/class/drm");
    FOR_EACH(word, filter->words) {
        if (!word->matched)
            return FAIL(error, "there is no %s%sGPU '%s'%s%s",
                        filter->vendor_given ? vendor_name(filter->vendor) : "",
                        filter->vendor_given ? " " : "", word->text,
                        filter->passed_over.size ? "; this host has " : "",
                        buffer_text(&filter->passed_over));
    }
    return true;
}
