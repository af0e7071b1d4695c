/* The rule about GPUs that failed: Xids, memory errors, and GPUs that were lost or fell silent. */
#include <string.h>

#include "analysis/summary.h"
#include "base/text.h"
#include "base/units.h"

/* A driver may stall for a moment, as when another GPU is being started. */
#define SHORTEST_LAST_SILENCE SECOND
#define SLOWEST_OPENING (3 * SECOND)
#define SHORTEST_PASSING_SILENCE (5 * SECOND)

enum { FAULTS_TOLD_MAX = 3 };

struct faults {
    struct summary *summary;
    struct finding *finding;
    int count;
    double events, memory_errors;
    bool of_hardware; /* not all are the program's own */
};

/* Returns where to describe it, or NULL if enough have been. */
static struct buffer *add_fault(struct faults *faults, const struct device_summary *gpu,
                                enum severity severity)
{
    if (!faults->finding)
        faults->finding = finding_add(faults->summary, "hardware-error", severity);
    faults->finding->severity = MAX(faults->finding->severity, severity);
    finding_add_gpu(faults->finding, gpu);
    if (faults->count++ >= FAULTS_TOLD_MAX)
        return NULL;
    buffer_add_text(&faults->finding->message, faults->count > 1 ? " " : "");
    return &faults->finding->message;
}

/* A GPU that does not answer cannot list its processes, so only a list of given GPUs clears it. */
static bool may_be_the_jobs(const struct summary *summary, const struct device_summary *gpu)
{
    bool others_given = false;

    FOR_EACH(other, summary->devices)
        others_given |= (*other)->given && text_equal((*other)->device.host, gpu->device.host);
    return gpu->in_job || (!others_given && !gpu->device.forbidden);
}

/* NVIDIA's Xids for a program's own bad access, or for the clean-up after it. */
static bool is_the_programs_fault(const struct note *note)
{
    return note->xid == 13 || note->xid == 31 || note->xid == 43 || note->xid == 45;
}

static void add_driver_reports(struct faults *faults)
{
    const struct summary *summary = faults->summary;

    FOR_EACH(note, summary->notes) {
        const struct device_summary *gpu = summary_device(summary, note->device);
        if (!gpu || !(text_equal(note->code, "xid")        ? gpu->in_job
                      : text_equal(note->code, "gpu-lost") ? may_be_the_jobs(summary, gpu)
                                                           : false))
            continue;
        struct buffer *message = add_fault(faults, gpu, SEVERITY_ERROR);
        faults->of_hardware |= !is_the_programs_fault(note);
        faults->events++;
        if (message)
            buffer_printf(message, "%s%s%s", summary->hosts > 1 ? gpu->device.host : "",
                          summary->hosts > 1 ? ": " : "", note->text);
    }
}

static void add_memory_errors(struct faults *faults, const struct device_summary *gpu)
{
    double errors = summary_max(gpu, METRIC_ECC_UNCORRECTED);

    if (!gpu->in_job || !(errors > 0))
        return;
    struct buffer *message = add_fault(faults, gpu, SEVERITY_ERROR);
    faults->of_hardware = true;
    faults->memory_errors += errors;
    if (message)
        buffer_printf(message, "GPU %s has had %.0f uncorrected memory errors.",
                      summary_gpu_name(faults->summary, &gpu->device).text, errors);
}

static bool is_about(const struct note *note, const char *code, const struct device_summary *gpu)
{
    return note->device == gpu->device.id && text_equal(note->code, code);
}

/* While its calls hang, a GPU has no ticks at all, so its silence lasts as long as its file. */
static struct interval last_silence(const struct summary *summary, const struct device_summary *gpu)
{
    struct interval silence = {gpu->answers.last, gpu->answers.last_failure};

