#include "cli/capture.h"

static const char help[] =
    "Usage: gpuwhy monitor [OPTION]...\n"
    "Records every GPU and the host until SIGINT or SIGTERM, then prints a summary on stderr.\n\n"
    "  -o, --output FILE           where to record; .csv, .txt and .log are CSV\n"
    "  -i, --interval SECONDS      between samples (default 0.1)\n"
    "      --duration SECONDS      stop after this long\n";

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"interval", required_argument, NULL, 'i'},
    {"duration", required_argument, NULL, OPTION_OWN},
    COMMON_OPTIONS,
};

int monitor_main(int argc, char **argv)
{
    struct command_line line = {argc, argv, ":ho:i:", options, help, cli_defaults()};
    struct capture capture = capture_new(JOB_MONITOR);

    for (int option; (option = cli_next_option(&line)) != -1;) {
        if (option == 'o')
            capture.output = optarg;
        else if (option == 'i')
            capture.sampling.interval = cli_interval("-i", optarg, SECOND);
        else
            capture.duration = cli_interval("--duration", optarg, SECOND);
    }
    if (optind < argc)
        cli_usage_error("monitor takes no command; did you mean 'gpuwhy run %s'?", argv[optind]);
    capture.common = line.common;
    return capture_run(&capture);
}
