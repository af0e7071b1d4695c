/* The rule about GPUs that failed: Xids, memory errors, and GPUs that were lost or fell silent. */
#include "analysis/rules/rule.h"
#include "base/text.h"
#include "base/units.h"

/* A driver may stall for a moment, as when another GPU is being started. */
#define SHORTEST_LAST_SILENCE SECOND
#define SLOWEST_OPENING (3 * SECOND)
#define SHORTEST_PASSING_SILENCE (5 * SECOND)

enum { FAULTS_DESCRIBED_MAX = 3 };

struct gpu_state {
    bool may_be_the_jobs;
    bool reported_lost;
    int64_t last_hang; /* the time of its last call that hung, or 0 */
    bool has_fault;    /* it is in the finding */
};

struct faults {
    struct rule_context *context;
    struct gpu_state *gpus; /* by device id */
    struct finding finding;
    int count;
    double events, memory_errors;
    bool of_hardware; /* some fault is not the program's own */
};

/* A GPU that does not answer cannot list its processes. It is known not to be the job's only if the
 * job was given others on its host, or may not open it. */
static struct gpu_state *find_states(const struct result *result)
{
    struct gpu_state *gpus = memory_new((result->telemetry.by_id.count + 1) * sizeof *gpus);

    for (size_t from = 0, to; from < result->telemetry.devices.count; from = to) {
        bool any_given = false;
        to = result_host_end(result, from);
        for (size_t i = from; i < to; i++)
            any_given |= result->telemetry.devices.at[i]->given;
        for (size_t i = from; i < to; i++) {
            const struct device_result *gpu = result->telemetry.devices.at[i];
            gpus[gpu->device.id].may_be_the_jobs =
                gpu->in_job || (!any_given && !gpu->device.forbidden);
        }
    }
    FOR_EACH(note, result->notes) {
        if (!result_device(result, note->device))
            continue;
        struct gpu_state *gpu = &gpus[note->device];
        gpu->reported_lost |= text_equal(note->code, "gpu-lost");
        if (text_equal(note->code, "call-hung"))
            gpu->last_hang = MAX(gpu->last_hang, note->time);
    }
    return gpus;
}

/* Returns where to describe the fault, or NULL if enough faults have been described. */
static struct buffer *add_fault(struct faults *faults, const struct device_result *gpu,
                                enum severity severity)
{
    struct finding *finding = &faults->finding;

    finding->severity = faults->count ? MAX(finding->severity, severity) : severity;
    if (!faults->gpus[gpu->device.id].has_fault)
        ARRAY_PUSH(finding->gpus, gpu);
    faults->gpus[gpu->device.id].has_fault = true;
    if (faults->count++ >= FAULTS_DESCRIBED_MAX)
        return NULL;
    buffer_add_text(&finding->message, faults->count > 1 ? " " : "");
    return &finding->message;
}

/* NVIDIA's Xids for a program's own bad access, or for the clean-up after it. */
static bool is_the_programs_fault(int xid)
{
    return xid == 13 || xid == 31 || xid == 43 || xid == 45;
}

static void add_driver_report(struct faults *faults, const struct note *note)
{
    const struct result *result = faults->context->result;
    const struct device_result *gpu = result_device(result, note->device);

    if (!gpu)
        return;
    bool xid = text_equal(note->code, "xid") && gpu->in_job;
    bool lost = text_equal(note->code, "gpu-lost") && faults->gpus[note->device].may_be_the_jobs;
    if (!xid && !lost)
        return;
    struct buffer *message = add_fault(faults, gpu, SEVERITY_ERROR);
    faults->of_hardware |= lost || !is_the_programs_fault(note->xid);
    faults->events++;
    if (message && result->telemetry.hosts > 1)
        buffer_printf(message, "%s: ", gpu->device.host);
    if (message)
        buffer_add_text(message, note->text);
}

static void add_memory_errors(struct faults *faults, const struct device_result *gpu)
{
    double errors = device_result_max(gpu, METRIC_ECC_UNCORRECTED);

    if (!gpu->in_job || !(errors > 0))
        return;
    struct buffer *message = add_fault(faults, gpu, SEVERITY_ERROR);
    faults->of_hardware = true;
    faults->memory_errors += errors;
    if (message)
        buffer_printf(message, "GPU %s has had %.0f uncorrected memory errors.",
                      result_gpu_name(faults->context->result, &gpu->device).text, errors);
}

