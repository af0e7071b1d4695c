#include "import/traces/nsys.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/symbol.h"
#include "base/text.h"
#include "import/traces/nsys_mpi.h"
#include "import/traces/nsys_warnings.h"
#include "model/possible_events.h"

enum { NVTX_MARK = 34, NVTX_THREAD_NAME = 39, NVTX_DOMAIN = 75 };
enum { THREADS_MAX = 1 << 16 };
enum thread_state { THREAD_UNNAMED = 1, THREAD_NAMED };

struct nsys {
    struct cupti_tables tables;
    struct map domains; /* numbers in `domain_names`, by pid and id */
    struct names domain_names;
    struct map threads; /* the states of those that have events, by pid and thread, or -1 */
    struct nsys_mpi mpi;
    struct nsys_warnings warnings;
    int64_t whole_graphs;
};

/* Until 2021, CUDA's devices had a table of their own. */
static void describe_gpu(struct cupti_tables *tables, struct device *gpu)
{
    static const char columns[] =
        "{name}, {uuid}, {busLocation}, coalesce({smCount}, {numMultiprocessors}), "
        "coalesce({computeMajor}, {computeCapabilityMajor}), "
        "coalesce({computeMinor}, {computeCapabilityMinor})";

    if (!cupti_tables_describe_gpu(tables, gpu, "TARGET_INFO_CUDA_GPU", columns, "{deviceId}"))
        cupti_tables_describe_gpu(tables, gpu, "TARGET_INFO_GPU", columns,
                                  "coalesce({id}, {deviceId})");
}

static void observe(struct cupti_tables *tables, const struct event *event)
{
    struct nsys *nsys = (struct nsys *)tables;
    uint64_t thread = map_key(event->pid, event->track);

    nsys_warnings_observe(&nsys->warnings, event);
    if (event_is_on_gpu(event) || map_find(&nsys->threads, thread) ||
        nsys->threads.count >= THREADS_MAX)
        return;
    *map_get_or_add(&nsys->threads, thread) = THREAD_UNNAMED;
    *map_get_or_add(&nsys->threads, map_key(event->pid, -1)) = THREAD_UNNAMED;
}

static void name_task(struct nsys *nsys, const struct event *owner, const char *name)
{
    struct fact fact = {FACT_TASK, .task = {owner->pid, owner->track, owner->rank,
                                            owner->rank < 0 ? -1 : nsys->mpi.world_size, ""}};

    TEXT_COPY(fact.task.name, name);
    sink_fact(nsys->tables.batch.sink, &fact);
    if (nsys->threads.count < THREADS_MAX)
        *map_get_or_add(&nsys->threads, map_key(owner->pid, owner->track)) = THREAD_NAMED;
}

static uint32_t read_payload(struct cupti_tables *tables, sqlite3_stmt *row, int column)
{
    struct argument number = {ARGUMENT_PAYLOAD, ARGUMENT_INTEGER, .integer = 0};
    int type = sqlite3_column_type(row, column);

    if (type == SQLITE_INTEGER)
        number.integer = sqlite3_column_int64(row, column);
    else if (type == SQLITE_FLOAT)
        number = (struct argument){ARGUMENT_PAYLOAD, ARGUMENT_REAL,
                                   .real = sqlite3_column_double(row, column)};
    else
        return 0;
    return arguments_add(&tables->batch.arguments, (struct argument_list){1, &number});
}

static bool read_nvtx(struct cupti_tables *tables, sqlite3_stmt *row, struct event *event)
{
    enum { TYPE = OTHERS, DOMAIN, PAYLOAD };
    struct nsys *nsys = (struct nsys *)tables;
    int64_t type = database_number(row, TYPE);
    uint64_t domain = map_key(event->pid, (int32_t)database_number(row, DOMAIN));
    const int64_t *known = map_find(&nsys->domains, domain);
    const char *text = cupti_tables_name(tables, row, NAME);

    event->kind = type == NVTX_MARK ? EVENT_MARK : EVENT_RANGE;
    event->arguments = read_payload(tables, row, PAYLOAD);
    if (type == NVTX_DOMAIN)
        *map_get_or_add(&nsys->domains, domain) = names_add(&nsys->domain_names, text);
    else if (type == NVTX_THREAD_NAME)
        name_task(nsys, event, text);
    else if (known)
        cupti_tables_set_domain(tables, nsys->domain_names.list.at[*known], event);
    return type != NVTX_DOMAIN && type != NVTX_THREAD_NAME;
}

