#include <unistd.h>

#include "cli/inputs.h"
#include "report/comparison.h"

static const char help[] = "Usage: gpuwhy diff [OPTION]... BEFORE AFTER\n"
                           "Shows what changed in duration, energy, kernels and findings, largest "
                           "first. Each is anything that\n"
                           "analyze reads.\n\n"
                           "      --json                  print JSON instead of text\n"
                           "      --top N                 rows in each table (default 10, and all "
                           "in JSON; 0 for all)\n" THREADS_HELP SOURCES_HELP;

enum { OPTION_JSON = OPTION_AFTER_SOURCES, OPTION_TOP };

static const struct option options[] = {
    {"json", no_argument, NULL, OPTION_JSON},
    {"top", required_argument, NULL, OPTION_TOP},
    SOURCES_OPTIONS,
    HELP_OPTION,
};

static bool summarise(char *const *path, const struct input_options *wanted,
                      struct summary *summary, struct error *error)
{
    struct source *source = inputs_open(path, 1, wanted, error);
    bool done = source && inputs_summarise(source, wanted, summary, &(struct sink){0}, error);

    source_close(source);
    return done;
}

int diff_main(int argc, char **argv)
{
    struct command_line line = {argc, argv, ":hi:j:", options, help, cli_defaults()};
    struct input_options sources = inputs_defaults();
    struct table_options tables = cli_tables(STDOUT_FILENO);
    struct buffer out = {0};
    struct error error;
    size_t top = 0;
    bool json = false;

    for (int option; (option = cli_next_option(&line)) != -1;) {
        if (option == OPTION_TOP)
            top = tables.top = cli_count("--top", optarg, 0);
        else if (!inputs_take_option(&sources, option))
            json = true;
    }
    if (argc - optind != 2)
        cli_usage_error("diff needs two recordings, logs or folders: before and after");

    struct summary *before = summary_new(), *after = summary_new();
    bool read = summarise(argv + optind, &sources, before, &error) &&
                summarise(argv + optind + 1, &sources, after, &error);
    if (!read)
        cli_warn("%s", error.message);
    else if (json)
        comparison_add_json(before, after, top, &out);
    else
        comparison_add_text(before, after, &tables, &out);
    int status = read ? cli_print(out.data, out.size) : EXIT_FAILURE;
    buffer_free(&out);
    summary_free(before);
    summary_free(after);
    return status;
}