/* The time after a GPU's last answer in which it was still asked. While its calls hang, a GPU has
 * no ticks at all, so that silence lasts as long as its file. */
static struct interval last_silence(const struct result *result, const struct device_result *gpu,
                                    int64_t last_hang)
{
    struct interval silence = {gpu->answers.last, gpu->answers.last_failure};

    if (gpu->device.lost && gpu->ticks == 0 && result->telemetry.start != UNKNOWN)
        return (struct interval){result->telemetry.start,
                                 result->telemetry.file_ends.at[gpu->source]};
    if (last_hang > gpu->answers.last)
        silence = (struct interval){gpu->answers.last ? gpu->answers.last : result->telemetry.start,
                                    result->telemetry.file_ends.at[gpu->source]};
    return silence.start > 0 ? silence : (struct interval){0};
}

static void add_silence(struct faults *faults, const struct device_result *gpu)
{
    const struct result *result = faults->context->result;
    const struct gpu_state *state = &faults->gpus[gpu->device.id];
    struct interval silence = last_silence(result, gpu, state->last_hang);
    int64_t shortest = gpu->device.lost ? SLOWEST_OPENING : SHORTEST_LAST_SILENCE;
    bool for_good = silence.end - silence.start >= MAX(shortest, 2 * MAX(gpu->interval, 0));

    silence = for_good ? silence : gpu->answers.longest_silence;
    if ((!for_good && silence.end - silence.start < SHORTEST_PASSING_SILENCE) ||
        !state->may_be_the_jobs || state->reported_lost)
        return;
    struct buffer *message = add_fault(faults, gpu, for_good ? SEVERITY_ERROR : SEVERITY_WARNING);
    faults->of_hardware = true;
    faults->finding.when = silence;
    rule_replace_notes(faults->context, "call-hung", gpu);
    if (message && gpu->ticks == 0)
        buffer_printf(message, "GPU %s stopped answering before it was first read.",
                      result_gpu_name(result, &gpu->device).text);
    else if (message)
        buffer_printf(message, "GPU %s stopped answering after %s, %s %s.",
                      result_gpu_name(result, &gpu->device).text,
                      units_duration(silence.start - result->telemetry.start).text,
                      for_good ? "and was silent for the last" : "and answered again after another",
                      units_duration(silence.end - silence.start).text);
}

/* nvidia-smi leaves out a GPU that has fallen off the bus. This is only a warning, since the GPU's
 * logger may have been ended instead. */
static void add_unlogged(struct faults *faults, const struct device_result *gpu)
{
    struct interval rest = gpu->unlogged;

    if (rest.end - rest.start < SHORTEST_PASSING_SILENCE || faults->gpus[gpu->device.id].has_fault)
        return;
    struct buffer *message = add_fault(faults, gpu, SEVERITY_WARNING);
    faults->of_hardware = true;
    faults->finding.when = rest;
    if (message)
        buffer_printf(message,
                      "GPU %s stopped answering, or was no longer logged, %s before the others.",
                      result_gpu_name(faults->context->result, &gpu->device).text,
                      units_duration(rest.end - rest.start).text);
}

static const char *advice(const struct faults *faults)
{
    if (!faults->of_hardware)
        return "That Xid is usually the program's own bad access. Run it under compute-sanitizer.";
    if (faults->finding.severity == SEVERITY_ERROR)
        return "Do not trust this run's results. Avoid the node, and send its administrator the "
               "output of nvidia-bug-report.sh.";
    return "If it happens again, ask the node's administrator to look at the kernel's log.";
}

void rule_hardware_error(struct rule_context *context)
{
    const struct result *result = context->result;
    struct faults faults = {
        .context = context, .gpus = find_states(result), .finding = rule_new_finding(context)};

    FOR_EACH(note, result->notes)
        add_driver_report(&faults, note);
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->device.kind != DEVICE_GPU)
            continue;
        add_memory_errors(&faults, *gpu);
        add_silence(&faults, *gpu);
        add_unlogged(&faults, *gpu);
    }
    free(faults.gpus);
    if (faults.count == 0)
        return;
    buffer_add_text(&faults.finding.fix, advice(&faults));
    rule_add_evidence(&faults.finding, "events", faults.events);
    rule_add_evidence(&faults.finding, "uncorrected_errors", faults.memory_errors);
    rule_fire(context, &faults.finding);
}
