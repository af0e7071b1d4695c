/* The assignment problem, by the Hungarian method. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Gives each of `size` rows a column of its own, at the least total cost. `cost` is row by row. */
void assign_cheapest(const int64_t *cost, size_t size, size_t *column_of);