/* The driver's calls are in the same table as the runtime's. */
static bool read_call(struct cupti_tables *tables, sqlite3_stmt *row, struct event *event)
{
    (void)event;
    tables->name.size = symbol_api_length(cupti_tables_name(tables, row, NAME));
    return true;
}

static bool read_graph(struct cupti_tables *tables, sqlite3_stmt *row, struct event *event)
{
    event->kernel.graph = (int32_t)(MAX(database_number(row, GPU_OTHERS), 0) % INT32_MAX);
    buffer_printf(&tables->name, EVENT_WHOLE_GRAPH "%" PRId32, event->kernel.graph);
    ((struct nsys *)tables)->whole_graphs++;
    return true;
}

static bool read_mpi(struct cupti_tables *tables, sqlite3_stmt *row, struct event *event)
{
    return nsys_mpi_read(&((struct nsys *)tables)->mpi, row, event);
}

#define ON_GPU(name, device) \
    "{start}, {end}, {globalPid}, {correlationId}, " name ", " device ", {streamId}, "
#define OPENACC "{start}, {end}, {globalTid}, 0, coalesce({varName}, {kernelName}), "

/* clang-format off */
static const struct cupti_reader readers[] = {
    /* Domains and threads are named first. Old exports have 0 or '' where new ones have NULL. */
    {"NVTX_EVENTS", EVENT_RANGE, read_nvtx,
     "{start}, nullif({end}, 0), {globalTid}, 0, coalesce(nullif({text}, '') || '', {textId}), "
     "{eventType}, {domainId}, coalesce({uint64Value}, {int64Value}, {doubleValue}, {uint32Value}, "
     "{int32Value}, {floatValue})",
     "WHERE {eventType} IN (34, 39, 59, 60, 70, 71, 75) ORDER BY {eventType} NOT IN (39, 75), 1"},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", EVENT_API, read_call,
     "{start}, {end}, {globalTid}, {correlationId}, coalesce({nameId}, {name})", "ORDER BY 1"},
    /* A node's id has its graph's in the high half. */
    {"CUPTI_ACTIVITY_KIND_KERNEL", EVENT_KERNEL, cupti_read_kernel,
     ON_GPU("coalesce({demangledName}, {shortName}, {mangledName}, {name})", "{deviceId}")
     "nullif(coalesce({graphId}, {graphNodeId} >> 32), 0), {gridX}, {gridY}, {gridZ}, {blockX}, "
     "{blockY}, {blockZ}, {registersPerThread}, {staticSharedMemory} + {dynamicSharedMemory}",
     "ORDER BY 1"},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", EVENT_KERNEL, read_graph,
     ON_GPU("NULL", "{deviceId}") "{graphId}", "ORDER BY 1"},
    /* A migration between GPUs belongs to the one that waits for it. */
    {"CUPTI_ACTIVITY_KIND_MEMCPY", EVENT_TRANSFER, cupti_read_transfer,
     ON_GPU("NULL", "coalesce(CASE {copyKind} WHEN 13 THEN {dstDeviceId} END, {deviceId})")
     "{bytes}, coalesce({copyKind}, 0), {srcKind}, {dstKind}, {migrationCause}", "ORDER BY 1"},
    {"CUPTI_ACTIVITY_KIND_MEMSET", EVENT_TRANSFER, cupti_read_transfer,
     ON_GPU("NULL", "{deviceId}") "{bytes}, NULL, NULL, NULL, NULL", "ORDER BY 1"},
    {"CUPTI_ACTIVITY_KIND_OPENACC_DATA", EVENT_OPENACC, cupti_read_openacc,
     OPENACC CUPTI_OPENACC_COLUMNS, "ORDER BY 1"},
    {"CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH", EVENT_OPENACC, cupti_read_openacc,
     OPENACC CUPTI_OPENACC_COLUMNS, "ORDER BY 1"},
    {"CUPTI_ACTIVITY_KIND_OPENACC_OTHER", EVENT_OPENACC, cupti_read_openacc,
     OPENACC CUPTI_OPENACC_COLUMNS, "ORDER BY 1"},
    {"MPI_P2P_EVENTS",         EVENT_MPI, read_mpi, NSYS_MPI_COLUMNS("'p'"), NSYS_MPI_ORDER},
    {"MPI_COLLECTIVES_EVENTS", EVENT_MPI, read_mpi, NSYS_MPI_COLUMNS("'c'"), NSYS_MPI_ORDER},
    {"MPI_START_WAIT_EVENTS",  EVENT_MPI, read_mpi, NSYS_MPI_COLUMNS("'w'"), NSYS_MPI_ORDER},
    {"MPI_OTHER_EVENTS",       EVENT_MPI, read_mpi, NSYS_MPI_COLUMNS("'o'"), NSYS_MPI_ORDER},
};

