#include "cli/capture.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/placing.h"
#include "cli/trace_files.h"
#include "export/csv.h"
#include "record/launch.h"
#include "record/output_file.h"
#include "record/supervisor.h"
#include "report/text.h"
#include "store/writer.h"

struct files {
    struct destination destination;
    const struct capture *capture;
    struct command_files job_files;
    struct buffer path;
    struct summary *summary;
    struct tee tee;
    int ranks;
    bool silent; /* another rank reports */

    /* One output and its writer, or else a power trace for each GPU. */
    struct output_file file;
    struct sink *writer;
    void (*close_writer)(struct sink *writer);
    struct trace_files *traces;
};

struct capture capture_new(enum job_mode mode)
{
    return (struct capture){.mode = mode,
                            .flush_period = mode == JOB_PROFILE ? TRACE_FLUSH_PERIOD : SECOND,
                            .sampling.interval = 100 * MILLISECOND,
                            .tables = cli_tables(STDERR_FILENO)};
}

static bool is_one_of_several(const struct job *job)
{
    return job->rank >= 0 && job->ranks != 1;
}

static bool is_csv_name(const char *path)
{
    return text_has_extension(path, ".csv") || text_has_extension(path, ".txt") ||
           text_has_extension(path, ".log");
}

static struct sink *open_files(struct destination *destination)
{
    struct files *files = (struct files *)destination;
    const struct capture *capture = files->capture;
    const char *path = buffer_text(&files->path);
    /* Runs in one batch job, or in one second, have the same default name. */
    struct output_file_options options = {capture->common.overwrite ? CLASH_REPLACES
                                          : capture->output         ? CLASH_MOVES_ASIDE
                                                                    : CLASH_RENUMBERS,
                                          &files->job_files, files->ranks, &destination->warnings};

    if (capture->mode == JOB_POWER && !text_has_extension(path, ".gpuwhy")) {
        files->traces = trace_files_new(path, &capture->sampling, &options);
        files->writer = trace_files_sink(files->traces);
    } else {
        struct output *output = &files->file.output;
        output_file_open(&files->file, path, &options);
        bool csv = is_csv_name(path) && !text_has_extension(output->path, ".gpuwhy");
        files->writer =
            csv ? csv_writer_new(output, capture->mode == JOB_PROFILE) : store_writer_new(output);
        files->close_writer = csv ? csv_writer_close : store_writer_close;
    }
    files->summary = summary_new();
    if (capture->mode == JOB_PROFILE)
        summary_want_portions(files->summary, false);
    files->tee = sink_tee(&files->summary->sink, files->writer);
    return files->silent && !files->traces ? files->writer : &files->tee.sink;
}

static bool check_files(struct destination *destination, struct error *error)
{
    struct files *files = (struct files *)destination;

    if (files->traces)
        return trace_files_check(files->traces, error);
    output_file_keep(&files->file, false);
    return output_check(&files->file.output, error);
}

static void add_next_step(struct files *files, struct buffer *report)
{
    const char *path = files->file.output.path;
    const struct job *job = &files->summary->jobs.at[0];
    bool traced = files->summary->activity->count > 0;
    struct buffer names = {0};
    struct error error;

    if (files->traces) {
        trace_files_add_names(files->traces, &names);
    } else if (is_one_of_several(job)) {
        char *folder = memory_checked(strndup(path, (size_t)(text_basename(path) - path)));
        text_add_shell_word(&names, *folder ? folder : ".");
        free(folder);
    } else {
        text_add_shell_word(&names, path);
    }
    if (names.size && check_files(&files->destination, &error) &&
        !output_is_stream(buffer_text(&files->path))) {
        buffer_add_text(report,
                        is_one_of_several(job)
                            ? "\nThese figures are rank 0's own. For all ranks: gpuwhy analyze "
                        : traced ? "\nSaved. For a timeline: gpuwhy analyze "
                                 : "\nSaved. For a picture: gpuwhy analyze ");
        text_add_printable(report, buffer_text(&names), SIZE_MAX);
        buffer_add_text(report, is_one_of_several(job) ? "\n"
                                : traced               ? " -o report.html\n"
                                                       : " -o report.png\n");
    }
    buffer_free(&names);
}

static void close_files(struct destination *destination, struct buffer *report)
{
    struct files *files = (struct files *)destination;

    summary_finish(files->summary);
    if (files->traces) {
        trace_files_close(files->traces, files->summary);
    } else {
        files->close_writer(files->writer);
        output_file_keep(&files->file, true);
        output_close(&files->file.output);
    }
    if (files->silent)
        return;
    buffer_add_char(report, '\n');
    report_text(files->summary, files->capture->common.tariff, "sensor-failed ranks-missing",
                report);
    tables_add(files->summary, &files->capture->tables, report);
    add_next_step(files, report);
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
}

int capture_run(const struct capture *capture)
{
    if (capture->bind)
        placing_run(&(struct placing){.command = capture->command});

    struct files files = {.destination = {-1, {0}, open_files, check_files, close_files},
                          .capture = capture,
                          .job_files = command_files_of(capture->command)};
    struct recording recording = {
        .job = launch_describe(capture->mode, capture->command),
        .command = capture->command,
        .duration = capture->duration,
        .flush_period = capture->flush_period,
        .sampling = capture->sampling,
        .injection = capture->injection,
        .destination = &files.destination,
    };
    struct error error;

    recording.job.interval = capture->sampling.interval;
    recording.job.baseline = capture->baseline;
    files.ranks = recording.job.ranks;
    files.silent = recording.job.rank > 0;
    if (!launch_output_name(&recording.job, capture->output, &files.path, &error))
        cli_usage_error("%s", error.message);
    recording.to_stream = output_is_stream(buffer_text(&files.path));
    files.destination.held = output_hold(buffer_text(&files.path));
    if (files.destination.held >= 0) {
        files.path.size = 0;
        buffer_printf(&files.path, "/dev/fd/%d", files.destination.held);
    }
    recording.output = buffer_text(&files.path);
    prepare_probe(&recording);
    int status = supervisor_run(&recording);
    buffer_free(&recording.injection.folder);
    buffer_free(&files.path);
    return status;
}
