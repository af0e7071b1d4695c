/* The formats of the lines in a log. Each has a file of its own. */
#pragma once

#include "import/logs/log.h"

struct log_format {
    size_t state_size; /* of its parser, whose state starts zeroed */
    /* Returns whether the line was this format's. Only then may it have changed the line. */
    bool (*take_line)(void *state, struct log *log, char *line);
    void (*finish)(void *state, struct log *log); /* may be NULL */
};

extern const struct log_format gpu_monitor_format, smi_table_format, power_trace_format,
    smi_dmon_format, smi_query_format, shell_loop_format;
