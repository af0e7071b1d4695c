#include "import/import.h"

#include "import/chrome.h"
#include "import/formats.h"
#include "import/nsys.h"

const char import_expected[] =
    "expected a .gpuwhy recording, or a log from nvidia-smi (--query-gpu CSV, dmon or its plain "
    "table), gpu_monitor or HWEnergyTracer, an nsys SQLite export, or a PyTorch or Chrome JSON "
    "trace";

bool import_file(struct input *input, const struct import_options *options, struct sink *sink,
                 struct error *error)
{
    if (nsys_recognise(input))
        return nsys_import(input, options, sink, error);
    if (!input_as_text(input))
        return input->failed
                   ? FAIL(error, "%s", input->error.message)
                   : FAIL(error, "%s: this is a binary file; %s", input->path, import_expected);
    if (chrome_recognise(input))
        return chrome_import(input, options, sink, error);

    bool imported = own_csv_recognise(input) ? own_csv_import(input, options, sink, error)
                                             : log_import(input, options, sink, error);
    return input->failed ? FAIL(error, "%s", input->error.message) : imported;
}