/* The tables of GPU work that is not read. */
static const struct {
    const char *table, *work;
} unread_work[] = {
    {"VULKAN_WORKLOAD",                        "Vulkan"},
    {"OPENGL_WORKLOAD",                        "OpenGL"},
    {"DX12_WORKLOAD",                          "Direct3D 12"},
    {"GPU_VIDEO_ENGINE_WORKLOAD",              "the video engines"},
    {"CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS",     "the decompression engine"},
    {"CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE", "graphs that kernels launched"},
};
/* clang-format on */

/* A globalTid or globalPid holds the thread in its low 24 bits, and the process in the next. */
static const struct cupti_tool tool = {readers, LENGTH(readers), 24, describe_gpu, observe};

static void read_job(struct nsys *nsys)
{
    struct cupti_tables *tables = &nsys->tables;
    struct database *database = &tables->database;
    struct job *job = &tables->job;
    sqlite3_stmt *row;

    *job = fact_new(FACT_JOB).job;
    TEXT_COPY(job->id, text_basename(tables->path));
    TEXT_COPY(job->format, "nsys report");
    for (row = database_select(database, "TARGET_INFO_SESSION_START_TIME", "{utcEpochNs}", "");
         database_step(database, &row);)
        tables->epoch = MIN(MAX(database_number(row, 0), 0), TIME_MAX / 2);
    job->clock = tables->epoch ? JOB_CLOCK_WALL : JOB_CLOCK_RELATIVE;
    /* Times can lie a little before the start. */
    job->start = tables->epoch = tables->epoch ? tables->epoch : DAY;
    for (row = database_select(database, "TARGET_INFO_SYSTEM_ENV", "{value}",
                               "WHERE {name} = 'Hostname'");
         database_step(database, &row);)
        TEXT_COPY(job->host, database_text(row, 0));
    for (row = database_select(database, "ANALYSIS_DETAILS", "{duration}", "");
         database_step(database, &row);)
        job->last_event = job->command_end = cupti_tables_time(tables, row, 0);
    for (row = database_select(database, "TARGET_INFO_CUDA_DEVICE", "{pid}, {cudaId}, {gpuId}",
                               "WHERE {gpuId} >= 0");
         database_step(database, &row);)
        *map_get_or_add(&tables->gpu_numbers, map_key((int32_t)database_number(row, 0),
                                                      (int32_t)database_number(row, 1))) =
            database_number(row, 2) % INT32_MAX;
    /* With no stated start, times may count from anywhere. */
    if (job->clock == JOB_CLOCK_RELATIVE) {
        struct time_cluster times = cupti_tables_find_span(tables);
        job->last_event = times.last;
        if (times.first > tables->epoch + TRACE_LONGEST_SILENCE)
            job->start = times.first;
    }
    tables->string = database_select(database, "StringIds", "{value}", "WHERE {id} = ?");
    nsys_mpi_begin(&nsys->mpi, tables);
}

/* These tables list the whole host's tasks. A name that the program gave through NVTX prevails. */
static void name_tasks(struct nsys *nsys, const char *table, const char *columns, bool of_threads)
{
    struct cupti_tables *tables = &nsys->tables;

    for (sqlite3_stmt *row = database_select(&tables->database, table, columns, "");
         database_step(&tables->database, &row);) {
        struct event owner = cupti_tables_owner(tables, database_number(row, 0));
        owner.track = of_threads ? owner.track : -1;
        const int64_t *state = map_find(&nsys->threads, map_key(owner.pid, owner.track));
        if (state && *state == THREAD_UNNAMED)
            name_task(nsys, &owner, cupti_tables_name(tables, row, 1));
    }
}

