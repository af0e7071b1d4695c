#include "fuzz.h"

#include <getopt.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/cli.h"
#include "model/arguments.h"
#include "model/stacks.h"
#include "source/source.h"

static const struct {
    int (*main)(int argc, char **argv);
    const char *words;
} commands[] = {
    {analyze_main, "analyze --price 0.3"},
    {analyze_main, "analyze --events"},
    {analyze_main, "analyze --json --events"},
    {analyze_main, "analyze --json --from 1ms --to 2 " FUZZ_FILE},
    {analyze_main, "analyze --gpus 2 -i 0.5 --columns timestamp,-,power.draw"},
    {analyze_main, "analyze --force-overwrite -o out.html"},
    {analyze_main, "analyze --force-overwrite -o out.svg"},
    {diff_main, "diff " FUZZ_FILE},
    {diff_main, "diff --json --fail-if step.time>5%,energy>5% " FUZZ_FILE},
    {analyze_main, "analyze --range step --per unit=2 --csv steps"},
    {jobs_main, "jobs --by user"},
    {export_main, "export --force-overwrite -o out.csv"},
    {export_main, "export --force-overwrite -o out.json"},
    {export_main, "export --force-overwrite -o out.gpuwhy"},
    {export_main, "export --force-overwrite -o out.sqlite"},
    {export_main, "export --force-overwrite -o out.otf2"},
};

void fuzz_require(bool holds, const char *what)
{
    /* By now stderr may be closed, but a sanitizer's report shows the caller. */
    if (!holds) {
        fprintf(stderr, "broken: %s\n", what);
        abort();
    }
}

struct inspector {
    struct sink sink;
    bool has_job;
    ARRAY(bool) defined;
    int64_t lost_blocks;
};

static bool is_defined(const struct inspector *inspector, int device)
{
    return device >= 0 && (size_t)device < inspector->defined.count &&
           inspector->defined.at[device];
}

static void inspect_fact(struct sink *sink, const struct fact *fact)
{
    struct inspector *inspector = (struct inspector *)sink;

    inspector->has_job |= fact->kind == FACT_JOB;
    if (fact->kind == FACT_DEVICE) {
        fuzz_require(inspector->has_job, "the job comes first");
        fuzz_require(fact->device.id >= 0 && fact->device.id < DEVICES_MAX, "a device has an id");
        ARRAY_EXTEND(inspector->defined, fact->device.id);
        inspector->defined.at[fact->device.id] = true;
    } else if (fact->kind == FACT_PROCESS) {
        fuzz_require(is_defined(inspector, fact->process.device), "a process has a device");
    } else if (fact->kind == FACT_LOSS) {
        inspector->lost_blocks |= fact->loss.blocks;
    }
}

static void inspect_samples(struct sink *sink, const struct samples *samples)
{
    fuzz_require(is_defined((struct inspector *)sink, samples->device), "samples have a device");
    for (size_t row = 0; row < samples->rows; row++)
        fuzz_require(samples->time[row] >= 0 && samples->time[row] < TIME_MAX,
                     "a sample is on the timeline");
}

static void inspect_events(struct sink *sink, const struct events *events)
{
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        fuzz_require(event->kind < EVENT_KINDS && event->name < events->name_count,
                     "an event has a kind and a name");
        fuzz_require((!event->arguments || event->arguments <= events->arguments->ends.count) &&
                         (!event->stack || event->stack <= events->stacks->frames.count),
                     "an event's arguments and stack are in its batch");
        fuzz_require(0 <= event->start && event->start <= event->end && event->end < TIME_MAX,
                     "an event is on the timeline");
        fuzz_require(event->device == -1 || is_defined((struct inspector *)sink, event->device),
                     "an event's device came first");
    }
}

static void run(unsigned choice)
{
    char line[128], *words[16] = {0};

    choice %= LENGTH(commands);
    TEXT_FORMAT(line, "%s %s", commands[choice].words, FUZZ_FILE);
    optind = 0;
    commands[choice].main((int)text_split_words(line, words, LENGTH(words) - 1), words);
}

int64_t fuzz_open_saved(unsigned choice)
{
    struct inspector inspector = {.sink = {inspect_fact, inspect_samples, inspect_events, NULL}};
    struct error error;
    struct source *source =
        source_open(&(char *){FUZZ_FILE}, 1, &(struct source_options){0}, &error);
    bool read = source && source_replay(source, &inspector.sink, &error);

    source_close(source);
    if (read)
        run(choice);
    else
        fuzz_require(text_after(error.message, FUZZ_FILE ":") ||
                         text_after(error.message, FUZZ_FILE "/"),
                     "an error names the file");
    free(inspector.defined.at);
    return inspector.lost_blocks;
}

void fuzz_open(const void *bytes, size_t size, unsigned choice)
{
    struct output output;

    output_open(&output, FUZZ_FILE);
    fuzz_require(output_write(&output, bytes, size), "the scratch folder has room");
    output_close(&output);
    fuzz_open_saved(choice);
}
