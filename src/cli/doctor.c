#include <gnu/libc-version.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/cli.h"
#include "doctor/sensor_checks.h"
#include "doctor/tracing_checks.h"

static const char help[] = "Usage: gpuwhy doctor\n"
                           "Says what works on this host (driver, sensors, RAPL, CUPTI, MPI), and "
                           "how to fix what does not.\n"
                           "Run it where the job would run, with the job's modules loaded.\n";

int doctor_main(int argc, char **argv)
{
    struct buffer out = {0}, tracing = {0};
    struct utsname host = {0};

    if (*options_parse(argc, argv, &(struct command_syntax){.help = help}))
        cli_usage_error("doctor takes no argument");
    uname(&host);
    buffer_printf(&out, "gpuwhy " GPUWHY_VERSION " on %s %s, %s, glibc %s\n\n", host.sysname,
                  host.release, host.machine, gnu_get_libc_version());
    /* It forks, so it goes before the sensors' threads. */
    bool whole = tracing_checks_run(&tracing);
    sensor_checks_run(&out);
    buffer_add(&out, tracing.data, tracing.size);
    _exit(cli_print(out.data, out.size) || !whole);
}
