/* The second step of the pass over facts and samples. It completes result->telemetry with what also
 * depends on the events: which GPUs are the job's, its span, its runs and its energy totals. */
#include <string.h>

#include "analysis/pass.h"
#include "analysis/telemetry/coverage_notes.h"
#include "analysis/telemetry/device_match.h"
#include "analysis/telemetry/energy_totals.h"
#include "analysis/telemetry/ownership.h"
#include "analysis/telemetry/runs.h"

static void mark_devices(struct result *result)
{
    FOR_EACH(slot, result->telemetry.by_id) {
        struct device_result *device = *slot;
        if (!device)
            continue;
        device->used |= result_busy(result, device->device.id) ||
                        map_find(&result->gpu_times.contexts, (uint32_t)device->traced_id);
        FOR_EACH(process, device->processes) {
            device->shared |= process->owner == OWNER_OTHER && !process->service;
            device->owner_unknown |= process->owner == OWNER_UNKNOWN && !process->service;
        }
    }
}

static void include_events_in_span(struct telemetry_result *telemetry,
                                   const struct event_stats *events)
{
    if (events->count == 0)
        return;
    telemetry->start =
        telemetry->start == UNKNOWN ? events->start : MIN(telemetry->start, events->start);
    telemetry->end = MAX(telemetry->end, events->end);
}

/* Compares all that a report shows of a device's name. */
static int compare_names(const struct device *x, const struct device *y)
{
    int hosts = strverscmp(x->host, y->host);

    if (hosts != 0)
        return hosts;
    if (x->kind != y->kind || x->vendor != y->vendor)
        return x->kind != y->kind ? (int)x->kind - (int)y->kind : (int)x->vendor - (int)y->vendor;
    return (x->index > y->index) - (x->index < y->index);
}

static int compare_devices(const void *a, const void *b)
{
    const struct device *x = &(*(struct device_result *const *)a)->device;
    const struct device *y = &(*(struct device_result *const *)b)->device;
    int names = compare_names(x, y);

    return names ? names : x->id - y->id;
}

static void number_duplicates(struct telemetry_result *telemetry)
{
    for (size_t i = 1; i < telemetry->devices.count; i++) {
        struct device_result *before = telemetry->devices.at[i - 1],
                             *gpu = telemetry->devices.at[i];
        if (*gpu->device.host || compare_names(&before->device, &gpu->device) != 0)
            continue;
        before->duplicate_number = MAX(before->duplicate_number, 1);
        gpu->duplicate_number = before->duplicate_number + 1;
    }
}

static void list_devices(struct result *result)
{
    struct telemetry_result *telemetry = &result->telemetry;

    ARRAY_RESERVE(telemetry->devices, telemetry->by_id.count);
    FOR_EACH(slot, telemetry->by_id) {
        if (!*slot || (*slot)->merged)
            continue;
        ARRAY_PUSH(telemetry->devices, *slot);
        if ((*slot)->device.kind == DEVICE_GPU)
            telemetry->gpu_vendors |= 1U << (*slot)->device.vendor;
    }
    qsort((void *)telemetry->devices.at, telemetry->devices.count, sizeof(struct device_result *),
          compare_devices);
    for (size_t from = 0; from < telemetry->devices.count; from = result_host_end(result, from))
        telemetry->hosts++;
    number_duplicates(telemetry);
}

static void finish(void *total, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    struct telemetry_result *telemetry = &result->telemetry;

    (void)total, (void)context;
    telemetry->complete = telemetry->ends >= telemetry->jobs.count && telemetry->lost.blocks == 0;
    device_match(result, notes);
    mark_devices(result);
    include_events_in_span(telemetry, &result->events);
    coverage_note_events(result, notes);
    list_devices(result);
    coverage_find_unlogged(result);
    runs_find(result, notes);
    coverage_note_ranks(result, notes);
    ownership_decide(result, notes);
    energy_totals_add_up(result, notes);
}

const struct pass telemetry_finish_pass = {.finish = finish};
