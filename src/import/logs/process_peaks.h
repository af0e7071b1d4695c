/* The peak memory of each process in a log's tables. Peaks are held back until the end, because
 * nvidia-smi truncates long figures ("12301..."), and one truncated figure makes the peak
 * unknown. */
#pragma once

#include "base/map.h"
#include "model/sink.h"

struct process_peak {
    struct process process;
    bool cut;
};

/* It starts zeroed. */
struct process_peaks {
    ARRAY(struct process_peak) list;
    struct map by_pid; /* a device and a pid, to an index in `list` plus one */
};

/* Updates the process's peak, and tells the sink of the process if it is new. `cut` says that its
 * memory figure was truncated. The sink must already know its device. */
void process_peaks_add(struct process_peaks *peaks, const struct process *process, bool cut,
                       struct sink *sink);

/* Tells the sink each process's peak. */
void process_peaks_deliver(struct process_peaks *peaks, struct sink *sink);
void process_peaks_free(struct process_peaks *peaks);
