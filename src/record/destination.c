#include "record/destination.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "export/csv.h"
#include "model/job.h"
#include "record/channel.h"
#include "record/launch.h"
#include "record/power_files.h"
#include "record/scratch.h"
#include "record/user_file.h"

struct destination {
    const struct destination_options *options;
    const struct job *job;

    /* The output is either a power trace's files, or one file. */
    struct power_files *traces;
    struct output_file file;
    struct error refusal; /* why there is no such file, if its folder is not safe */
    int reader;           /* a descriptor for that file once it is closed, or -1 */

    /* Either writer may be NULL. Beside a text format, the binary one feeds only the scratch. */
    struct sink *text, *binary;
    struct tee both;
    struct scratch scratch;
};

bool destination_prepare(struct destination_options *options, const struct job *job,
                         char *const *command, const char *pattern, bool overwrite,
                         struct error *error)
{
    struct buffer *path = &options->path;

    /* Runs in one batch job, or in one second, have the same default name. */
    *options = (struct destination_options){.clash = overwrite ? CLASH_REPLACES
                                                     : pattern ? CLASH_MOVES_ASIDE
                                                               : CLASH_RENUMBERS,
                                            .job_files = command_files_of(command)};
    if (!launch_output_name(job, pattern, path, error))
        return false;
    options->is_stream = output_is_stream(buffer_text(path));
    options->held = output_hold(buffer_text(path));
    if (options->held >= 0) {
        path->size = 0;
        buffer_printf(path, "/dev/fd/%d", options->held);
    }
    options->is_power_trace =
        job->mode == JOB_POWER && !text_has_extension(buffer_text(path), ".gpuwhy");
    options->is_analysed = launch_has_summary(job) || options->is_power_trace;
    return true;
}

void destination_prepare_allocation(struct destination_options *options, const struct job *job,
                                    const struct allocation *allocation, const char *folder)
{
    *options =
        (struct destination_options){.held = -1, .is_analysed = true, .allocation = allocation};
    allocation_add_path(job, folder, &options->path);
}

bool destination_is_csv(const char *path)
{
    return text_has_extension(path, ".csv") || text_has_extension(path, ".txt") ||
           text_has_extension(path, ".log");
}

static void open_for_allocation(struct destination *destination)
{
    const struct destination_options *options = destination->options;

    destination->file.output.fd = -1;
    if (user_file_check_folders(options->path.data, &destination->refusal))
        output_file_open_for_user(&destination->file, options->path.data, options->allocation->uid);
    destination->binary = store_writer_new(&destination->file.output);
}

static void open_output(struct destination *destination, const struct sampler_options *sampling,
                        const struct output_file_options *options)
{
    const char *path = destination->options->path.data;
    struct output *output = &destination->file.output;

    if (destination->options->allocation) {
        open_for_allocation(destination);
        return;
    }
    if (destination->options->is_power_trace) {
        destination->traces = power_files_new(path, sampling, options);
        destination->text = power_files_sink(destination->traces);
        return;
    }
    output_file_open(&destination->file, path, options);
    /* A name that is one of the job's files has had ".gpuwhy" added. */
    if (destination_is_csv(path) && !text_has_extension(output->path, ".gpuwhy"))
        destination->text = csv_writer_new(output, destination->job->mode == JOB_PROFILE);
    else
        destination->binary = store_writer_new(output);
}

struct destination *destination_open(const struct destination_options *options,
                                     const struct job *job, const struct sampler_options *sampling,
                                     struct buffer *warnings)
{
    struct destination *destination = memory_new(sizeof *destination);

    *destination = (struct destination){.options = options, .job = job, .reader = -1};
    open_output(
        destination, sampling,
        &(struct output_file_options){options->clash, &options->job_files, job->ranks, warnings});
    bool is_recording_file = destination->binary && !options->is_stream;
    scratch_init(&destination->scratch, is_recording_file ? &destination->file.output : NULL,
                 options->is_power_trace ? MAX(job->ranks, 1) : 1);
    if (options->is_analysed && !destination->binary)
        destination->binary = store_writer_new(NULL);
    if (options->is_analysed)
        store_writer_observe(destination->binary, &destination->scratch.observer);
    return destination;
}

/* The user's output goes first, so that a slow TMPDIR does not delay what it has been given. */
struct sink *destination_sink(struct destination *destination)
{
    if (!destination->text || !destination->binary)
        return destination->text ? destination->text : destination->binary;
    destination->both = sink_tee(destination->text, destination->binary);
    return &destination->both.sink;
}

bool destination_check(struct destination *destination, struct error *error)
{
    if (*destination->refusal.message)
        return FAIL(error, "nothing is recorded: %s", destination->refusal.message);
    if (destination->traces)
        return power_files_check(destination->traces, error);
    output_file_follow_or_restore(&destination->file, false);
    return output_check(&destination->file.output, error);
}

static void close_file(struct destination *destination)
{
    struct output *output = &destination->file.output;

    output_file_follow_or_restore(&destination->file, true);
    if (destination->options->is_analysed && !destination->options->is_stream && output->written)
        destination->reader = fcntl(output->fd, F_DUPFD_CLOEXEC, 0);
    output_close(output);
}

bool destination_close(struct destination *destination, struct error *error)
{
    if (destination->traces)
        power_files_end(destination->traces);
    else if (destination->text)
        csv_writer_close(destination->text);
    if (destination->binary)
        store_writer_close(destination->binary);
    if (!destination->traces)
        close_file(destination);
    return destination->reader >= 0 || scratch_check(&destination->scratch, error);
}

static void send_scratch(const struct destination *destination, int link)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    channel_send_descriptor(link, ends[0]);
    close(ends[0]);
    scratch_write(&destination->scratch, destination->reader, ends[1]);
    close(ends[1]);
}

/* The job may have changed the output unnoticed, so a scratch copy that needs none of it comes
 * first. Then come the output if it seems whole, a copy that begins in it, and the output as it is.
 */
static void send_recording(const struct destination *destination, int link)
{
    const struct scratch *scratch = &destination->scratch;
    struct error ignored;
    bool output_will_do =
        destination->reader >= 0 && scratch->in_output && scratch_output_is_whole(scratch);

    if (!output_will_do && scratch_check(scratch, &ignored))
        send_scratch(destination, link);
    else if (destination->reader >= 0)
        channel_send_descriptor(link, destination->reader);
}

void destination_hand_over(struct destination *destination, int link)
{
    struct gpu_results gpus = {0};

    if (destination->options->is_analysed)
        send_recording(destination, link);
    shutdown(link, SHUT_WR);
    if (destination->traces)
        power_files_close(destination->traces, analyzer_receive_gpus(link, &gpus) ? &gpus : NULL);
    free(gpus.list.at);
}

void destination_add_names(const struct destination *destination, struct buffer *out)
{
    const char *path = destination->file.output.path;

    if (destination->options->is_stream)
        return;
    if (destination->traces) {
        power_files_add_names(destination->traces, out);
    } else if (launch_is_one_of_several(destination->job) || job_is_driver(destination->job)) {
        char *folder = memory_checked(strndup(path, (size_t)(text_basename(path) - path)));
        text_add_shell_word(out, *folder ? folder : ".");
        free(folder);
    } else {
        text_add_shell_word(out, path);
    }
}
