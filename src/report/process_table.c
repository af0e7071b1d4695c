#include "report/process_table.h"

#include <pwd.h>

#include "base/text.h"
#include "base/units.h"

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

void process_table_add(const struct summary *summary, bool gone_too, struct buffer *out)
{
    bool any = false;

    FOR_EACH(gpu, summary->devices) {
        FOR_EACH(process, (*gpu)->processes) {
            if (process->gone && !gone_too)
                continue;
            buffer_add_text(
                out,
                any ? ""
                    : "GPU        PID User       Part           Memory CPUs             Command\n");
            any = true;
            text_add_padded(out, summary_gpu_name(summary, &(*gpu)->device).text, 5);
            buffer_printf(out, "%8d ", process->pid);
            text_add_padded(out, process_user(process).text, 10);
            text_add_padded(out, process->part, 12);
            buffer_printf(out, "%8s ",
                          process->memory >= 0 ? units_bytes((double)process->memory).text : "-");
            text_add_padded(out, process->cpus, 16);
            text_add_printable(out, process_description(process), 48);
            buffer_add_char(out, '\n');
        }
    }
    buffer_add_text(out, any ? "\n" : "No process was seen on a GPU.\n\n");
}
