#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/foreign_effects.h"
#include "record/launch.h"

static const char help[] =
    "Usage: gpuwhy profile [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "Does what 'run' does, and traces COMMAND's kernels, copies, API calls and ranges.\n"
    "Nothing needs to be recompiled. The exit status is COMMAND's.\n"
    "The options of 'nsys profile' and nvprof are taken too.\n";

static enum probe_trigger parse_trigger(struct foreign_line *foreign, const char *text)
{
    if (strcasecmp(text, "cudaProfilerApi") == 0)
        return TRIGGER_PROFILER_API;
    if (strcasecmp(text, "nvtx") == 0)
        return TRIGGER_NVTX;
    if (text_equal(text, "hotkey"))
        foreign_decline(foreign, "there is no hotkey, so the whole job is traced");
    else if (!text_equal(text, "none"))
        cli_usage_error("--capture-range takes cudaProfilerApi, nvtx or none, not '%s'", text);
    return TRIGGER_NONE;
}

static void check_trigger(struct foreign_line *foreign, struct injection *injection)
{
    if (injection->range && injection->trigger == TRIGGER_NONE)
        injection->trigger = TRIGGER_NVTX;
    if (injection->trigger == TRIGGER_NVTX && !injection->range) {
        foreign_decline(foreign, "--nvtx-capture names no range, so the whole job is traced");
        injection->trigger = TRIGGER_NONE;
    }
    if (injection->range && strlen(injection->range) >= sizeof((struct probe_settings *)0)->range)
        cli_usage_error("--nvtx-capture takes at most 255 bytes");
    /* The trigger can only be seen by its own part. */
    if (injection->trigger != TRIGGER_NONE)
        injection->parts |= injection->trigger == TRIGGER_NVTX ? PROBE_NVTX : PROBE_CUDA;
}

/* The values that need more than storing. */
struct choices {
    const char *trace, *trigger;
    bool has_interval, all_calls, notify, stats;
    struct foreign_line foreign;
};

static void parse(int argc, char **argv, struct capture *capture, struct choices *choices)
{
    struct injection *injection = &capture->injection;
    const struct option_row options[] = {
        {"-o, --output FILE", "where to record.\n" NAME_PATTERN_HELP, .text = &capture->output},
        {"-i, --interval SECONDS", "between readings of power (default 0.005)",
         .interval = &capture->sampling.interval, .flag = &choices->has_interval},
        BIND_OPTION(*capture),
        STACKS_OPTION(*capture),
        LABEL_OPTION(*capture),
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
    };
    const struct command_syntax syntax = {help, OPTIONS(options), .takes_command = true,
                                          .foreign = &choices->foreign};

    capture->command = options_parse(argc, argv, &syntax);
    const char *file = foreign_value(&choices->foreign, EFFECT_COMMAND_FILE);
    if (!file)
        return;
    char **words = foreign_read_command_file(file, argv[0]);
    char **rest = options_parse((int)cli_count_words(words), words, &syntax);
    if (*rest)
        cli_usage_error("%s has '%s', which is not an option", file, *rest);
    /* The command line overrides the file. */
    options_parse(argc, argv, &syntax);
    foreign_honour(&choices->foreign, EFFECT_COMMAND_FILE);
}

/* nvprof -i FILE. */
static int import(struct foreign_line *foreign, char *const *command)
{
    char *path = (char *)foreign_honour(foreign, EFFECT_IMPORT);
    char *words[] = {"analyze", "--events", "--", path, NULL};

    if (*command)
        cli_usage_error("-i takes a duration such as 2, 0.5s or 500ms, not '%s'; only with no "
                        "command does it name a file to read",
                        path);
    if (!foreign_honour(foreign, EFFECT_LIST_EVENTS))
        memmove((void *)&words[1], (void *)&words[2], 3 * sizeof *words);
    foreign_finish(foreign);
    return analyze_main((int)cli_count_words(words), words);
}

/* nsys and nvprof find a program in the current folder. Here, one on PATH comes first. */
static void find_in_this_folder(char **program)
{
    static struct buffer path;

    if (strchr(*program, '/') || access(*program, X_OK) != 0 || command_is_on_path(*program))
        return;
    buffer_printf(&path, "./%s", *program);
    *program = buffer_text(&path);
}

int profile_main(int argc, char **argv)
{
    struct capture capture = capture_new(JOB_PROFILE);
    struct injection *injection = &capture.injection;
    struct choices choices = {
        .trigger = "none", .stats = true, .foreign.tools = TOOL_NSYS | TOOL_NVPROF};
    struct foreign_line *foreign = &choices.foreign;

    /* The energy fit needs to know when each reading was taken. */
    capture.sampling.interval = 5 * MILLISECOND;
    parse(argc, argv, &capture, &choices);
    if (foreign_value(foreign, EFFECT_IMPORT))
        return import(foreign, capture.command);
    capture.sampling.low_overhead = !choices.has_interval;
    capture.tables.hidden = !choices.stats;
    injection->parts = PROBE_CUDA | PROBE_NVTX | PROBE_MPI | PROBE_OPENACC | PROBE_OPENCL;
    if (choices.trace)
        injection->parts = injection->requested = foreign_trace_parts(foreign, choices.trace);
    injection->parts |=
        (choices.notify ? PROBE_NOTIFY : 0) | (choices.all_calls ? PROBE_ALL_CALLS : 0);
    injection->trigger = parse_trigger(foreign, choices.trigger);
    if (!*capture.command)
        cli_usage_error("profile needs a command, as in: gpuwhy profile ./app");
    find_in_this_folder(&argv[capture.command - argv]);
    foreign_apply(foreign, &capture);
    check_trigger(foreign, injection);
    foreign_finish(foreign);
    /* A preloaded library enters every process, so it goes only where MPI is to be expected. */
    if (!(injection->requested & PROBE_MPI) && !launch_has_ranks(capture.command))
        injection->parts &= ~(unsigned)PROBE_MPI;
    return capture_run(&capture);
}
