#include <string.h>

#include "base/text.h"
#include "cli/capture.h"
#include "record/launch.h"

static const char help[] =
    "Usage: gpuwhy profile [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "Does what 'run' does, and traces COMMAND's kernels, copies, API calls and ranges.\n"
    "Nothing needs to be recompiled. The exit status is COMMAND's.\n";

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

/* The values that need more than storing. */
struct choices {
    const char *trace, *trigger;
    const char *sample, *context_switches, *unneeded;
    bool has_interval, all_calls, notify, stats;
};

static void parse(int argc, char **argv, struct capture *capture, struct choices *choices)
{
    struct injection *injection = &capture->injection;
    const struct option_row options[] = {
        {"-o, --output FILE", "where to record.\n" NAME_PATTERN_HELP, .text = &capture->output},
        {"-i, --interval SECONDS", "between readings of power (default 0.005)",
         .interval = &capture->sampling.interval, .flag = &choices->has_interval},
        BIND_OPTION(*capture),
        {"-t, --trace LIST",
         "of cuda, nvtx, mpi, openacc, opencl; or none. The default is\n"
         "all, but mpi only under or around a launcher",
         .text = &choices->trace},
        {"--cuda-trace-all-apis", "keep calls that only ask, such as cudaGetDevice, too",
         .toggle = &choices->all_calls},
        {"-y, --delay SECONDS", "leave out events that begin sooner",
         .duration = &injection->delay},
        {"-d, --duration SECONDS", "leave out those that begin later; COMMAND runs on",
         .duration = &injection->duration},
        {"-c, --capture-range KIND",
         "trace only after cudaProfilerStart (cudaProfilerApi), or in\n"
         "one NVTX range (nvtx)",
         .text = &choices->trigger},
        {"-p, --nvtx-capture NAME", "that range, as NAME or NAME@DOMAIN",
         .text = &injection->range},
        {"--notify", "print each OpenACC launch and transfer as it happens",
         .flag = &choices->notify},
        {"--stats=false", "print no tables at the end", .toggle = &choices->stats},
        {"--top N", "rows in each table (default 10; 0 for all)", .count = &capture->tables.top},
        COMMON_OPTIONS(capture->common),
        /* So that a command line for nsys works as it is. */
        {"-f BOOL", .toggle = &capture->common.overwrite},
        {"-s, --sample KIND", .text = &choices->sample},
        {"--cpuctxsw KIND", .text = &choices->context_switches},
        {"--mpi-impl NAME", .text = &choices->unneeded},
        {"--capture-range-end ACTION", .text = &choices->unneeded},
        {"--cuda-graph-trace KIND", .text = &choices->unneeded},
    };

    capture->command = options_parse(
        argc, argv,
        &(struct command_syntax){help, OPTIONS(options), .takes_command = true, .like_nsys = true});
}

int profile_main(int argc, char **argv)
{
    struct capture capture = capture_new(JOB_PROFILE);
    struct injection *injection = &capture.injection;
    struct choices choices = {
        .trigger = "none", .sample = "none", .context_switches = "none", .stats = true};

    /* The energy fit needs to know when each reading was taken. */
    capture.sampling.interval = 5 * MILLISECOND;
    parse(argc, argv, &capture, &choices);
    capture.sampling.low_overhead = !choices.has_interval;
    capture.tables.hidden = !choices.stats;
    injection->parts = PROBE_CUDA | PROBE_NVTX | PROBE_MPI | PROBE_OPENACC | PROBE_OPENCL;
    if (choices.trace)
        injection->parts = injection->requested = parse_parts(choices.trace);
    injection->parts |=
        (choices.notify ? PROBE_NOTIFY : 0) | (choices.all_calls ? PROBE_ALL_CALLS : 0);
    injection->trigger = parse_trigger(choices.trigger);
    if (!text_equal(choices.sample, "none") || !text_equal(choices.context_switches, "none"))
        cli_warn("gpuwhy does not sample the CPU's call stacks; going on without them");
    if (!*capture.command)
        cli_usage_error("profile needs a command, as in: gpuwhy profile ./app");
    check_trigger(injection);
    /* A preloaded library enters every process, so it goes only where MPI is to be expected. */
    if (!(injection->requested & PROBE_MPI) && !launch_has_ranks(capture.command))
        injection->parts &= ~(unsigned)PROBE_MPI;
    return capture_run(&capture);
}
