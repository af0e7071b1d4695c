#include "report/process_table.h"

#include <pwd.h>

#include "base/text.h"
#include "report/table_text.h"

struct user_name process_user(const struct process *process)
{
    const struct passwd *entry = process->uid >= 0 ? getpwuid((uid_t)process->uid) : NULL;
    struct user_name name = {"?"};

    if (entry)
        TEXT_COPY(name.text, entry->pw_name);
    else if (process->uid >= 0)
        TEXT_FORMAT(name.text, "%d", process->uid);
    return name;
}

const char *process_description(const struct process *process)
{
    return process->foreign    ? "(in another pid namespace)"
           : *process->command ? process->command
                               : process->name;
}

struct gpu_process {
    const struct device_result *gpu;
    struct process process;
};

struct gpu_processes {
    ARRAY(struct gpu_process) list;
};

static struct table_cell gpu_label(struct table_cursor *at)
{
    const struct gpu_process *row = at->row;
    return table_printf(at, "%s", result_gpu_name(at->result, &row->gpu->device).text);
}

static struct table_cell owner(struct table_cursor *at)
{
    const struct gpu_process *row = at->row;
    return row->gpu->whole_host ? table_unknown() : table_string(owner_name(row->process.owner));
}

/* JSON names a user only if the uid is this host's. */
static struct table_cell user(struct table_cursor *at)
{
    const struct gpu_process *row = at->row;

    if (at->form == FORM_JSON && !(row->process.local && row->process.uid >= 0))
        return table_unknown();
    return table_printf(at, "%s", process_user(&row->process).text);
}

static struct table_cell description(struct table_cursor *at)
{
    const struct gpu_process *row = at->row;
    return table_printf(at, "%s", process_description(&row->process));
}

static struct table_cell other_namespace(struct table_cursor *at)
{
    const struct gpu_process *row = at->row;
    return row->process.foreign ? table_flag(true) : table_unknown();
}

#define PROCESS(member) TABLE_FIELD(struct gpu_process, process.member)

static const struct table_column columns[] = {
    {NULL, "GPU", UNIT_TEXT, 5, gpu_label, .place = 1},
    {"pid", "PID", UNIT_ID, 8, PROCESS(pid), .place = 2},
    {"name", PROCESS(name)},
    {"uid", PROCESS(uid)},
    {"owner", .get = owner},
    {"peak_memory_bytes", "Memory", UNIT_BYTES, 8, PROCESS(memory)},
    {"cpus", "CPUs", UNIT_TEXT, 16, PROCESS(cpus)},
    {"command", PROCESS(command)},
    {NULL, "Command", UNIT_TEXT, 48, .get = description},
    {"part", "Part", UNIT_TEXT, 12, PROCESS(part), .place = 4},
    {"user", "User", UNIT_TEXT, 10, user, .place = 3},
    {"other_namespace", .get = other_namespace},
};

static void collect(struct gpu_processes *all, const struct device_result *gpu, bool gone_too)
{
    FOR_EACH(process, gpu->processes) {
        if (gone_too || !process->gone)
            ARRAY_PUSH(all->list, (struct gpu_process){gpu, *process});
    }
}

/* Frees the list. */
static void write_list(const struct table_writer *writer, struct gpu_processes *all)
{
    struct data_table table = {"processes", "Processes", TABLE_COLUMNS(columns),
                               .hide_title = true};

    FOR_EACH(row, all->list)
        ARRAY_PUSH(table.rows, row);
    data_table_write(&table, writer);
    free(all->list.at);
}

void process_table_write(const struct table_writer *writer, const struct device_result *gpu)
{
    struct gpu_processes all = {0};

    collect(&all, gpu, true);
    write_list(writer, &all);
}

void process_table_add(const struct result *result, bool gone_too, struct buffer *out)
{
    struct table_writer writer = table_text_block_writer(result, out);
    struct gpu_processes all = {0};

    FOR_EACH(gpu, result->telemetry.devices)
        collect(&all, *gpu, gone_too);
    if (all.list.count == 0)
        buffer_add_text(out, "No process was seen on a GPU.\n\n");
    write_list(&writer, &all);
}
