#include "cli/viewing.h"
#include "live/screen.h"

static const char help[] =
    "Usage: gpuwhy top [OPTION]... [PATH]...\n"
    "Shows this host's GPUs in the terminal, or those of recordings, growing or finished.\n"
    "-i is also the time between updates (default 0.2).\n";

int top_main(int argc, char **argv)
{
    struct input_options inputs = inputs_defaults();
    const struct option_row options[] = {INPUT_OPTIONS(inputs)};
    char **paths = options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)});
    struct viewing viewing;
    struct error error;

    inputs_check(&inputs);
    bool shown = viewing_open(&viewing, paths, cli_count_words(paths), &inputs, false, &error) &&
                 screen_run(viewing.window, viewing_update, &viewing, &error);
    viewing_exit(&viewing, shown, &error);
}
