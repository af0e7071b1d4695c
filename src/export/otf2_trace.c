#include "export/otf2_trace.h"

#include "model/metric.h"

const int otf2_metrics[OTF2_METRICS] = {METRIC_POWER, METRIC_UTIL, METRIC_MEM_USED, METRIC_TEMP};

void otf2_check(struct otf2_trace *trace, OTF2_ErrorCode code)
{
    if (code != OTF2_SUCCESS && !trace->failed)
        error_set(&trace->error, "%s", OTF2_Error_GetDescription(code));
    trace->failed |= code != OTF2_SUCCESS;
}

OTF2_EvtWriter *otf2_open_location(struct otf2_trace *trace, struct otf2_location location)
{
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(trace->archive, trace->locations.count);

    ARRAY_PUSH(trace->locations, location);
    otf2_check(trace, writer ? OTF2_SUCCESS : OTF2_ERROR_MEM_ALLOC_FAILED);
    return writer;
}

void otf2_close_location(struct otf2_trace *trace, OTF2_EvtWriter *writer)
{
    OTF2_LocationRef location;

    if (!writer || OTF2_EvtWriter_GetLocationID(writer, &location) != OTF2_SUCCESS)
        return;
    OTF2_EvtWriter_GetNumberOfEvents(writer, &trace->locations.at[location].events);
    otf2_check(trace, OTF2_Archive_CloseEvtWriter(trace->archive, writer));
}

OTF2_LocationGroupRef otf2_add_group(struct otf2_trace *trace, const char *name, const char *host,
                                     OTF2_LocationGroupType type, OTF2_LocationGroupRef creator)
{
    ARRAY_PUSH(trace->groups,
               (struct otf2_group){names_add(&trace->strings, name),
                                   names_add(&trace->hosts, *host ? host : "host"), type, creator});
    return (OTF2_LocationGroupRef)trace->groups.count - 1;
}

int otf2_compare_keys(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

int otf2_rank(const struct otf2_trace *trace, int rank)
{
    uint64_t key = (uint64_t)rank;

    if (rank < 0 || trace->ranks.count == 0)
        return -1;
    const uint64_t *found =
        bsearch(&key, trace->ranks.at, trace->ranks.count, sizeof key, otf2_compare_keys);
    return found ? (int)(found - trace->ranks.at) : -1;
}