static void add_notes(struct nsys *nsys)
{
    struct cupti_tables *tables = &nsys->tables;

    for (size_t i = 0; i < LENGTH(unread_work); i++) {
        if (cupti_tables_has_row(tables, unread_work[i].table, ""))
            sink_note(tables->batch.sink, NOTE_WORK_MISSING,
                      "nsys also traced the GPU work of %s, which is not read.",
                      unread_work[i].work);
    }
    if (nsys->whole_graphs > 0)
        sink_note(tables->batch.sink, "whole-graphs",
                  "nsys traced CUDA graphs as wholes. Each is shown as one kernel and counts as "
                  "computing, since the kernels, copies and communication inside it are not known. "
                  "To see them, profile with --cuda-graph-trace=node.");
    cupti_tables_note_faults(tables, "CUDA_UM_GPU_PAGE_FAULT_EVENTS",
                             "total({numberOfPageFaults}), total({end} - {start})", "");
    nsys_mpi_add_notes(&nsys->mpi);
    nsys_warnings_pass_on(&nsys->warnings, tables);
}

static bool read_trace(struct nsys *nsys, struct error *error)
{
    nsys_warnings_begin(&nsys->warnings, &nsys->tables);
    cupti_tables_read_events(&nsys->tables);
    name_tasks(nsys, "ThreadNames", "{globalTid}, {nameId}", true);
    name_tasks(nsys, "PROCESSES", "{globalPid}, {name}", false);
    /* MPI_RANKS comes last, to give a rank even to a process that has no name. */
    name_tasks(nsys, "MPI_RANKS", "{globalTid}, NULL", false);
    add_notes(nsys);
    return cupti_tables_conclude(&nsys->tables, error);
}

/* nvprof's files have tables of the same names as some of these readers', and a StringTable. A
 * database that cannot be opened is taken too, so that the reason is reported. */
bool nsys_recognise(struct input *input)
{
    struct database database;
    struct error ignored;

    if (!database_recognise(input))
        return false;
    bool opened = database_open(&database, input, &ignored);
    bool known = opened && database_has_table(&database, "StringIds");
    for (size_t i = 0; opened && i < LENGTH(readers); i++)
        known |= database_has_table(&database, readers[i].table) &&
                 !database_has_table(&database, "StringTable");
    database_close(&database);
    return known || !opened;
}

static bool refuse_empty(struct nsys *nsys, struct error *error)
{
    return FAIL(error,
                "%s: this nsys export has no CUDA or NVTX events. Profile with --trace=cuda,nvtx, "
                "and check that the job used a GPU while nsys collected%s",
                nsys->tables.path, nsys_warnings_quote_gravest(&nsys->tables).text);
}

bool nsys_read_as(const char *path, struct input *input, const struct import_options *options,
                  struct sink *sink, struct error *error)
{
    /* Some of NVTX's rows only name things. */
    static const char is_event[] = "WHERE coalesce({eventType} IN (34, 59, 60, 70, 71), 1)";
    struct nsys nsys = {.tables = {&tool, path, .batch.sink = sink, .pid = -1}};
    bool read = database_open(&nsys.tables.database, input, error) &&
                (cupti_tables_has_events(&nsys.tables, is_event) || refuse_empty(&nsys, error));

    if (read) {
        read_job(&nsys);
        sink_job(sink, &nsys.tables.job);
    }
    read = read && (options->start_only || read_trace(&nsys, error));
    nsys_mpi_free(&nsys.mpi);
    nsys_warnings_free(&nsys.warnings);
    cupti_tables_free(&nsys.tables);
    map_free(&nsys.domains);
    names_free(&nsys.domain_names);
    map_free(&nsys.threads);
    return read;
}

bool nsys_read(struct input *input, const struct import_options *options, struct sink *sink,
               struct error *error)
{
    return nsys_read_as(input->path, input, options, sink, error);
}
