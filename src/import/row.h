/* One entry of a log, before it is known which GPU it is about and exactly when it was taken. */
#pragma once

#include "import/stamp.h"
#include "model/device.h"

enum row_kind { ROW_SAMPLE, ROW_INSTANCE, ROW_PROCESS };

struct row {
    enum row_kind kind;
    struct device gpu;  /* whatever the line says of it */
    char bus[8];        /* its PCI bus, where that is all that it says */
    struct stamp stamp; /* time is UNKNOWN if it has none */
    bool relative;      /* the time counts from the start of the log */
    struct reading reading;
    int instance, slot; /* of a MIG instance */
    struct process process;

    /* The log sets these. */
    size_t line;
    bool begins_burst;
    bool stamp_is_own;
};

struct row row_new(enum row_kind kind);

bool row_names_its_gpu(const struct row *row);

/* For rows that do not name their GPU: how many GPUs take turns in them. `pause` is set to a wait
 * that only comes between two bursts, or to 0 if the times do not tell. */
size_t row_burst_size(const struct row *rows, size_t count, int64_t *pause);
