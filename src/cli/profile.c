#include <string.h>

#include "base/text.h"
#include "cli/capture.h"
#include "record/launch.h"

static const char help[] =
    "Usage: gpuwhy profile [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "Does what 'run' does, and traces COMMAND's kernels, copies, API calls and ranges. Nothing "
    "needs\n"
    "to be recompiled. The exit status is COMMAND's.\n\n"
    "  -o, --output FILE           where to record.\n"
    "                              %h is the host, %p the pid, %r the rank, %q{VAR} a variable\n"
    "  -i, --interval SECONDS      between readings of power (default 0.005)\n"
    "      --bind                  first do what 'bind' does\n"
    "  -t, --trace LIST            of cuda, nvtx, mpi, openacc, opencl; or none. The default is\n"
    "                              all, but mpi only under or around a launcher\n"
    "      --cuda-trace-all-apis   keep calls that only ask, such as cudaGetDevice, too\n"
    "  -y, --delay SECONDS         leave out events that begin sooner\n"
    "  -d, --duration SECONDS      leave out those that begin later; COMMAND runs on\n"
    "  -c, --capture-range KIND    trace only after cudaProfilerStart (cudaProfilerApi), or in\n"
    "                              one NVTX range (nvtx)\n"
    "  -p, --nvtx-capture NAME     that range, as NAME or NAME@DOMAIN\n"
    "      --notify                print each OpenACC launch and transfer as it happens\n"
    "      --stats=false            print no tables at the end\n"
    "      --top N                 rows in each table (default 10; 0 for all)\n";

enum {
    OPTION_STATS = OPTION_OWN,
    OPTION_TOP,
    OPTION_NOTIFY,
    OPTION_ALL_CALLS,
    OPTION_BIND,
    OPTION_UNNEEDED
};

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"interval", required_argument, NULL, 'i'},
    {"trace", required_argument, NULL, 't'},
    {"delay", required_argument, NULL, 'y'},
    {"duration", required_argument, NULL, 'd'},
    {"capture-range", required_argument, NULL, 'c'},
    {"nvtx-capture", required_argument, NULL, 'p'},
    {"stats", optional_argument, NULL, OPTION_STATS},
    {"top", required_argument, NULL, OPTION_TOP},
    {"notify", no_argument, NULL, OPTION_NOTIFY},
    {"cuda-trace-all-apis", optional_argument, NULL, OPTION_ALL_CALLS},
    {"mpi-impl", required_argument, NULL, OPTION_UNNEEDED},
    {"capture-range-end", required_argument, NULL, OPTION_UNNEEDED},
    {"cuda-graph-trace", required_argument, NULL, OPTION_UNNEEDED},
    {"sample", required_argument, NULL, 's'},
    {"cpuctxsw", required_argument, NULL, 's'},
    {"bind", no_argument, NULL, OPTION_BIND},
    COMMON_OPTIONS,
};

