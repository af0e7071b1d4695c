#include "cli/capture.h"
#include "record/proc.h"

static const char help[] =
    "Usage: gpuwhy monitor [OPTION]...\n"
    "Records every GPU and the host until SIGINT or SIGTERM, then prints a summary on stderr.\n";

int monitor_main(int argc, char **argv)
{
    struct capture capture = capture_new(JOB_MONITOR);
    const struct option_row options[] = {
        {"-o, --output FILE", "where to record; .csv, .txt and .log are CSV",
         .text = &capture.output},
        {"-i, --interval SECONDS", "between samples (default 0.1)",
         .interval = &capture.sampling.interval},
        {"--duration SECONDS", "stop after this long", .interval = &capture.duration},
        {"--pid PID",
         "record this running process and its descendants as a job,\nwith their stacks, until it "
         "ends",
         .integer = &capture.attached, .least = 1},
        {"--detach",
         "return once recording has begun, and print the pid to send\nSIGTERM to; there is no "
         "summary",
         .flag = &capture.detaches},
        STACKS_OPTION(capture),
        LABEL_OPTION(capture),
        COMMON_OPTIONS(capture.common),
    };
    char **words = options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)});

    if (*words)
        cli_usage_error("monitor takes no command; did you mean 'gpuwhy run %s'?", *words);
    if (capture.attached && proc_running_since(capture.attached) < 0)
        cli_usage_error("--pid %d: there is no such process", capture.attached);
    capture.attached = capture.attached ? proc_thread_group(capture.attached) : 0;
    return capture_run(&capture);
}
