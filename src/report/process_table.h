/* Who is on which GPU. */
#pragma once

#include "analysis/summary.h"

void process_table_add(const struct summary *summary, struct buffer *out);

/* The user's name, or the number, or "?". */
struct user_name {
    char text[40];
};

struct user_name process_user(const struct process *process);
