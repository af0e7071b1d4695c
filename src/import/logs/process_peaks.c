#include "import/logs/process_peaks.h"

enum { PROCESSES_HELD = 16384 };

void process_peaks_add(struct process_peaks *peaks, const struct process *process, bool cut,
                       struct sink *sink)
{
    if (peaks->list.count == PROCESSES_HELD)
        process_peaks_deliver(peaks, sink);
    int64_t *place = map_get_or_add(&peaks->by_pid, map_key(process->device, process->pid));

    if (*place == 0) {
        struct fact fact = {.kind = FACT_PROCESS, .process = *process};
        fact.process.memory = UNKNOWN;
        sink_fact(sink, &fact);
        ARRAY_PUSH(peaks->list, (struct process_peak){.process = fact.process});
        *place = (int64_t)peaks->list.count;
    }
    struct process_peak *peak = &peaks->list.at[*place - 1];
    int64_t largest = MAX(peak->process.memory, process->memory);
    peak->cut |= cut;
    peak->process = *process;
    peak->process.memory = peak->cut ? UNKNOWN : largest;
}

void process_peaks_deliver(struct process_peaks *peaks, struct sink *sink)
{
    FOR_EACH(peak, peaks->list)
        sink_fact(sink, &(struct fact){.kind = FACT_PROCESS, .process = peak->process});
    peaks->list.count = 0;
    map_clear(&peaks->by_pid);
}

void process_peaks_free(struct process_peaks *peaks)
{
    free(peaks->list.at);
    map_free(&peaks->by_pid);
}
