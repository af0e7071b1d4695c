/* Chrome's JSON trace format, as PyTorch's profiler, gpuwhy and many others write it. */
#pragma once

#include "import/import.h"

bool chrome_recognise(struct input *input);
bool chrome_import(struct input *input, const struct import_options *options, struct sink *sink,
                   struct error *error);
