#include <gnu/libc-version.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/checkup.h"
#include "cli/cli.h"
#include "report/prose.h"

static const char help[] = "Usage: gpuwhy doctor\n"
                           "Says what works on this host (driver, sensors, RAPL, CUPTI, MPI), and "
                           "how to fix what does not.\n"
                           "Run it where the job would run, with the job's modules loaded.\n\n";

static const struct option options[] = {HELP_OPTION};

void checkup_say(struct buffer *out, const char *verdict, const char *subject, const char *format,
                 ...)
{
    struct buffer line = {0};
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    buffer_printf(&line, "%s: %s", subject, text);
    prose_add(out, verdict, &line, PROSE_WIDTH);
    buffer_free(&line);
}

int doctor_main(int argc, char **argv)
{
    struct command_line line = {argc, argv, ":h", options, help, cli_defaults()};
    struct buffer out = {0}, tracing = {0};
    struct utsname host = {0};

    cli_next_option(&line);
    if (optind < argc)
        cli_usage_error("doctor takes no argument");
    uname(&host);
    buffer_printf(&out, "gpuwhy " GPUWHY_VERSION " on %s %s, %s, glibc %s\n\n", host.sysname,
                  host.release, host.machine, gnu_get_libc_version());
    /* It forks, so it goes before the sensors' threads. */
    bool whole = checkup_tracing(&tracing);
    checkup_sensors(&out);
    buffer_add(&out, tracing.data, tracing.size);
    _exit(cli_print(out.data, out.size) || !whole);
}
