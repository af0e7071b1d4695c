/* Wires the supervisor to the analysis, and prints the closing summary, for every command that
 * records. */
#pragma once

#include "cli/cli.h"
#include "record/recorder.h"
#include "report/tables.h"

struct capture {
    enum job_mode mode;
    char *const *command;
    int attached; /* with no command: as in struct recording */
    bool detaches;
    bool no_stacks;
    struct option_values labels; /* capture_run() frees them */
    const char *output;          /* as the user gave it, or NULL */
    const char *log;   /* the same, for a file that takes the summary in place of stderr */
    bool lists_events; /* after the summary's tables */
    struct timed_signal kill;
    bool awaits_orphans;
    int64_t duration;
    int64_t baseline;
    int64_t flush_period;
    struct sampler_options sampling;
    bool bind;
    struct injection injection;
    struct table_options tables;
    struct common_options common;
};

#define NAME_PATTERN_HELP "%h is the host, %p the pid, %r the rank, %q{VAR} a variable"

/* clang-format off */
#define BIND_OPTION(capture) {"--bind", "first do what 'bind' does", .flag = &(capture).bind}
#define STACKS_OPTION(capture) {"--no-stacks", "take no call stacks", .flag = &(capture).no_stacks}
#define LABEL_OPTION(capture) \
    {"--label KEY=VALUE", "keep a setting with the recording; may be repeated", \
     .values = &(capture).labels}
/* clang-format on */

/* A capture with the default sampling interval and flush period for this mode. */
struct capture capture_new(enum job_mode mode);

/* Returns the exit status. */
int capture_run(const struct capture *capture);
