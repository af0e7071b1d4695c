/* The processes that were seen on GPUs. */
#pragma once

#include "analysis/result/result.h"
#include "report/data_table.h"

/* The processes of one GPU. */
void process_table_write(const struct table_writer *writer, const struct device_result *gpu);

/* The processes of every GPU, for a terminal, or a sentence if there are none. An empty line
 * follows. Processes that have left their GPU are listed only with `gone_too`. */
void process_table_add(const struct result *result, bool gone_too, struct buffer *out);

/* A process's command, else its name, else the reason that neither is known. */
const char *process_description(const struct process *process);

struct user_name {
    char text[40];
};

/* The name of a process's user on this host, else the uid, else "?". */
struct user_name process_user(const struct process *process);
