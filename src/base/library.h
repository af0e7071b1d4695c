/* What the path of a program or a shared library says of whose code it holds. */
#pragma once

#include <stdbool.h>

/* The C library, its loader, or the kernel's "[vdso]". */
bool library_is_c(const char *path);

/* A GPU's driver, or an OpenCL runtime. */
bool library_is_gpu_driver(const char *path);

/* An MPI library, or one that carries its messages. */
bool library_is_mpi(const char *path);
bool library_is_openmp(const char *path);
bool library_is_probe(const char *path); /* gpuwhy's */

/* Any of those, a part of the system, a language's runtime, or a numerical library. A user calls
 * such code, and does not change it. */
bool library_is_runtime(const char *path);
