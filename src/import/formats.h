/* The formats, a file each. */
#pragma once

#include "import/log.h"

struct log_format {
    size_t state_size; /* It starts zeroed. */
    /* Returns whether the line was this format's. Only then may it have changed the line. */
    bool (*take_line)(void *state, struct log *log, char *line);
    void (*finish)(void *state, struct log *log); /* may be NULL */
};

extern const struct log_format gpu_monitor_format, smi_table_format, power_trace_format,
    smi_dmon_format, smi_query_format, shell_loop_format;

/* Reads a text in any mix of those. */
bool log_import(struct input *input, const struct import_options *options, struct sink *sink,
                struct error *error);

/* gpuwhy's own CSV says everything outright, and needs none of a log's guesswork. */
bool own_csv_recognise(struct input *input);
bool own_csv_import(struct input *input, const struct import_options *options, struct sink *sink,
                    struct error *error);
