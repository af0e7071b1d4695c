#include "import/import.h"

#include <string.h>

#include "base/text.h"
#include "import/chrome.h"
#include "import/formats.h"
#include "import/nsys.h"

/* A file with no sample in this many lines is something else. */
enum { LINES_BEFORE_GIVING_UP = 100000 };

const char import_expected[] =
    "expected a .gpuwhy recording, or a log from nvidia-smi (--query-gpu CSV, dmon or its plain "
    "table), gpu_monitor or HWEnergyTracer, an nsys SQLite export, or a PyTorch or Chrome JSON "
    "trace";

/* Logs mix these, so each line is offered to all. The loosest come last. */
static const struct log_format *const formats[] = {
    &gpu_monitor_format, &smi_table_format, &power_trace_format,
    &smi_dmon_format,    &smi_query_format, &shell_loop_format,
};

static bool import_log(struct input *input, const struct import_options *options, struct sink *sink,
                       struct error *error)
{
    struct log *log = log_new(input, options, sink);
    void *states[LENGTH(formats)];

    for (size_t i = 0; i < LENGTH(formats); i++)
        states[i] = memory_new(formats[i]->state_size);
    for (char *line; log_wants_more(log) && (line = input_line(input));) {
        size_t i = 0;
        line = text_trim(line);
        if (line[strspn(line, ",;\t \x1a")] == '\0')
            continue;
        while (i < LENGTH(formats) && !formats[i]->take_line(states[i], log, line))
            i++;
        if (i == LENGTH(formats))
            log_pass_over(log);
        if (input->line > LINES_BEFORE_GIVING_UP && log_is_empty(log))
            break;
    }
    for (size_t i = 0; i < LENGTH(formats); i++) {
        if (formats[i]->finish)
            formats[i]->finish(states[i], log);
        free(states[i]);
    }
    return log_finish(log, error);
}

bool import_file(struct input *input, const struct import_options *options, struct sink *sink,
                 struct error *error)
{
    if (nsys_recognise(input))
        return nsys_import(input, options, sink, error);
    if (!input_as_text(input))
        return FAIL(error, "%s: this is a binary file; %s", input->path, import_expected);
    if (chrome_recognise(input))
        return chrome_import(input, options, sink, error);

    bool imported = own_csv_recognise(input) ? own_csv_import(input, options, sink, error)
                                             : import_log(input, options, sink, error);
    return input->failed ? FAIL(error, "%s", input->error.message) : imported;
}
