/* Samples travel in batches: a table of one device, with a row per time and a column per metric. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"
#include "model/metric.h"

struct samples {
    int device;
    bool ticks; /* the rows are *ticks*, or regular samples, not slower readings between them */
    size_t width;
    uint16_t metric[METRIC_COUNT]; /* of each column */
    size_t rows;
    const int64_t *time;
    const int64_t *value; /* row by row; UNKNOWN where nothing was read */
};

/* The column that holds `metric`, or -1. */
int samples_column(const struct samples *samples, enum metric metric);

/* The rows whose times are from `from` to `to`, inclusive. */
struct samples samples_within(const struct samples *samples, int64_t from, int64_t to);

void samples_row(const struct samples *samples, size_t row, struct reading *reading);

/* A batch under construction. Zero it and set `samples.device` and `samples.ticks`. */
struct table {
    struct samples samples;
    struct metric_set metrics;
    ARRAY(int64_t) time;
    ARRAY(int64_t) value;
};

/* Adds a row, and a column for any metric that has none yet. */
void table_add(struct table *table, int64_t time, const struct reading *reading);

/* Drops the rows, and keeps the columns and the memory. */
void table_clear(struct table *table);
void table_free(struct table *table);
