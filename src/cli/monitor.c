#include <unistd.h>

#include "cli/capture.h"
#include "record/launch.h"
#include "record/proc.h"

static const char help[] =
    "Usage: gpuwhy monitor [OPTION]...\n"
    "Records every GPU and the host until SIGINT or SIGTERM, then prints a summary on stderr.\n";

int monitor_main(int argc, char **argv)
{
    struct capture capture = capture_new(JOB_MONITOR);
    struct allocation allocation;
    struct buffer environment = {0};
    int slurm_job = 0;
    bool has_interval = false;
    const struct option_row options[] = {
        {"-o, --output FILE", "where to record; .csv, .txt and .log are CSV",
         .text = &capture.output},
        {"-i, --interval SECONDS", "between samples (default 0.1; 5 with --slurm-job)",
         .interval = &capture.sampling.interval, .flag = &has_interval},
        {"--duration SECONDS", "stop after this long", .interval = &capture.duration},
        {"--while FILE", "stop once this file is deleted or replaced", .text = &capture.while_file},
        {"--pid PID",
         "record this running process and its descendants as a job,\nwith their stacks, until it "
         "ends",
         .integer = &capture.attached, .least = 1},
        {"--slurm-job ID",
         "from Slurm's prolog, record this job's GPUs until it ends;\n-o is then a folder "
         "(default " ALLOCATION_FOLDER ")",
         .integer = &slurm_job, .least = 1},
        {"--detach",
         "return once recording has begun, and print the pid to send\nSIGTERM to; there is no "
         "summary",
         .flag = &capture.detaches},
        STACKS_OPTION(capture),
        LABEL_OPTION(capture),
        COMMON_OPTIONS(capture.common),
    };
    char **words = options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)});
    struct error error;

    if (*words)
        cli_usage_error("monitor takes no command; did you mean 'gpuwhy run %s'?", *words);
    if (capture.attached && slurm_job)
        cli_usage_error("give --pid or --slurm-job, not both");
    if (capture.attached && proc_running_since(capture.attached) < 0)
        cli_usage_error("--pid %d: there is no such process", capture.attached);
    if (slurm_job && !allocation_from_prolog(slurm_job, &allocation, &error))
        cli_usage_error("--slurm-job: %s", error.message);
    if (capture.while_file && access(capture.while_file, F_OK) != 0)
        cli_usage_error("--while %s: there is no such file", capture.while_file);
    capture.attached = capture.attached ? proc_thread_group(capture.attached) : 0;
    if (capture.attached)
        capture.sampling.environment =
            launch_environment_of_running(capture.attached, &environment);
    capture.sampling.allocation = slurm_job ? &allocation : NULL;
    if (slurm_job && !has_interval)
        capture.sampling.interval = ALLOCATION_INTERVAL;
    int status = capture_run(&capture);
    buffer_free(&environment);
    return status;
}
