#include "cli/viewing.h"
#include "live/screen.h"

static const char help[] =
    "Usage: gpuwhy top [OPTION]... [PATH]...\n"
    "Shows this host's GPUs in the terminal, or those of recordings, growing or finished.\n"
    "-i is also the time between updates (default 0.2).\n\n" SOURCES_HELP;

static const struct option options[] = {SOURCES_OPTIONS, HELP_OPTION};

int top_main(int argc, char **argv)
{
    struct command_line line = {argc, argv, ":hi:", options, help, cli_defaults()};
    struct input_options sources = inputs_defaults();
    struct viewing viewing;
    struct error error;

    for (int option; (option = cli_next_option(&line)) != -1;)
        inputs_take_option(&sources, option);
    bool shown = viewing_open(&viewing, argv + optind, (size_t)(argc - optind), &sources, &error) &&
                 screen_run(viewing.window, viewing_update, &viewing, &error);
    viewing_exit(&viewing, shown, &error);
}
