#include "export/otf2_events.h"

#include <string.h>

#include "base/symbol.h"
#include "base/text.h"
#include "model/device.h"

/* A track becomes a location. Events that overlap without nesting go to further locations. */
enum { LOCATIONS_PER_TRACK_MAX = 64 };

/* The first columns are those of enum otf2_place. The last key keeps a call's messages in order. */
enum { IS_STREAM = PLACES, EVENT };
#define SELECT_EVENTS(condition)                                                     \
    "SELECT part, rank, pid, device, track, is_stream, event FROM events " condition \
    " ORDER BY 1, 2, 3, is_stream, 4, 5, start, end DESC, depth, rowid"

/* An event that has begun. A message has no region of its own, and lies within its call. */
struct entered {
    int64_t end;
    OTF2_RegionRef region;
    enum { PLAIN, RECEIVES, COLLECTIVE } ending;
    uint32_t peer, tag;
    OTF2_CommRef communicator;
    struct otf2_collective sizes;
};

struct open_location {
    OTF2_EvtWriter *writer;
    size_t number; /* in the trace's list */
    ARRAY(struct entered) stack;
};

struct walk {
    struct otf2_trace *trace;
    int32_t place[IS_STREAM + 1]; /* of the rows so far */
    OTF2_LocationGroupRef process, group;
    struct open_location locations[LOCATIONS_PER_TRACK_MAX];
    size_t location_count;
    struct open_location *latest; /* which took the last event */
    struct map regions;           /* references plus one, by name and kind */
};

static void leave(struct walk *walk, OTF2_EvtWriter *writer, const struct entered *entered)
{
    OTF2_TimeStamp end = (OTF2_TimeStamp)entered->end;
    const struct otf2_collective *sizes = &entered->sizes;

    if (entered->ending == RECEIVES)
        otf2_check(walk->trace,
                   OTF2_EvtWriter_MpiRecv(writer, NULL, end, entered->peer, entered->communicator,
                                          entered->tag, sizes->received));
    if (entered->ending == COLLECTIVE)
        otf2_check(walk->trace, OTF2_EvtWriter_MpiCollectiveEnd(
                                    writer, NULL, end, sizes->operation, entered->communicator,
                                    entered->peer, sizes->sent, sizes->received));
    if (entered->region != OTF2_UNDEFINED_REGION)
        otf2_check(walk->trace, OTF2_EvtWriter_Leave(writer, NULL, end, entered->region));
}

/* Readers match messages by their order, so those of one call end in the order in which they began.
 */
static void leave_until(struct walk *walk, struct open_location *location, int64_t time)
{
    const struct entered *stack = location->stack.at;

    while (location->stack.count > 0 && stack[location->stack.count - 1].end <= time) {
        size_t top = location->stack.count - 1, first = top;
        while (first > 0 && stack[top].region == OTF2_UNDEFINED_REGION &&
               stack[first - 1].region == OTF2_UNDEFINED_REGION &&
               stack[first - 1].end == stack[top].end)
            first--;
        for (size_t i = first; i <= top; i++)
            leave(walk, location->writer, &stack[i]);
        location->stack.count = first;
    }
}

static void close_locations(struct walk *walk)
{
    for (struct open_location *location = walk->locations;
         location < walk->locations + walk->location_count; location++) {
        leave_until(walk, location, INT64_MAX);
        otf2_close_location(walk->trace, location->writer);
        free(location->stack.at);
    }
    walk->location_count = 0;
    walk->latest = NULL;
}

static void move_to_place(struct walk *walk, sqlite3_stmt *row)
{
    const struct otf2_job *job = walk->trace->job;
    int32_t *place = walk->place;
    int same = 0;
    char name[256];

    while (same <= IS_STREAM && walk->location_count > 0 &&
           place[same] == sqlite3_column_int(row, same))
        same++;
    if (same > IS_STREAM)
        return;
    close_locations(walk);
    for (int column = 0; column <= IS_STREAM; column++)
        place[column] = sqlite3_column_int(row, column);

    const char *host = job->parts.at[place[PLACE_PART]].host;
    if (same <= PLACE_PID) {
        TEXT_FORMAT(name, same == PLACE_PID ? "Rank %d, process %d" : "Rank %d",
                    MAX(place[PLACE_RANK], 0), place[PLACE_PID]);
        walk->group = walk->process =
            otf2_add_group(walk->trace, name, host, OTF2_LOCATION_GROUP_TYPE_PROCESS,
                           OTF2_UNDEFINED_LOCATION_GROUP);
    }
    if (same <= PLACE_DEVICE && place[PLACE_DEVICE] >= 0) {
        const struct device *gpu = &job->devices.at[place[PLACE_DEVICE]];
        TEXT_FORMAT(name, "%s%s%s (rank %d)", device_label(gpu).text, *gpu->name ? " " : "",
                    gpu->name, MAX(place[PLACE_RANK], 0));
        walk->group = otf2_add_group(walk->trace, name, host, OTF2_LOCATION_GROUP_TYPE_ACCELERATOR,
                                     walk->process);
    }
}

