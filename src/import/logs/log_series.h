/* One device's samples in a log. A sink needs them in time order, but a log's times may go back: a
 * clock was set, summer time ended, or another process logged the same GPU. */
#pragma once

#include "import/logs/interleaving.h"
#include "import/logs/log_notes.h"

/* It starts zeroed. */
struct log_series {
    size_t samples;                  /* that were offered, whether or not they were kept */
    size_t stream;                   /* the stream of the last sample */
    size_t headers;                  /* how many headers came before the last sample */
    int64_t first, newest, previous; /* times as the log states them */
    int64_t last;                    /* the time given to the last sample kept */
    int64_t shift;                   /* added to the log's times, after they went back */
    int64_t gone_back;               /* the sum of the steps back, in ns */
    size_t descents, steps_back, first_step_line;
    bool started_again; /* a second writer began at a time that the first had covered */
    struct interleaving interleaving;
};

struct log_series_setting {
    struct log_notes *notes;
    bool timed;
    int64_t interval;
};

/* Returns the time to give the row's sample, or UNKNOWN if the series already covers it. */
int64_t log_series_add(struct log_series *series, const struct row *row, const struct device *gpu,
                       const struct log_series_setting *setting);

/* Refuses the log, or leaves a note, if the samples seem to be out of time order or from several
 * hosts' GPUs. `trusted` says that the number of GPUs is known to be right, and skips the checks
 * for several hosts. */
void log_series_finish(struct log_series *series, const struct device *gpu, bool trusted,
                       struct log_notes *notes);
