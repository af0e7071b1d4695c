/* Chrome's JSON trace format, as PyTorch's profiler, gpuwhy and many others write it. */
#pragma once

#include "import/importer.h"

importer_recognise chrome_recognise;
importer_read chrome_read;