static void add_location(struct walk *walk)
{
    const int32_t *place = walk->place;
    const char *overlapping = walk->location_count ? ", overlapping" : "";
    const char *thread = otf2_job_thread_name(walk->trace->job, place[PLACE_PART], place[PLACE_PID],
                                              place[PLACE_TRACK]);
    char name[256];

    if (!place[IS_STREAM] && *thread)
        TEXT_FORMAT(name, "%s%s", thread, overlapping);
    else
        TEXT_FORMAT(name, "%s %d%s", place[IS_STREAM] ? "Stream" : "Thread", place[PLACE_TRACK],
                    overlapping);
    struct otf2_location added = {names_add(&walk->trace->strings, name),
                                  place[IS_STREAM] ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM
                                                   : OTF2_LOCATION_TYPE_CPU_THREAD,
                                  .group = walk->group};
    memcpy(added.place, place, sizeof added.place);
    walk->locations[walk->location_count++] = (struct open_location){
        otf2_open_location(walk->trace, added), walk->trace->locations.count - 1, {0}};
}

static int64_t room_in(const struct open_location *location)
{
    return location->stack.count ? location->stack.at[location->stack.count - 1].end : INT64_MAX;
}

/* Past the last location, `*end` is cut to fit. */
static struct open_location *find_location(struct walk *walk, const struct event *event,
                                           int64_t *end)
{
    /* A message stays in its call, even in one that takes no time. */
    if (event_role(event) == ROLE_MESSAGE && walk->latest && room_in(walk->latest) == *end)
        return walk->latest;
    for (size_t i = 0;; i++) {
        if (i == walk->location_count)
            add_location(walk);
        struct open_location *location = &walk->locations[i];
        leave_until(walk, location, event->start);
        if (*end <= room_in(location) || i == LOCATIONS_PER_TRACK_MAX - 1) {
            *end = MIN(*end, room_in(location));
            return location;
        }
    }
}

static OTF2_RegionRole role_of(const struct event *event, const char *name)
{
    enum event_role role = event_role(event);

    if (event_details(event) == DETAILS_MPI)
        return otf2_mpi_role(name);
    if (event_details(event) == DETAILS_TRANSFER)
        return OTF2_REGION_ROLE_DATA_TRANSFER;
    return role == ROLE_CALL                         ? OTF2_REGION_ROLE_WRAPPER
           : role == ROLE_RANGE || role == ROLE_MARK ? OTF2_REGION_ROLE_CODE
                                                     : OTF2_REGION_ROLE_FUNCTION;
}

static OTF2_Paradigm paradigm_of(const struct walk *walk, const struct event *event,
                                 const char *name)
{
    if (event_details(event) == DETAILS_MPI)
        return OTF2_PARADIGM_MPI;
    if (event_details(event) == DETAILS_OPENACC)
        return OTF2_PARADIGM_OPENACC;
    if (event_is_on_gpu(event))
        return event->device >= 0 &&
                       walk->trace->job->devices.at[event->device].vendor == VENDOR_AMD
                   ? OTF2_PARADIGM_HIP
                   : OTF2_PARADIGM_CUDA;
    if (event_role(event) != ROLE_CALL)
        return OTF2_PARADIGM_USER;
    return text_after(name, "cl")    ? OTF2_PARADIGM_OPENCL
           : text_after(name, "hip") ? OTF2_PARADIGM_HIP
                                     : OTF2_PARADIGM_CUDA;
}

static OTF2_RegionRef find_region(struct walk *walk, const struct event *event, const char *name)
{
    struct names *strings = &walk->trace->strings;
    int64_t *known = map_get_or_add(&walk->regions, map_key(event->kind, (int32_t)event->name));

    if (*known == 0) {
        char *readable = symbol_readable(name);
        struct otf2_region region = {.role = role_of(event, name),
                                     .paradigm = paradigm_of(walk, event, name)};
        region.name = names_add(strings, readable);
        region.canonical_name = names_add(strings, name);
        region.description = names_add(strings, event_kinds[event->kind].name);
        ARRAY_PUSH(walk->trace->regions, region);
        *known = (int64_t)walk->trace->regions.count;
        free(readable);
    }
    return (OTF2_RegionRef)*known - 1;
}

