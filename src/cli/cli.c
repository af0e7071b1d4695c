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
#include "cli/progress.h"
#include "report/csv.h"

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

void cli_set_command(const char *name)
{
    command_name = name;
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

int cli_print_csv(struct buffer *report, const char *table)
{
    struct buffer out = {0};
    struct error error;

    if (!csv_add_table(buffer_text(report), table, &out, &error))
        cli_usage_error("%s", error.message);
    if (out.size == 0)
        cli_warn("the table of %s has no rows", table);
    int status = cli_print(out.data, out.size);
    buffer_free(&out);
    return status;
}

bool cli_write(const struct staging *staging, const struct buffer *bytes, struct error *error)
{
    struct output output;

    staging_open(staging, &output);
    output_write(&output, bytes->data, bytes->size);
    output_close(&output);
    return output_check(&output, error);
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

void cli_check_page_name(const char *path)
{
    if (path && !text_has_extension(path, ".html"))
        cli_usage_error("-o takes a name that ends in .html, not '%s'", path);
}

struct common_options cli_defaults(void)
{
    return (struct common_options){.tariff = {NAN, NAN}};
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

size_t cli_count_words(char *const *words)
{
    size_t count = 0;

    while (words[count])
        count++;
    return count;
}
