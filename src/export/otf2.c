#include "export/otf2.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/otf2_events.h"
#include "model/metric.h"

const bool otf2_is_available = true;

/* The library's own way is to print. */
static OTF2_ErrorCode keep_error(void *opaque, const char *file, uint64_t line,
                                 const char *function, OTF2_ErrorCode code, const char *format,
                                 va_list args)
{
    struct otf2_trace *trace = opaque;

    (void)file, (void)line, (void)function, (void)format, (void)args;
    if (!trace->failed && code > OTF2_SUCCESS)
        error_set(&trace->error, "%s", OTF2_Error_GetDescription(code));
    trace->failed |= code > OTF2_SUCCESS;
    return code;
}

/* The location that stands for each rank: its thread with the most messages, or an empty one. */
static uint64_t *choose_rank_locations(struct otf2_trace *trace)
{
    uint64_t *chosen = memory_new((trace->ranks.count + 1) * sizeof *chosen);
    char name[64];

    for (size_t i = 0; i < trace->locations.count; i++) {
        const struct otf2_location *location = &trace->locations.at[i];
        int rank = otf2_rank(trace, location->rank);
        if (rank < 0 || location->type != OTF2_LOCATION_TYPE_CPU_THREAD)
            continue;
        uint64_t *best = &chosen[rank];
        if (!*best || location->mpi_calls > trace->locations.at[*best - 1].mpi_calls)
            *best = i + 1;
    }
    for (size_t i = 0; i < trace->ranks.count && !trace->failed; i++) {
        int rank = (int)trace->ranks.at[i];
        if (chosen[i] == 0) {
            TEXT_FORMAT(name, "Rank %d (missing)", rank);
            OTF2_LocationGroupRef group = otf2_add_group(
                trace, name, "", OTF2_LOCATION_GROUP_TYPE_PROCESS, OTF2_UNDEFINED_LOCATION_GROUP);
            otf2_close_location(
                trace,
                otf2_open_location(trace, (struct otf2_location){names_add(&trace->strings, name),
                                                                 OTF2_LOCATION_TYPE_CPU_THREAD,
                                                                 group, .rank = rank}));
            chosen[i] = trace->locations.count;
        }
        chosen[i]--;
    }
    return chosen;
}

/* A string is defined before its first use. */
static OTF2_StringRef string(struct otf2_trace *trace, OTF2_GlobalDefWriter *out, const char *text)
{
    size_t known = trace->strings.list.count;
    OTF2_StringRef reference = names_add(&trace->strings, text);

    if (reference == known)
        otf2_check(trace, OTF2_GlobalDefWriter_WriteString(out, reference, text));
    return reference;
}

static void define_places(struct otf2_trace *trace, OTF2_GlobalDefWriter *out)
{
    OTF2_StringRef machine = string(trace, out, "machine"), node = string(trace, out, "node");

    otf2_check(trace, OTF2_GlobalDefWriter_WriteSystemTreeNode(out, 0, machine, machine,
                                                               OTF2_UNDEFINED_SYSTEM_TREE_NODE));
    for (uint32_t host = 0; host < trace->hosts.list.count; host++)
        otf2_check(trace,
                   OTF2_GlobalDefWriter_WriteSystemTreeNode(
                       out, host + 1, string(trace, out, trace->hosts.list.at[host]), node, 0));
    FOR_EACH(group, trace->groups)
        otf2_check(trace, OTF2_GlobalDefWriter_WriteLocationGroup(
                              out, (OTF2_LocationGroupRef)(group - trace->groups.at), group->name,
                              group->type, group->host + 1, group->creator));
    FOR_EACH(location, trace->locations)
        otf2_check(trace, OTF2_GlobalDefWriter_WriteLocation(
                              out, (OTF2_LocationRef)(location - trace->locations.at),
                              location->name, location->type, location->events, location->group));
}

static void define_regions_and_metrics(struct otf2_trace *trace, OTF2_GlobalDefWriter *out)
{
    OTF2_StringRef empty = string(trace, out, "");

    FOR_EACH(region, trace->regions)
        otf2_check(trace, OTF2_GlobalDefWriter_WriteRegion(
                              out, (OTF2_RegionRef)(region - trace->regions.at), region->name,
                              region->name, empty, region->role, region->paradigm,
                              OTF2_REGION_FLAG_NONE, empty, 0, 0));
    for (uint32_t i = 0; i < OTF2_METRICS; i++) {
        const struct metric_info *metric = &metric_table[otf2_metrics[i]];
        OTF2_StringRef name = string(trace, out, metric->name),
                       label = string(trace, out, metric->label),
                       unit = string(trace, out, metric->unit);
        otf2_check(trace,
                   OTF2_GlobalDefWriter_WriteMetricMember(
                       out, i, name, label, OTF2_METRIC_TYPE_OTHER, OTF2_METRIC_ABSOLUTE_POINT,
                       OTF2_TYPE_DOUBLE, OTF2_BASE_DECIMAL, 0, unit));
        otf2_check(trace,
                   OTF2_GlobalDefWriter_WriteMetricClass(out, i, 1, &i, OTF2_METRIC_ASYNCHRONOUS,
                                                         OTF2_RECORDER_KIND_ABSTRACT));
    }
}

/* Events name a peer by otf2_rank() in every communicator, which is what GLOBAL_MEMBERS says. A
 * communicator's members are the ranks seen to use it. */
