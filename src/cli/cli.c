#include "cli/cli.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/progress.h"

#define SHORTEST_INTERVAL (100 * MICROSECOND)

static const struct {
    int option;
    const char *text;
} common_help[] = {
    {OPTION_PRICE, "      --price AMOUNT          add the cost, at AMOUNT per kWh\n"},
    {OPTION_CARBON, "      --carbon-intensity G    add the CO2, at G grams per kWh\n"},
    {OPTION_OVERWRITE,
     "      --force-overwrite       replace an existing output, not move it to NAME.~N~\n"},
    {'h', "  -h, --help                  show this help\n"},
};

static const char *command_name;

__attribute__((format(printf, 1, 0))) static void warn(const char *format, va_list args)
{
    struct buffer line = {0};
    char text[2048];

    vsnprintf(text, sizeof text, format, args);
    text_add_printable(&line, text, SIZE_MAX);
    progress_line_clear();
    fprintf(stderr, "gpuwhy: %s\n", buffer_text(&line));
    buffer_free(&line);
}

void cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    warn(format, args);
    va_end(args);
}

void cli_usage_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    warn(format, args);
    va_end(args);
    fprintf(stderr, "Try 'gpuwhy %s%s--help'.\n", command_name ? command_name : "",
            command_name ? " " : "");
    _exit(EXIT_USAGE);
}

int cli_print(const char *text, size_t size)
{
    progress_line_clear();
    if (file_write(STDOUT_FILENO, text, size))
        return EXIT_SUCCESS;
    cli_warn("cannot write to standard output: %s", strerror(errno));
    return EXIT_FAILURE;
}

bool cli_commit(struct staging *staging, bool written, bool overwrite, struct error *error)
{
    struct buffer warnings = {0};
    bool committed = written && staging_commit(staging, overwrite, &warnings, error);

    staging_end(staging);
    for (char *rest = buffer_text(&warnings); *rest;)
        cli_warn("%s", strsep(&rest, "\n"));
    buffer_free(&warnings);
    return committed;
}

struct common_options cli_defaults(void)
{
    return (struct common_options){.tariff = {NAN, NAN}};
}

static double parse_rate(const char *option, const char *text)
{
    char *end;
    double rate = strtod(text, &end);

    if (end == text || *end || !isfinite(rate) || rate < 0)
        cli_usage_error("%s takes a number, not '%s'", option, text);
    return rate;
}

static bool is_truth(const char *text)
{
    return text && (text_equal(text, "true") || text_equal(text, "false"));
}

bool cli_switch(struct command_line *line, const char *option)
{
    /* nsys takes the value as a word of its own too. Both are commands, but not as the last word.
     */
    const char *text = optarg;

    if (!text && optind + 1 < line->argc && is_truth(line->argv[optind]) &&
        text_equal(command_name, "profile"))
        text = line->argv[optind++];
    if (text && !is_truth(text))
        cli_usage_error("%s takes true or false, not '%s'", option, text);
    return !text || text_equal(text, "true");
}

struct table_options cli_tables(int fd)
{
    struct table_options options = {.top = 10, .width = 120};
    struct winsize size;
    int64_t columns;

    if (getenv("COLUMNS") && text_to_integer(getenv("COLUMNS"), &columns) && columns > 0)
        options.width = (size_t)columns;
    else if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        options.width = size.ws_col;
    return options;
}

static _Noreturn void reject_option(const struct command_line *line, bool lacks_value)
{
    const char *word = line->argv[optind - 1];

    if (lacks_value)
        cli_usage_error("%s needs a value", word);
    if (optopt > 0 && optopt < OPTION_PRICE && !text_after(word, "--"))
        cli_usage_error("unknown option -%c", optopt);
    cli_usage_error("unknown option %s", word);
}

static _Noreturn void print_help(const struct command_line *line)
{
    struct buffer text = {0};

    buffer_add_text(&text, line->help);
    for (const struct option *option = line->options; option->name; option++) {
        for (size_t i = 0; i < LENGTH(common_help); i++)
            buffer_add_text(&text, common_help[i].option == option->val ? common_help[i].text : "");
    }
    _exit(cli_print(text.data, text.size));
}

int cli_next_option(struct command_line *line)
{
    command_name = line->argv[0];
    for (;;) {
        int option = getopt_long(line->argc, line->argv, line->letters, line->options, NULL);
        switch (option) {
        case OPTION_PRICE:
            line->common.tariff.price = parse_rate("--price", optarg);
            break;
        case OPTION_CARBON:
            line->common.tariff.carbon = parse_rate("--carbon-intensity", optarg);
            break;
        case OPTION_OVERWRITE:
            line->common.overwrite = cli_switch(line, "--force-overwrite");
            break;
        case 'h':
            print_help(line);
        case ':':
        case '?':
            reject_option(line, option == ':');
        default:
            return option;
        }
    }
}

int64_t cli_duration(const char *option, const char *text, int64_t default_unit)
{
    int64_t duration;

    if (!units_parse_duration(text, default_unit, &duration))
        cli_usage_error("%s takes a duration such as 2, 0.5s or 500ms, not '%s'", option, text);
    return duration;
}

int64_t cli_interval(const char *option, const char *text, int64_t default_unit)
{
    int64_t interval = cli_duration(option, text, default_unit);

    if (interval < SHORTEST_INTERVAL)
        cli_usage_error("%s must be at least 0.1ms, not '%s'", option, text);
    return interval;
}

size_t cli_count(const char *option, const char *text, int64_t least)
{
    int64_t count;

    if (!text_to_integer(text, &count) || count < least)
        cli_usage_error("%s takes a whole number from %d up, not '%s'", option, (int)least, text);
    return (size_t)count;
}
