/* A progress line on stderr, if that is a terminal, for inputs that take long to read. */
#pragma once

#include <stdint.h>

/* Nothing is shown in the first half second after this. */
void progress_line_start(void);

/* A progress_callback. */
void progress_line_show(void *unused, int64_t records, double fraction);

/* Clears the line, and shows no more. */
void progress_line_stop(void);

/* To be called before anything else is printed. */
void progress_line_clear(void);