    if (gpu->device.lost && gpu->ticks == 0 && summary->start != UNKNOWN)
        return (struct interval){summary->start, summary->file_ends.at[gpu->source]};
    FOR_EACH(note, summary->notes) {
        if (is_about(note, "call-hung", gpu) && note->time > gpu->answers.last)
            silence = (struct interval){gpu->answers.last ? gpu->answers.last : summary->start,
                                        summary->file_ends.at[gpu->source]};
    }
    return silence.start ? silence : (struct interval){0};
}

/* The finding stands for all the calls that hung. */
static void forget_hung_calls(struct summary *summary, const struct device_summary *gpu)
{
    size_t kept = 0;

    FOR_EACH(note, summary->notes) {
        if (!is_about(note, "call-hung", gpu))
            summary->notes.at[kept++] = *note;
    }
    summary->notes.count = kept;
}

static void add_silence(struct faults *faults, const struct device_summary *gpu)
{
    struct summary *summary = faults->summary;
    struct interval silence = last_silence(summary, gpu);
    int64_t shortest = gpu->device.lost ? SLOWEST_OPENING : SHORTEST_LAST_SILENCE;
    bool for_good = silence.end - silence.start >= MAX(shortest, 2 * MAX(gpu->interval, 0));

    silence = for_good ? silence : gpu->answers.longest_silence;
    if ((!for_good && silence.end - silence.start < SHORTEST_PASSING_SILENCE) ||
        !may_be_the_jobs(summary, gpu))
        return;
    FOR_EACH(note, summary->notes) {
        if (is_about(note, "gpu-lost", gpu))
            return;
    }
    struct buffer *message = add_fault(faults, gpu, for_good ? SEVERITY_ERROR : SEVERITY_WARNING);
    faults->of_hardware = true;
    faults->finding->when = silence;
    forget_hung_calls(summary, gpu);
    if (message && gpu->ticks == 0)
        buffer_printf(message, "GPU %s stopped answering before it was first read.",
                      summary_gpu_name(summary, &gpu->device).text);
    else if (message)
        buffer_printf(message, "GPU %s stopped answering after %s, %s %s.",
                      summary_gpu_name(summary, &gpu->device).text,
                      units_duration(silence.start - summary->start).text,
                      for_good ? "and was silent for the last" : "and answered again after another",
                      units_duration(silence.end - silence.start).text);
}

/* nvidia-smi leaves out a GPU that has fallen off the bus. But a logger may also have been ended.
 */
static void add_unlogged(struct faults *faults, const struct device_summary *gpu)
{
    struct interval rest = gpu->unlogged;

    if (rest.end - rest.start < SHORTEST_PASSING_SILENCE ||
        finding_covers(faults->summary, "hardware-error", gpu))
        return;
    struct buffer *message = add_fault(faults, gpu, SEVERITY_WARNING);
    faults->of_hardware = true;
    faults->finding->when = rest;
    if (message)
        buffer_printf(message,
                      "GPU %s stopped answering, or was no longer logged, %s before the others.",
                      summary_gpu_name(faults->summary, &gpu->device).text,
                      units_duration(rest.end - rest.start).text);
}

void rules_of_faults(struct summary *summary)
{
    struct faults faults = {.summary = summary};

    add_driver_reports(&faults);
    FOR_EACH(gpu, summary->devices) {
        if ((*gpu)->device.kind != DEVICE_GPU)
            continue;
        add_memory_errors(&faults, *gpu);
        add_silence(&faults, *gpu);
        add_unlogged(&faults, *gpu);
    }
    if (!faults.finding)
        return;
    buffer_add_text(
        &faults.finding->fix,
        !faults.of_hardware
            ? "That Xid is usually the program's own bad access. Run it under compute-sanitizer."
        : faults.finding->severity == SEVERITY_ERROR
            ? "Do not trust this run's results. Avoid the node, and send its administrator "
              "the output of nvidia-bug-report.sh."
            : "If it happens again, ask the node's administrator to look at the kernel's log.");
    finding_show(faults.finding, "events", faults.events);
    finding_show(faults.finding, "uncorrected_errors", faults.memory_errors);
}
