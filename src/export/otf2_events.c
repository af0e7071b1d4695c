#include "export/otf2_events.h"

#include <string.h>

#include "base/text.h"
#include "model/event.h"
#include "model/metric.h"

/* A track becomes a location. Events that overlap without nesting go to further locations. */
enum { LOCATIONS_PER_TRACK_MAX = 64 };

enum column {
    RANK,
    PID,
    DEVICE,
    TRACK,
    START,
    END,
    KIND,
    NAME_ID,
    NAME,
    REMARK,
    PEER,
    TAG,
    COMMUNICATOR,
    BYTES,
    HOST,
    LABEL
};

static const char events_query[] =
    "SELECT coalesce(e.rank, 0), e.pid, iif(stream IS NULL, -1, device), coalesce(stream, thread), "
    "e.start_ns, end_ns, e.kind, name_id, e.name, remark, "
    "peer, tag, communicator, bytes, f.host, iif(stream IS NULL, t.name, d.label || coalesce(' ' "
    "|| d.name, '')) "
    "FROM events e JOIN files f ON f.id = e.file LEFT JOIN devices d ON d.id = device "
    "LEFT JOIN (SELECT file, pid, thread AS named, max(name) AS name FROM tasks GROUP BY 1, 2, 3) "
    "t ON (t.file, t.pid, named) = (e.file, e.pid, thread) "
    "WHERE e.kind != 'context' ORDER BY 1, 2, 3, 4, 5, 6 DESC, e.kind = 'message', e.kind != "
    "'range'";

/* An event that has begun. A message has no region of its own, and lies within its call. */
struct entered {
    int64_t end;
    OTF2_RegionRef region;
    enum { PLAIN, RECEIVES, COLLECTIVE } ending;
    OTF2_CollectiveOp operation;
    uint32_t peer, tag;
    OTF2_CommRef communicator;
    uint64_t bytes;
};

struct open_location {
    OTF2_EvtWriter *writer;
    size_t number; /* in the trace's list */
    ARRAY(struct entered) stack;
};

struct walk {
    struct otf2_trace *trace;
    sqlite3_stmt *row;
    int64_t place[TRACK + 1]; /* of the rows so far */
    OTF2_LocationGroupRef process, group;
    struct open_location locations[LOCATIONS_PER_TRACK_MAX];
    size_t location_count;
    struct map regions; /* references plus one, by name and paradigm */
};

static int64_t number(const struct walk *walk, enum column column)
{
    return sqlite3_column_type(walk->row, column) == SQLITE_NULL
               ? -1
               : sqlite3_column_int64(walk->row, column);
}

static const char *text(const struct walk *walk, enum column column)
{
    const unsigned char *value = sqlite3_column_text(walk->row, column);
    return value ? (const char *)value : "";
}

