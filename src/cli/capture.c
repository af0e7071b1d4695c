#include "cli/capture.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "model/job.h"
#include "record/bind.h"
#include "record/launch.h"
#include "record/relay.h"
#include "record/supervisor.h"
#include "report/event_list.h"
#include "report/text.h"

/* The first was printed as a warning already, and the second would hold of any one rank's file. */
#define HIDDEN_NOTES "sensor-failed ranks-missing"

struct closing_analysis {
    struct analyzer_task analysis;
    const struct capture *capture;
};

struct capture capture_new(enum job_mode mode)
{
    return (struct capture){.mode = mode,
                            .flush_period = mode == JOB_PROFILE ? TRACE_FLUSH_PERIOD : SECOND,
                            .sampling.interval = 100 * MILLISECOND,
                            .tables = cli_tables(STDERR_FILENO),
                            .common = cli_defaults()};
}

/* As `analyze` does. */
static struct result *analyze_recording(int fd, struct sink *also, struct error *error)
{
    struct input_options options = inputs_defaults();
    struct source *source = source_open_descriptor(fd, "the recording", &options.source, error);
    struct result *result = source ? inputs_analyze(source, &options, also, error) : NULL;

    source_close(source);
    return result;
}

/* Runs in the analyzer process, which then exits, so nothing is freed. */
static bool analyse(struct analyzer_task *analysis, int recording, struct error *error)
{
    const struct capture *capture = ((struct closing_analysis *)analysis)->capture;
    struct event_listing listing;

    event_listing_init(&listing, EVENT_LISTING_MAX);
    const struct result *result =
        analyze_recording(recording, capture->lists_events ? &listing.sink : NULL, error);
    if (!result)
        return false;
    buffer_add_char(&analysis->summary, '\n');
    report_text(result, capture->common.tariff, HIDDEN_NOTES, &analysis->summary);
    tables_add(result, &capture->tables, &analysis->summary);
    if (capture->lists_events) {
        event_listing_finish(&listing);
        event_list_add(result, &listing, capture->tables.width, &analysis->summary);
    }
    analysis->has_events = result->events.count > 0;
    FOR_EACH(each, result->telemetry.devices) {
        const struct device_result *gpu = *each;
        if (gpu->device.kind == DEVICE_GPU)
            ARRAY_PUSH(analysis->gpus.list, (struct gpu_result){device_label(&gpu->device),
                                                                gpu->in_job, gpu->energy.joules});
    }
    return true;
}

static void add_next_step(const struct job *job, const struct analyzer_task *analysis,
                          struct outcome *outcome, struct buffer *out)
{
    bool failed = outcome->analysis == ANALYSIS_FAILED, is_rank = launch_is_one_of_several(job);
    const char *purpose = failed                 ? "Saved. For the summary"
                          : is_rank              ? "These figures are rank 0's own. For all ranks"
                          : analysis->has_events ? "Saved. For a timeline"
                                                 : "Saved. For a picture";
    const char *options = failed || is_rank      ? ""
                          : analysis->has_events ? " -o report.html"
                                                 : " -o report.png";

    buffer_printf(out, "\n%s: gpuwhy analyze ", purpose);
    text_add_printable(out, buffer_text(&outcome->saved), SIZE_MAX);
    buffer_printf(out, "%s\n", options);
}

static bool is_spoken_for(const struct recording *recording, const char *name)
{
    char path[PATH_MAX], output[PATH_MAX];

    path_resolve(name, path);
    path_resolve(recording->destination.path.data, output);
    return !output_is_stream(name) &&
           (text_equal(path, output) ||
            command_files_include(&recording->destination.job_files, path));
}

static bool save(const char *name, const struct buffer *text, bool overwrite, struct error *error)
{
    struct staging staging = {0};
    bool written = staging_begin(&staging, name, error) && cli_write(&staging, text, error);

    return cli_commit(&staging, written, overwrite, error);
}

static bool write_log(const struct capture *capture, const struct recording *recording,
                      const struct buffer *text)
{
    struct buffer name = {0};
    struct error error;
    bool written = launch_output_name(&recording->job, capture->log, &name, &error);

    if (written && is_spoken_for(recording, buffer_text(&name)))
        written = FAIL(&error, "%s is one of the job's files, or its recording", name.data);
    written = written && save(buffer_text(&name), text, capture->common.overwrite, &error);
    if (!written)
        cli_warn("the summary is not in a file: %s", error.message);
    buffer_free(&name);
    return written;
}

