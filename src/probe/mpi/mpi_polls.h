/* A rank may test a request millions of times a second. A run of polls that receive nothing becomes
 * one event for each function, with their count and the sum of their times. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether an empty poll of this function would be the first of its run. */
bool mpi_polls_wants_stack(const char *name);

/* Counts one empty poll. The times are in ticks. */
void mpi_polls_add(const char *name, uint32_t stack, int64_t start, int64_t end);

/* Writes this thread's pending polls as events. */
void mpi_polls_flush(void);
