/* Reads a shell script just far enough to tell whether it uses its arguments. */
#pragma once

#include <stdbool.h>

/* Also true if that cannot be determined, as when the file cannot be read. */
bool script_reads_arguments(const char *path);