static void define_communicators(struct otf2_trace *trace, OTF2_GlobalDefWriter *out,
                                 const uint64_t *rank_locations)
{
    ARRAY(uint64_t) members = {0};
    OTF2_StringRef empty = string(trace, out, "");
    const int64_t *world = map_find(&trace->communicators, 0);
    uint64_t key;
    int64_t unused;
    char name[48];

    if (trace->members.count == 0)
        return;
    otf2_check(trace,
               OTF2_GlobalDefWriter_WriteParadigm(out, OTF2_PARADIGM_MPI, string(trace, out, "MPI"),
                                                  OTF2_PARADIGM_CLASS_PROCESS));
    otf2_check(trace, OTF2_GlobalDefWriter_WriteGroup(
                          out, 0, empty, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
                          OTF2_GROUP_FLAG_NONE, (uint32_t)trace->ranks.count, rank_locations));
    ARRAY_RESERVE(members, trace->members.count);
    for (size_t cursor = 0; map_next(&trace->members, &cursor, &key, &unused);)
        ARRAY_PUSH(members, key);
    qsort(members.at, members.count, sizeof key, otf2_compare_keys);
    for (size_t from = 0, to = 0; from < members.count; from = to) {
        OTF2_CommRef communicator = (OTF2_CommRef)(members.at[from] >> 32);
        for (; to < members.count && members.at[to] >> 32 == communicator; to++)
            members.at[to] &= UINT32_MAX;
        TEXT_FORMAT(name, "Communicator %u", communicator);
        OTF2_StringRef label =
            string(trace, out, world && *world - 1 == communicator ? "MPI_COMM_WORLD" : name);
        otf2_check(trace,
                   OTF2_GlobalDefWriter_WriteGroup(
                       out, communicator + 1, empty, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
                       OTF2_GROUP_FLAG_GLOBAL_MEMBERS, (uint32_t)(to - from), members.at + from));
        otf2_check(trace, OTF2_GlobalDefWriter_WriteComm(out, communicator, label, communicator + 1,
                                                         OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE));
    }
    free(members.at);
}

static void write_definitions(struct otf2_trace *trace, const uint64_t *rank_locations)
{
    OTF2_GlobalDefWriter *out = OTF2_Archive_GetGlobalDefWriter(trace->archive);
    uint64_t first = (uint64_t)MIN(trace->first, trace->last);

    /* Readers expect a file of local definitions for each location, though it holds none. */
    otf2_check(trace, OTF2_Archive_OpenDefFiles(trace->archive));
    for (OTF2_LocationRef location = 0; location < trace->locations.count && !trace->failed;
         location++)
        otf2_check(trace, OTF2_Archive_CloseDefWriter(
                              trace->archive, OTF2_Archive_GetDefWriter(trace->archive, location)));
    otf2_check(trace, OTF2_Archive_CloseDefFiles(trace->archive));

    otf2_check(trace, OTF2_GlobalDefWriter_WriteClockProperties(
                          out, SECOND, first, (uint64_t)trace->last - first + 1, first));
    for (uint32_t i = 0; i < trace->strings.list.count; i++)
        otf2_check(trace, OTF2_GlobalDefWriter_WriteString(out, i, trace->strings.list.at[i]));
    define_places(trace, out);
    define_regions_and_metrics(trace, out);
    define_communicators(trace, out, rank_locations);
}

static OTF2_FlushType always_flush(void *user, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)user, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

static void write_archive(struct otf2_trace *trace)
{
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};

    otf2_check(trace, OTF2_Archive_SetFlushCallbacks(trace->archive, &flushing, NULL));
    otf2_check(trace, OTF2_Archive_SetSerialCollectiveCallbacks(trace->archive));
    if (trace->failed)
        return;
    OTF2_Archive_SetCreator(trace->archive, "gpuwhy " GPUWHY_VERSION);
    otf2_check(trace, OTF2_Archive_OpenEvtFiles(trace->archive));
    otf2_write_events(trace);
    otf2_write_metrics(trace);
    uint64_t *rank_locations = choose_rank_locations(trace);
    otf2_check(trace, OTF2_Archive_CloseEvtFiles(trace->archive));
    if (!trace->failed)
        write_definitions(trace, rank_locations);
    free(rank_locations);
}

bool otf2_write(sqlite3 *database, const char *path, struct error *error)
{
    struct otf2_trace trace = {.database = database, .first = TIME_MAX};
    const char *base = text_basename(path);
    char *folder = memory_checked(strndup(path, (size_t)(base - path)));
    char *name = memory_checked(strndup(base, strlen(base) - strlen(".otf2")));

    OTF2_Error_RegisterCallback(keep_error, &trace);
    trace.archive =
        OTF2_Archive_Open(*folder ? folder : ".", name, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                          4 << 20, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    otf2_check(&trace, trace.archive ? OTF2_SUCCESS : OTF2_ERROR_INVALID_ARGUMENT);
    if (trace.archive) {
        write_archive(&trace);
        otf2_check(&trace, OTF2_Archive_Close(trace.archive));
    }
    OTF2_Error_RegisterCallback(NULL, NULL);
    free(folder);
    free(name);
    names_free(&trace.strings);
    names_free(&trace.hosts);
    free(trace.groups.at);
    free(trace.locations.at);
    free(trace.regions.at);
    free(trace.ranks.at);
    map_free(&trace.communicators);
    map_free(&trace.members);
    return !trace.failed || FAIL(error, "%s", trace.error.message);
}
