/* OpenCL is traced as a layer of its ICD loader. A loader with no layers never calls the probe, so
 * only the recorder can notice. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define OPENCL_LOADER_ADVICE \
    "Put ocl-icd 2.3.0 or later, or Khronos's loader, first on LD_LIBRARY_PATH."

/* The loader that a process has mapped. False if it has none. */
bool opencl_loader_of(int pid, char path[PATH_MAX]);

/* The loader that a program would get from our environment. This loads it, and calls none of its
 * functions. */
bool opencl_loader_default(char path[PATH_MAX]);

/* False also if the file cannot be read. */
bool opencl_loader_lacks_layers(const char *path);
