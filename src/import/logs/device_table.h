/* The devices of a log, and which of them each row is about. */
#pragma once

#include "import/logs/series.h"

struct log_device {
    struct device device;
    int place; /* as a row's */
    char bus[8];
    size_t line;    /* where it first appeared */
    bool announced; /* as it is now */
    size_t next;    /* the GPU that was asked for after it, last time */
    struct series series;
    struct table table;
};

/* It starts zeroed. */
struct device_table {
    ARRAY(struct log_device) list;
    size_t last; /* the GPU that was last asked for */
};

/* Adds the device if it is new. A process's is its GPU. It stays valid until the next call. */
struct log_device *device_table_find(struct device_table *table, const struct row *row);

void device_table_free(struct device_table *table);