static void leave_until(struct walk *walk, struct open_location *location, int64_t time)
{
    while (location->stack.count > 0 && location->stack.at[location->stack.count - 1].end <= time) {
        const struct entered *top = &location->stack.at[--location->stack.count];
        OTF2_TimeStamp end = (OTF2_TimeStamp)top->end;
        if (top->ending == RECEIVES)
            otf2_check(walk->trace,
                       OTF2_EvtWriter_MpiRecv(location->writer, NULL, end, top->peer,
                                              top->communicator, top->tag, top->bytes));
        if (top->ending == COLLECTIVE)
            otf2_check(walk->trace, OTF2_EvtWriter_MpiCollectiveEnd(
                                        location->writer, NULL, end, top->operation,
                                        top->communicator, top->peer, top->bytes, 0));
        if (top->region != OTF2_UNDEFINED_REGION)
            otf2_check(walk->trace, OTF2_EvtWriter_Leave(location->writer, NULL, end, top->region));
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
}

static void move_to_place(struct walk *walk)
{
    int same = 0;
    char name[256];

    while (same <= TRACK && walk->location_count > 0 && walk->place[same] == number(walk, same))
        same++;
    if (same > TRACK)
        return;
    close_locations(walk);
    for (int column = RANK; column <= TRACK; column++)
        walk->place[column] = number(walk, column);
    if (same <= PID) {
        TEXT_FORMAT(name, same == PID ? "Rank %d, process %d" : "Rank %d", (int)walk->place[RANK],
                    (int)walk->place[PID]);
        walk->group = walk->process =
            otf2_add_group(walk->trace, name, text(walk, HOST), OTF2_LOCATION_GROUP_TYPE_PROCESS,
                           OTF2_UNDEFINED_LOCATION_GROUP);
    }
    if (same <= DEVICE && walk->place[DEVICE] >= 0) {
        TEXT_FORMAT(name, "%s (rank %d)", text(walk, LABEL), (int)walk->place[RANK]);
        walk->group = otf2_add_group(walk->trace, name, text(walk, HOST),
                                     OTF2_LOCATION_GROUP_TYPE_ACCELERATOR, walk->process);
    }
}

static void add_location(struct walk *walk)
{
    bool on_gpu = walk->place[DEVICE] >= 0;
    char name[256];

    if (!on_gpu && *text(walk, LABEL))
        TEXT_FORMAT(name, "%s%s", text(walk, LABEL), walk->location_count ? ", overlapping" : "");
    else
        TEXT_FORMAT(name, "%s %d%s", on_gpu ? "Stream" : "Thread", (int)walk->place[TRACK],
                    walk->location_count ? ", overlapping" : "");
    struct otf2_location added = {names_add(&walk->trace->strings, name),
                                  on_gpu ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM
                                         : OTF2_LOCATION_TYPE_CPU_THREAD,
                                  walk->group, .rank = (int)walk->place[RANK]};
    walk->locations[walk->location_count++] = (struct open_location){
        otf2_open_location(walk->trace, added), walk->trace->locations.count - 1, {0}};
}

/* Past the last location, `*end` is cut to fit. */
static struct open_location *find_location(struct walk *walk, int64_t start, int64_t *end)
{
    for (size_t i = 0;; i++) {
        if (i == walk->location_count)
            add_location(walk);
        struct open_location *location = &walk->locations[i];
        leave_until(walk, location, start);
        int64_t room =
            location->stack.count ? location->stack.at[location->stack.count - 1].end : INT64_MAX;
        if (*end <= room || i == LOCATIONS_PER_TRACK_MAX - 1) {
            *end = MIN(*end, room);
            return location;
        }
    }
}

static OTF2_CollectiveOp operation_named(const char *name)
{
    /* In the order of OTF2's numbers. */
    static const char *const names[] = {"Barrier",
                                        "Bcast",
                                        "Gather",
                                        "Gatherv",
                                        "Scatter",
                                        "Scatterv",
                                        "Allgather",
                                        "Allgatherv",
                                        "Alltoall",
                                        "Alltoallv",
                                        "Alltoallw",
                                        "Allreduce",
                                        "Reduce",
                                        "Reduce_scatter",
                                        "Scan",
                                        "Exscan",
                                        "Reduce_scatter_block"};
    _Static_assert(OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK == LENGTH(names) - 1, "the same list");
    size_t operation = LENGTH(names) - 1;

    while (operation > 0 &&
           !(text_after(name, "MPI_") && text_equal(name + strlen("MPI_"), names[operation])))
        operation--;
    return (OTF2_CollectiveOp)operation;
}

static const struct event_kind_info *kind_of(const struct walk *walk)
{
    return &event_kinds[event_kind_named(text(walk, KIND))];
}

static struct otf2_region describe_region(const struct event_kind_info *kind, const char *name)
{
    if (kind->details == DETAILS_MPI)
        return (struct otf2_region){0, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_MPI};
    if (kind->details == DETAILS_OPENACC)
        return (struct otf2_region){0, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_OPENACC};
    if (kind->details == DETAILS_TRANSFER)
        return (struct otf2_region){0, OTF2_REGION_ROLE_DATA_TRANSFER, OTF2_PARADIGM_CUDA};
    if (kind->role == ROLE_GPU_OPERATION)
        return (struct otf2_region){0, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_CUDA};
    if (kind->role == ROLE_CALL)
        return (struct otf2_region){0, OTF2_REGION_ROLE_WRAPPER,
                                    text_after(name, "cl") ? OTF2_PARADIGM_OPENCL
                                                           : OTF2_PARADIGM_CUDA};
    bool annotated = kind->role == ROLE_RANGE || kind->role == ROLE_MARK;
    return (struct otf2_region){0, annotated ? OTF2_REGION_ROLE_CODE : OTF2_REGION_ROLE_FUNCTION,
                                OTF2_PARADIGM_USER};
}

static OTF2_RegionRef find_region(struct walk *walk)
{
    const char *name = text(walk, NAME), *remark = text(walk, REMARK);
    struct otf2_region region = describe_region(kind_of(walk), name);

    if (text_equal(remark, "collective"))
        region.role = text_equal(name, "MPI_Barrier") ? OTF2_REGION_ROLE_BARRIER
                                                      : OTF2_REGION_ROLE_COLL_OTHER;
    else if (text_equal(remark, "sent") || text_equal(remark, "received"))
        region.role = OTF2_REGION_ROLE_POINT2POINT;

    int64_t *known =
        map_get_or_add(&walk->regions, (uint64_t)number(walk, NAME_ID) << 8 | region.paradigm);
    if (*known == 0) {
        region.name = names_add(&walk->trace->strings, name);
        ARRAY_PUSH(walk->trace->regions, region);
        *known = (int64_t)walk->trace->regions.count;
    }
    return (OTF2_RegionRef)*known - 1;
}

static void add_member(struct otf2_trace *trace, OTF2_CommRef communicator, int rank)
{
    if (rank >= 0)
        map_get_or_add(&trace->members, map_key((int32_t)communicator, rank));
}

static void begin_communication(struct walk *walk, struct open_location *location,
                                struct entered *entered)
{
    struct otf2_trace *trace = walk->trace;
    const char *remark = text(walk, REMARK);
    bool collective = text_equal(remark, "collective"), sent = text_equal(remark, "sent");
    int peer = otf2_rank(trace, (int)number(walk, PEER));
    OTF2_TimeStamp start = (OTF2_TimeStamp)number(walk, START);

    if (!(collective || ((sent || text_equal(remark, "received")) && peer >= 0)))
        return;
    int64_t *known =
        map_get_or_add(&trace->communicators, (uint64_t)MAX(number(walk, COMMUNICATOR), 0));
    *known = *known ? *known : (int64_t)trace->communicators.count;
    entered->communicator = (OTF2_CommRef)*known - 1;
    entered->peer = peer < 0 ? OTF2_COLLECTIVE_ROOT_NONE : (uint32_t)peer;
    entered->tag = (uint32_t)MAX(number(walk, TAG), 0);
    entered->bytes = (uint64_t)MAX(number(walk, BYTES), 0);
    entered->ending = collective ? COLLECTIVE : sent ? PLAIN : RECEIVES;
    entered->operation = collective ? operation_named(text(walk, NAME)) : 0;
    add_member(trace, entered->communicator, otf2_rank(trace, (int)walk->place[RANK]));
    add_member(trace, entered->communicator, peer);
    trace->locations.at[location->number].mpi_calls++;
    if (collective)
        otf2_check(trace, OTF2_EvtWriter_MpiCollectiveBegin(location->writer, NULL, start));
    if (sent)
        otf2_check(trace,
                   OTF2_EvtWriter_MpiSend(location->writer, NULL, start, entered->peer,
                                          entered->communicator, entered->tag, entered->bytes));
}

static void take_row(struct walk *walk)
{
    int64_t start = number(walk, START);
    struct entered entered = {.end = number(walk, END), .region = OTF2_UNDEFINED_REGION};

    move_to_place(walk);
    struct open_location *location = find_location(walk, start, &entered.end);
    if (walk->trace->failed)
        return;
    walk->trace->first = MIN(walk->trace->first, start);
    walk->trace->last = MAX(walk->trace->last, entered.end);
    if (kind_of(walk)->role != ROLE_MESSAGE) {
        entered.region = find_region(walk);
        otf2_check(walk->trace, OTF2_EvtWriter_Enter(location->writer, NULL, (OTF2_TimeStamp)start,
                                                     entered.region));
    }
    begin_communication(walk, location, &entered);
    ARRAY_PUSH(location->stack, entered);
}

static void check_query(struct otf2_trace *trace, sqlite3_stmt *query)
{
    if ((!query || sqlite3_finalize(query) != SQLITE_OK) && !trace->failed) {
        error_set(&trace->error, "sorting in TMPDIR failed: %s", sqlite3_errmsg(trace->database));
        trace->failed = true;
    }
}

static void list_ranks(struct otf2_trace *trace)
{
    static const char query[] =
        "WITH ends AS (SELECT DISTINCT coalesce(rank, 0) AS rank, peer FROM events "
        "WHERE remark IN ('sent', 'received', 'collective')) "
        "SELECT rank FROM ends UNION SELECT peer FROM ends WHERE peer >= 0 ORDER BY 1";
    sqlite3_stmt *row = NULL;

    sqlite3_prepare_v2(trace->database, query, -1, &row, NULL);
    while (sqlite3_step(row) == SQLITE_ROW)
        ARRAY_PUSH(trace->ranks, (uint64_t)sqlite3_column_int64(row, 0));
    check_query(trace, row);
}

void otf2_write_events(struct otf2_trace *trace)
{
    struct walk walk = {.trace = trace};

    list_ranks(trace);
    sqlite3_prepare_v2(trace->database, events_query, -1, &walk.row, NULL);
    while (!trace->failed && sqlite3_step(walk.row) == SQLITE_ROW)
        take_row(&walk);
    close_locations(&walk);
    check_query(trace, walk.row);
    map_free(&walk.regions);
}

void otf2_write_metrics(struct otf2_trace *trace)
{
    static const char query[] =
        "SELECT device, time_ns, CASE metric WHEN ?1 THEN 0 WHEN ?2 THEN 1 WHEN ?3 THEN 2 ELSE 3 "
        "END, value, label, coalesce(host, '') "
        "FROM samples JOIN devices ON id = device WHERE metric IN (?1, ?2, ?3, ?4) ORDER BY 1, 2";
    sqlite3_stmt *row = NULL;
    OTF2_EvtWriter *writer = NULL;

    sqlite3_prepare_v2(trace->database, query, -1, &row, NULL);
    for (int i = 0; i < OTF2_METRICS; i++)
        sqlite3_bind_text(row, i + 1, metric_table[otf2_metrics[i]].name, -1, NULL);
    for (int device = -1; !trace->failed && sqlite3_step(row) == SQLITE_ROW;) {
        int64_t time = sqlite3_column_int64(row, 1);
        OTF2_MetricValue value = {.floating_point = sqlite3_column_double(row, 3)};
        if (sqlite3_column_int(row, 0) != device) {
            const char *label = (const char *)sqlite3_column_text(row, 4);
            OTF2_LocationGroupRef group =
                otf2_add_group(trace, label, (const char *)sqlite3_column_text(row, 5),
                               OTF2_LOCATION_GROUP_TYPE_PROCESS, OTF2_UNDEFINED_LOCATION_GROUP);
            otf2_close_location(trace, writer);
            writer = otf2_open_location(
                trace, (struct otf2_location){names_add(&trace->strings, label),
                                              OTF2_LOCATION_TYPE_METRIC, group, .rank = -1});
            device = sqlite3_column_int(row, 0);
        }
        trace->first = MIN(trace->first, time);
        trace->last = MAX(trace->last, time);
        if (writer)
            otf2_check(trace, OTF2_EvtWriter_Metric(writer, NULL, (OTF2_TimeStamp)time,
                                                    (OTF2_MetricRef)sqlite3_column_int(row, 2), 1,
                                                    &(OTF2_Type){OTF2_TYPE_DOUBLE}, &value));
    }
    otf2_close_location(trace, writer);
    check_query(trace, row);
}
