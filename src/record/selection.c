#include "record/selection.h"

#include <string.h>

#include "base/text.h"

/* What a power trace has a use for. Anything more would only disturb what it measures. */
#define TRACED                                                                            \
    METRIC_SET(METRIC_POWER, METRIC_ENERGY, METRIC_POWER_LIMIT, METRIC_TEMP, METRIC_UTIL, \
               METRIC_MEM_UTIL, METRIC_MEM_USED, METRIC_SM_CLOCK, METRIC_MEM_CLOCK,       \
               METRIC_THROTTLE)

void selection_init(struct selection *selection, const char *list, enum vendor vendor)
{
    *selection = (struct selection){.vendor = vendor, .vendor_given = vendor != VENDOR_NONE};
    for (char *rest = list ? memory_checked(strdup(list)) : NULL; rest;)
        ARRAY_PUSH(selection->words,
                   (struct selection_word){.text = text_trim(strsep(&rest, ","))});
}

static bool word_names(const struct selection *selection, const char *word,
                       const struct device *device)
{
    int64_t index;
    bool per_vendor = selection->vendor_given || text_to_integer(word, &index);

    if (per_vendor && device->vendor != selection->vendor)
        return false;
    return strcasecmp(word, "all") == 0 || device_named(device, word);
}

bool selection_admits(struct selection *selection, const struct device *device)
{
    bool admitted = selection->words.count == 0;

    if (device->kind != DEVICE_GPU)
        return admitted || device_is_meter(device);
    if (selection->vendor == VENDOR_NONE)
        selection->vendor = device->vendor;
    FOR_EACH(word, selection->words) {
        if (word_names(selection, word->text, device))
            admitted = word->matched = true;
    }
    selection->admitted += admitted;
    if (!admitted)
        buffer_printf(&selection->passed_over, "%s%s %d (%s)",
                      selection->passed_over.size ? ", " : "", vendor_name(device->vendor),
                      device->index, device->name);
    return admitted;
}

bool selection_wants(const struct selection *selection, const struct reader *reader)
{
    return selection->words.count == 0 || metric_set_is_empty(reader->metrics) ||
           metric_set_overlaps(reader->metrics, TRACED);
}

bool selection_check(struct selection *selection, struct error *error)
{
    if (selection->admitted == 0 && selection->passed_over.size == 0)
        return FAIL(error,
                    "no GPU found: there is no NVIDIA driver (libnvidia-ml.so.1), and no AMD "
                    "or Intel GPU in /sys/class/drm");
    FOR_EACH(word, selection->words) {
        if (!word->matched)
            return FAIL(error, "there is no %s%sGPU '%s'%s%s",
                        selection->vendor_given ? vendor_name(selection->vendor) : "",
                        selection->vendor_given ? " " : "", word->text,
                        selection->passed_over.size ? "; this host has " : "",
                        buffer_text(&selection->passed_over));
    }
    return true;
}
