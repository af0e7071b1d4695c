#include "report/rank_table.h"

#include "analysis/result/result.h"
#include "report/device_table.h"

/* With more ranks than this, and than --top, a terminal shows only the minimum, mean and maximum.
 */
enum { RANKS_LISTED_MAX = 16 };

/* NULL if the rank shares its file with others. */
static const struct job *own_job(const struct table_cursor *at)
{
    const struct rank_result *rank = at->row;
    return rank->has_own_file ? &at->result->telemetry.jobs.at[rank->source] : NULL;
}

static struct table_cell host(struct table_cursor *at)
{
    const struct rank_result *rank = at->row;
    return table_string(at->result->telemetry.jobs.at[rank->source].host);
}

static struct table_cell exit_code(struct table_cursor *at)
{
    return own_job(at) ? table_count(own_job(at)->exit_code) : table_unknown();
}

static struct table_cell failed_first(struct table_cursor *at)
{
    const struct job *first_failure = at->context;
    return first_failure && own_job(at) == first_failure ? table_flag(true) : table_unknown();
}

static struct table_cell command(struct table_cursor *at)
{
    return own_job(at) ? table_string(own_job(at)->command) : table_unknown();
}

static struct table_cell cpu_time(struct table_cursor *at)
{
    return own_job(at) ? table_seconds(own_job(at)->cpu_time) : table_unknown();
}

static struct table_cell metrics(struct table_cursor *at)
{
    const struct rank_result *rank = at->row;
    const struct device_result *usage = NULL;

    FOR_EACH(device, at->result->telemetry.devices) {
        if ((*device)->device.kind == DEVICE_JOB && (*device)->source == rank->source)
            usage = *device;
    }
    return usage && rank->has_own_file ? device_table_metrics(usage) : table_unknown();
}

static struct table_cell gpu_time(struct table_cursor *at)
{
    const struct rank_result *rank = at->row;
    return rank->gpu_time || at->form != FORM_JSON ? table_count(rank->gpu_time) : table_unknown();
}

/* JSON has the MPI figures only of a rank that called MPI. */
static struct table_cell mpi_field(struct table_cursor *at)
{
    const struct rank_result *rank = at->row;
    return rank->mpi_time || at->form != FORM_JSON ? table_get_int64(at) : table_unknown();
}

#define RANK(member) TABLE_FIELD(struct rank_result, member)
#define MPI(member) .get = mpi_field, .arg = offsetof(struct rank_result, member)

enum { NONZERO = COLUMN_NONZERO, NONZERO_HTML = COLUMN_NONZERO | COLUMN_HTML_ONLY };

static const struct table_column columns[] = {
    {"rank", "Rank", UNIT_ID, 5, RANK(rank)},
    {"host", "Host", UNIT_TEXT, 12, host, .flags = COLUMN_BLANK, .gap = 1},
    {"pid", RANK(pid)},
    {"exit_code", .get = exit_code},
    {"failed_first", .get = failed_first},
    {"command", .get = command},
    {"cpu_s", .get = cpu_time},
    {"metrics", .get = metrics},
    {"gpu_ns", "GPU time", UNIT_NS, 12, gpu_time, .flags = NONZERO, .text_heading = "GPU\ntime"},
    {NULL, "In communication kernels", UNIT_NS, RANK(communication_time), NONZERO_HTML},
    {"mpi_ns", "Time in MPI", UNIT_NS, 12, MPI(mpi_time), NONZERO, .text_heading = "Time in\nMPI"},
    {"messages_sent", MPI(messages)},
    {"bytes_sent", "Sent", UNIT_BYTES, MPI(message_bytes), NONZERO_HTML},
    {"late_sender_wait_ns", "Waiting for senders", UNIT_NS, 12, MPI(sender_wait), NONZERO,
     .text_heading = "Waiting for\nsenders"},
    {"collective_wait_ns", "Waiting at collectives", UNIT_NS, 12, MPI(collective_wait), NONZERO,
     .text_heading = "Waiting at\ncollectives"},
    {"caused_wait_ns", "Kept others waiting", UNIT_NS, 12, MPI(caused_wait), NONZERO,
     .text_heading = "Kept others\nwaiting"},
};

void rank_table_write(const struct table_writer *writer)
{
    const struct ranks *ranks = &writer->result->ranks;
    struct data_table table = {"ranks",
                               "Ranks",
                               TABLE_COLUMNS(columns),
                               .context = result_first_failure(writer->result),
                               .hide_title = true,
                               .maximum_label = "on rank"};
    bool has_times = false;

    FOR_EACH(rank, ranks->list)
        has_times |= rank->gpu_time || rank->mpi_time;
    if (writer->form != FORM_JSON && !(has_times && ranks->with_events > 1))
        return;
    FOR_EACH(rank, ranks->list) {
        if (rank->has_own_file || rank->has_events || writer->form != FORM_JSON)
            ARRAY_PUSH(table.rows, rank);
    }
    if (writer->form == FORM_TEXT && writer->top &&
        table.rows.count > MAX(writer->top, RANKS_LISTED_MAX))
        table.left_out = table.rows.count;
    data_table_write(&table, writer);
}
