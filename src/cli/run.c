#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/capture.h"
#include "record/script.h"

static const char help[] =
    "Usage: gpuwhy run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "Runs COMMAND, records the GPUs and the host, and prints a summary on stderr.\n"
    "The exit status is COMMAND's.\n";

static _Noreturn void refuse_to_guess(char *const *command)
{
    struct buffer script = {0}, words = {0};

    text_add_shell_word(&script, command[0]);
    for (char *const *word = command + 1; *word; word++) {
        buffer_add_char(&words, ' ');
        text_add_shell_word(&words, *word);
    }
    cli_usage_error(
        "%1$s may read its arguments, so%2$s could be its options or gpuwhy's. "
        "For the script's: 'gpuwhy run -- %1$s%2$s'. For gpuwhy's: 'gpuwhy run%2$s %1$s'",
        buffer_text(&script), buffer_text(&words));
}

/* gpu_monitor's users type `run train.sh -o log.txt -i 0.5`. The words after a script are ours only
 * if all of them can be, and the script has no use for them. */
static void take_options_after_script(struct capture *capture, char **command)
{
    const char *output = NULL, *interval = NULL;
    int64_t duration;

    if (!text_has_extension(command[0], ".sh") || !command[1])
        return;
    for (char **word = command + 1; *word; word += 2) {
        if (word[1] && text_equal(*word, "-o") && !capture->output)
            output = word[1];
        else if (word[1] && text_equal(*word, "-i") &&
                 units_parse_duration(word[1], SECOND, &duration))
            interval = word[1];
        else
            return;
    }
    if (script_reads_arguments(command[0]))
        refuse_to_guess(command);
    capture->output = output ? output : capture->output;
    if (interval)
        capture->sampling.interval = options_interval("-i", interval, SECOND);
    command[1] = NULL;
}

int run_main(int argc, char **argv)
{
    struct capture capture = capture_new(JOB_RUN);
    const struct option_row options[] = {
        {"-o, --output FILE", "where to record; .csv, .txt and .log are CSV.\n" NAME_PATTERN_HELP,
         .text = &capture.output},
        {"-i, --interval SECONDS", "between samples (default 0.1)",
         .interval = &capture.sampling.interval},
        BIND_OPTION(capture),
        STACKS_OPTION(capture),
        LABEL_OPTION(capture),
        COMMON_OPTIONS(capture.common),
    };
    char **command = options_parse(
        argc, argv, &(struct command_syntax){help, OPTIONS(options), .takes_command = true});

    if (!*command)
        cli_usage_error("run needs a command, as in: gpuwhy run python train.py");
    if (!text_equal(command[-1], "--"))
        take_options_after_script(&capture, command);
    capture.command = command;
    return capture_run(&capture);
}