static void begin_communication(struct walk *walk, struct open_location *location,
                                const struct otf2_mpi_event *call, struct entered *entered)
{
    struct otf2_trace *trace = walk->trace;
    const struct event *event = call->event;
    OTF2_TimeStamp start = (OTF2_TimeStamp)event->start;
    int peer = otf2_rank(&trace->collectives, event->mpi.peer);
    uint64_t bytes = (uint64_t)MAX(event->bytes, 0);

    entered->communicator = otf2_communicator_of(&trace->collectives, event);
    entered->peer = peer < 0 ? OTF2_COLLECTIVE_ROOT_NONE : (uint32_t)peer;
    entered->tag = (uint32_t)MAX(event->mpi.tag, 0);
    trace->locations.at[location->number].mpi_calls++;
    if (event->flags & EVENT_SENDS) {
        otf2_check(trace, OTF2_EvtWriter_MpiSend(location->writer, NULL, start, entered->peer,
                                                 entered->communicator, entered->tag, bytes));
    } else if (event->flags & EVENT_RECEIVES) {
        entered->ending = RECEIVES;
        entered->sizes.received = bytes;
    } else {
        entered->ending = COLLECTIVE;
        entered->sizes = otf2_collectives_next(&trace->collectives, call);
        otf2_check(trace, OTF2_EvtWriter_MpiCollectiveBegin(location->writer, NULL, start));
    }
}

static struct otf2_mpi_event read_row(const struct otf2_job *job, sqlite3_stmt *row,
                                      struct event *event)
{
    memcpy(event, sqlite3_column_blob(row, EVENT), sizeof *event);
    return (struct otf2_mpi_event){event, job->names.list.at[event->name],
                                   arguments_get(&job->arguments, event->arguments),
                                   job->parts.at[sqlite3_column_int(row, PLACE_PART)].run};
}

static void take_row(struct walk *walk, sqlite3_stmt *row)
{
    struct otf2_trace *trace = walk->trace;
    struct event event;
    struct otf2_mpi_event call = read_row(trace->job, row, &event);
    /* A sample is a moment: the time that it stands for would push calls to another location. */
    struct entered entered = {.end = event.kind == EVENT_STACK ? event.start : event.end,
                              .region = OTF2_UNDEFINED_REGION};
    bool has_region = event_role(&event) != ROLE_MESSAGE && event_role(&event) != ROLE_CONTEXT &&
                      event.kind != EVENT_STACK && event.kind != EVENT_NCCL &&
                      event_role(&event) != ROLE_STATUS && !(event.flags & EVENT_OPENS);

    move_to_place(walk, row);
    struct open_location *location = walk->latest = find_location(walk, &event, &entered.end);
    if (trace->failed)
        return;
    trace->first = MIN(trace->first, event.start);
    trace->last = MAX(trace->last, entered.end);
    otf2_set_fields(trace, &event);
    if (event.end != (has_region ? entered.end : event.start))
        otf2_set_field(trace, FIELD_END, event.end);
    if (has_region) {
        entered.region = find_region(walk, &event, call.name);
        otf2_check(trace, OTF2_EvtWriter_Enter(location->writer, trace->attributes,
                                               (OTF2_TimeStamp)event.start, entered.region));
    } else {
        otf2_check(trace, OTF2_EvtWriter_ParameterString(location->writer, trace->attributes,
                                                         (OTF2_TimeStamp)event.start, event.kind,
                                                         names_add(&trace->strings, call.name)));
    }
    if (event_kind_is_mpi(event.kind) && otf2_communicates(&call))
        begin_communication(walk, location, &call, &entered);
    ARRAY_PUSH(location->stack, entered);
}

static void list_communication(struct otf2_trace *trace)
{
    struct event event;

    trace->collectives.world_size = trace->job->world_size;
    for (sqlite3_stmt *row = otf2_select(trace, SELECT_EVENTS("WHERE is_mpi"));
         otf2_step(trace, row);) {
        struct otf2_mpi_event call = read_row(trace->job, row, &event);
        if (otf2_communicates(&call))
            otf2_collectives_add(&trace->collectives, &call);
    }
    otf2_collectives_finish(&trace->collectives);
}

void otf2_write_events(struct otf2_trace *trace)
{
    struct walk walk = {.trace = trace};

    list_communication(trace);
    if (trace->job->status != SQLITE_OK)
        return;
    for (sqlite3_stmt *row = otf2_select(trace, SELECT_EVENTS("")); otf2_step(trace, row);)
        take_row(&walk, row);
    close_locations(&walk);
    map_free(&walk.regions);
}