static void print_outcome(const struct capture *capture, const struct recording *recording,
                          struct analyzer_task *analysis, struct outcome *outcome)
{
    struct buffer *text = &analysis->summary;

    if (job_is_driver(&recording->job) && outcome->saved.size && !capture->detaches)
        cli_warn("for the driver and its executors: gpuwhy analyze %s",
                 buffer_text(&outcome->saved));
    if (outcome->analysis == ANALYSIS_NOT_WANTED)
        return;
    if (outcome->analysis == ANALYSIS_FAILED) {
        cli_warn("%s, so there is no summary%s", outcome->error.message,
                 recording->destination.is_power_trace ? ", and total_energy is left blank" : "");
        if (recording->destination.is_power_trace && recording->sampling.finds_gpus)
            cli_warn("it is not known which GPUs the job used, so no GPU's trace was removed");
        text->size = 0;
    }
    if (outcome->saved.size)
        add_next_step(&recording->job, analysis, outcome, text);
    if (!capture->log || !write_log(capture, recording, text))
        file_write(STDERR_FILENO, text->data, text->size);
}

static void prepare_probe(struct recording *recording)
{
    struct buffer parts = {0};
    struct error error;

    while (!injection_yield(&recording->injection, &error))
        cli_warn("%s", error.message);
    if (!injection_open(&recording->injection, &error))
        cli_warn("nothing is traced: %s", error.message);
    injection_list_parts(recording->injection.parts, &parts);
    TEXT_COPY(recording->job.traced, buffer_text(&parts));
    buffer_free(&parts);
    if (recording->injection.parts && recording->job.stacks)
        recording->injection.parts |= PROBE_STACKS;
}

static void add_labels(const struct option_values *labels, struct job *job)
{
    struct error error;

    FOR_EACH(label, labels->list) {
        if (!labels_set(job->labels, *label, &error))
            cli_usage_error("--label: %s", error.message);
    }
    free((void *)labels->list.at);
}

/* Returns only in the process that goes on. Nobody would see its summary. */
static void detach(struct recording *recording)
{
    struct error error;

    if (recording->destination.is_stream)
        cli_usage_error("--detach records into a file, not a pipe or a device");
    recording->destination.is_analysed = false;
    if (!detach_begin(&recording->detachment, &error)) {
        cli_warn("%s", error.message);
        exit(EXIT_FAILURE);
    }
}

int capture_run(const struct capture *capture)
{
    if (capture->bind)
        bind_process(&(struct bind_options){.command = capture->command, .warn = cli_warn}, NULL);

    const struct allocation *allocation = capture->sampling.allocation;
    struct closing_analysis closing = {{.run = analyse}, capture};
    struct recording recording = {
        .job = allocation          ? allocation_describe(allocation)
               : capture->attached ? launch_describe_running(capture->attached)
                                   : launch_describe(capture->mode, capture->command),
        .command = capture->command,
        .attached = capture->attached,
        .duration = capture->duration,
        .while_file = capture->while_file,
        .kill = capture->kill,
        .awaits_orphans = capture->awaits_orphans,
        .flush_period = capture->flush_period,
        .sampling = capture->sampling,
        .injection = capture->injection,
    };
    struct error error;

    add_labels(&capture->labels, &recording.job);
    recording.job.interval = capture->sampling.interval;
    recording.job.baseline = capture->baseline;
    recording.job.stacks =
        !capture->no_stacks && capture->mode != JOB_POWER && *recording.job.command;
    if (allocation)
        destination_prepare_allocation(&recording.destination, &recording.job, allocation,
                                       capture->output);
    else if (!destination_prepare(&recording.destination, &recording.job, capture->command,
                                  capture->output, capture->common.overwrite, &error))
        cli_usage_error("%s", error.message);
    prepare_probe(&recording);
    if (capture->detaches)
        detach(&recording);

    struct outcome outcome = supervisor_run(&recording, &closing.analysis);
    print_outcome(capture, &recording, &closing.analysis, &outcome);
    if (outcome.fatal_signal)
        relay_raise(outcome.fatal_signal);
    buffer_free(&outcome.saved);
    buffer_free(&closing.analysis.summary);
    buffer_free(&recording.injection.folder);
    buffer_free(&recording.destination.path);
    return outcome.exit_status;
}
