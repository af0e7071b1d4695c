/* One device's samples in a log. A sink needs them in time order, and a log's times may go back:
 * a clock was set, summer time ended, or another process wrote of the same GPU. */
#pragma once

#include "import/logs/interleaving.h"
#include "import/logs/log_notes.h"

/* It starts zeroed. */
struct series {
    size_t samples;                  /* that were offered, whether or not they were kept */
    size_t stream;                   /* of the last one kept */
    size_t headers;                  /* before the last one offered */
    int64_t first, newest, previous; /* as the log has them */
    int64_t last;                    /* as it was kept */
    int64_t shift;                   /* added to the log's times, after they went back */
    int64_t gone_back;               /* in all */
    size_t descents, steps_back, first_step_line;
    bool started_again; /* a second writer began, where the first had already been */
    struct interleaving interleaving;
};

struct series_setting {
    struct log_notes *notes;
    bool timed;
    int64_t interval;
};

/* Returns the time to give the row's sample, or UNKNOWN if the series already covers it. */
int64_t series_add(struct series *series, const struct row *row, const struct device *gpu,
                   const struct series_setting *setting);

/* Refuses the log, or leaves a note, if the samples were not one GPU's in time order. `trusted`
 * says that the number of GPUs is known to be right. */
void series_finish(struct series *series, const struct device *gpu, bool trusted,
                   struct log_notes *notes);
