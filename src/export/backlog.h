/* Holds rows until a flush, for a format that needs them in time order across batches. */
#pragma once

#include "model/samples.h"

struct backlog_row {
    int64_t time;
    size_t order; /* of arrival */
    int device;
    bool tick;
    struct metric_set read; /* the metrics that were tried, known or not */
    size_t values;          /* index of its first value in `values`, in metric order */
};

/* A zeroed backlog is empty. */
struct backlog {
    ARRAY(struct backlog_row) rows;
    ARRAY(int64_t) values;
};

void backlog_add(struct backlog *backlog, const struct samples *samples);
void backlog_sort(struct backlog *backlog);

/* Copies a row's values into `reading`. A metric that was tried and could not be read becomes
 * unknown there; metrics that were not tried keep their values. */
void backlog_apply(const struct backlog *backlog, const struct backlog_row *row,
                   struct reading *reading);

void backlog_clear(struct backlog *backlog);
void backlog_free(struct backlog *backlog);
