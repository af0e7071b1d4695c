#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/foreign_commands.h"
#include "doctor/tracing_checks.h"
#include "record/cupti_trial.h"

static const struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"run", run_main, "run a command, record its GPUs and host, and print a summary"},
    {"profile", profile_main,
     "run and record a command, and trace its kernels, copies, calls and ranges"},
    {"monitor", monitor_main, "record this host until stopped"},
    {"power", power_main, "trace GPU power, every millisecond by default"},
    {"analyze", analyze_main, "summarise and draw a recording, or another tool's log"},
    {"diff", diff_main, "show what changed between two recordings or logs"},
    {"jobs", jobs_main, "list many jobs, and add up their GPU-hours and energy"},
    {"export", export_main, "convert for Perfetto, Vampir, SQLite or a spreadsheet"},
    {"serve", serve_main, "serve a live dashboard and Prometheus metrics"},
    {"top", top_main, "watch the GPUs in the terminal"},
    {"topo", topo_main, "show which GPU is near which cores"},
    {"bind", bind_main, "run a command on one GPU, and that GPU's cores and memory"},
    {"check", check_main, "show who is on which GPU now, and what is wrong"},
    {"doctor", doctor_main, "say what works on this host, and how to fix what does not"},
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < LENGTH(commands); i++) {
        if (text_equal(name, commands[i].name))
            return &commands[i];
    }
    return NULL;
}

static bool is_command(const char *name)
{
    return find_command(name) != NULL;
}

static int print_help(void)
{
    struct buffer help = {0};

    buffer_add_text(
        &help,
        "Usage: gpuwhy COMMAND [OPTION]...\n"
        "Shows what a job's GPUs did, what that cost in energy, and why it was not faster.\n\n");
    for (size_t i = 0; i < LENGTH(commands); i++)
        buffer_printf(&help, "  %-9s %s\n", commands[i].name, commands[i].purpose);
    buffer_add_text(&help, "\nStart with:  gpuwhy run python train.py\n"
                           "'gpuwhy COMMAND --help' lists a command's options.\n");
    int status = cli_print(help.data, help.size);
    buffer_free(&help);
    return status;
}

/* A standard stream that is closed must not become one of our files. The job finds it closed. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    static const char version[] = "gpuwhy " GPUWHY_VERSION "\n";

    clock_anchor();
    occupy_standard_streams();
    if (argc < 2)
        cli_usage_error("a command is needed, such as run, profile or analyze");
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help"))
        return print_help();
    if (argc == 3 && text_equal(argv[1], CUPTI_TRIAL_ARGUMENT))
        return cupti_trial_main(argv[2]);
    if (text_equal(argv[1], CUDA_TRIAL_ARGUMENT))
        return tracing_checks_cuda_trial();
    if (text_equal(argv[1], "--version") || strcasecmp(argv[1], "-v") == 0)
        return cli_print(version, strlen(version));
    const struct command *command = find_command(argv[1]);
    return command ? command->main(argc - 1, argv + 1) : foreign_main(argc, argv, is_command);
}
