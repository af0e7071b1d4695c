/* Who is on which GPU. */
#pragma once

#include "analysis/summary.h"

void process_table_add(const struct summary *summary, bool gone_too, struct buffer *out);

/* Its command or its name; or why neither is known. */
const char *process_description(const struct process *process);

/* The user's name, or the number, or "?". */
struct user_name {
    char text[40];
};

struct user_name process_user(const struct process *process);