static bool is_traced_by_nsys_alone(const char *name)
{
    static const char *const starts[] = {
        "cublas",  "cudnn",      "cusparse", "cusolver", "cudla",  "cuda-",  "osrt",   "openmp",
        "oshmem",  "ucx",        "nccl",     "nvshmem",  "opengl", "vulkan", "openxr", "nvvideo",
        "nvmedia", "python-gil", "gds",      "syscall",  "tegra",  "s3",     "dx1",    "wddm"};

    for (size_t i = 0; i < LENGTH(starts); i++) {
        if (strncasecmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

static unsigned parse_parts(const char *list)
{
    char *copy = memory_checked(strdup(list)), *rest = copy;
    unsigned parts = 0;

    for (const char *name; (name = strsep(&rest, ","));) {
        unsigned part = injection_part_named(name);
        if (!part && is_traced_by_nsys_alone(name))
            cli_warn("'%s' is not something that gpuwhy traces; going on without it", name);
        else if (!part && !text_equal(name, "none"))
            cli_usage_error("--trace takes a list of cuda, nvtx, mpi, openacc and opencl, not '%s'",
                            name);
        parts |= part;
    }
    free(copy);
    return parts;
}

static enum probe_trigger parse_trigger(const char *text)
{
    if (strcasecmp(text, "cudaProfilerApi") == 0)
        return TRIGGER_PROFILER_API;
    if (strcasecmp(text, "nvtx") == 0)
        return TRIGGER_NVTX;
    if (!text_equal(text, "none"))
        cli_usage_error("--capture-range takes cudaProfilerApi, nvtx or none, not '%s'", text);
    return TRIGGER_NONE;
}

static void take_option(struct capture *capture, struct command_line *line, int option)
{
    struct injection *injection = &capture->injection;

    capture->sampling.low_overhead &= option != 'i';
    if (option == 'o')
        capture->output = optarg;
    else if (option == 'i')
        capture->sampling.interval = cli_interval("-i", optarg, SECOND);
    else if (option == 't')
        injection->parts = (injection->requested = parse_parts(optarg)) |
                           (injection->parts & (PROBE_NOTIFY | PROBE_ALL_CALLS));
    else if (option == OPTION_BIND)
        capture->bind = true;
    else if (option == OPTION_NOTIFY)
        injection->parts |= PROBE_NOTIFY;
    else if (option == OPTION_ALL_CALLS)
        injection->parts |= cli_switch(line, "--cuda-trace-all-apis") ? PROBE_ALL_CALLS : 0;
    else if (option == 'y')
        injection->delay = cli_duration("--delay", optarg, SECOND);
    else if (option == 'd')
        injection->duration = cli_duration("--duration", optarg, SECOND);
    else if (option == 'c')
        injection->trigger = parse_trigger(optarg);
    else if (option == 'p')
        injection->range = optarg;
    else if (option == 'f')
        line->common.overwrite = cli_switch(line, "-f");
    else if (option == OPTION_STATS)
        capture->tables.hidden = !cli_switch(line, "--stats");
    else if (option == OPTION_TOP)
        capture->tables.top = cli_count("--top", optarg, 0);
    else if (option == 's' && !text_equal(optarg, "none"))
        cli_warn("gpuwhy does not sample the CPU's call stacks; going on without them");
}

static void check_trigger(struct injection *injection)
{
    if (injection->range && injection->trigger == TRIGGER_NONE)
        injection->trigger = TRIGGER_NVTX;
    if (injection->trigger == TRIGGER_NVTX && !injection->range)
        cli_usage_error("--capture-range=nvtx needs the range's name: --nvtx-capture NAME");
    if (injection->range && strlen(injection->range) >= sizeof((struct probe_settings *)0)->range)
        cli_usage_error("--nvtx-capture takes at most 255 bytes");
    /* The trigger can only be seen by its own part. */
    if (injection->trigger != TRIGGER_NONE)
        injection->parts |= injection->trigger == TRIGGER_NVTX ? PROBE_NVTX : PROBE_CUDA;
}

int profile_main(int argc, char **argv)
{
    struct command_line line = {argc, argv, "+:ho:i:t:y:d:c:p:f:s:", options, help, cli_defaults()};
    struct capture capture = capture_new(JOB_PROFILE);

    /* The energy fit needs to know when each reading was taken. */
    capture.sampling.interval = 5 * MILLISECOND;
    capture.sampling.low_overhead = true;
    capture.injection.parts = PROBE_CUDA | PROBE_NVTX | PROBE_MPI | PROBE_OPENACC | PROBE_OPENCL;
    for (int option; (option = cli_next_option(&line)) != -1;)
        take_option(&capture, &line, option);
    if (optind == argc)
        cli_usage_error("profile needs a command, as in: gpuwhy profile ./app");
    check_trigger(&capture.injection);
    capture.command = argv + optind;
    /* A preloaded library enters every process, so it goes only where MPI is to be expected. */
    if (!(capture.injection.requested & PROBE_MPI) && !launch_has_ranks(capture.command))
        capture.injection.parts &= ~(unsigned)PROBE_MPI;
    capture.common = line.common;
    return capture_run(&capture);
}
