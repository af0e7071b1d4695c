#include "cli/inputs.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "analysis/causality.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/foreign.h"
#include "cli/progress.h"
#include "store/reader.h"

struct input_options inputs_defaults(void)
{
    return (struct input_options){.selection = SELECT_ALL};
}

/* Reads a step's number, or gives `absent` for none. */
static int64_t parse_step(const char **at, int64_t absent)
{
    char *end;

    if (!isdigit((unsigned char)**at))
        return absent;
    int64_t number = strtoll(*at, &end, 10);
    *at = end;
    return number;
}

static void parse_step_span(const char *text, struct step_options *steps)
{
    const char *at = text;

    steps->select_first = steps->select_last = parse_step(&at, 1);
    if (*at == ':') {
        at++;
        steps->select_last = parse_step(&at, INT64_MAX);
    }
    if (*at || at == text || steps->select_first < 1 || steps->select_last < steps->select_first)
        cli_usage_error("--steps takes FIRST:LAST, counted from 1, such as 3:10; not '%s'", text);
}

static void describe_selection(struct input_options *options)
{
    const struct selection *selection = &options->selection;
    const char *const texts[][2] = {{"--range", selection->range},
                                    {"--step", options->steps.range},
                                    {"--steps", options->step_span}};
    struct buffer words = {0};

    for (size_t i = 0; i < LENGTH(texts); i++) {
        if (!texts[i][1])
            continue;
        buffer_printf(&words, " %s ", texts[i][0]);
        text_add_shell_word(&words, texts[i][1]);
    }
    if (selection->from)
        buffer_printf(&words, " --from %.12g", clock_seconds(selection->from));
    if (selection->to)
        buffer_printf(&words, " --to %.12g", clock_seconds(selection->to));
    if (selection->rank >= 0)
        buffer_printf(&words, " --rank %d", selection->rank);
    TEXT_COPY(options->selection_text, buffer_text(&words) + (words.size > 0));
    buffer_free(&words);
}

void inputs_check(struct input_options *options)
{
    if (options->step_span && (options->selection.from || options->has_to))
        cli_usage_error("--steps cannot be given with --from or --to");
    if (options->selection.range &&
        (options->step_span || options->selection.from || options->has_to))
        cli_usage_error("--range cannot be given with --steps, --from or --to");
    describe_selection(options);
    options->steps.has_warm_up = options->selection.range != NULL;
    if (options->step_span)
        parse_step_span(options->step_span, &options->steps);
    if (options->has_to && options->selection.to <= options->selection.from)
        cli_usage_error("--to must be later than --from");
}

static size_t threads_of(const struct input_options *options)
{
    return options->source.threads ? options->source.threads : parallel_default_threads();
}

static bool respect_messages(struct source *source, const struct input_options *options,
                             struct error *error)
{
    struct result *result = analysis_run(
        source_producer(source), &(struct analysis_options){.threads = threads_of(options)}, error);
    struct map delays = {0};
    uint64_t rank;
    int64_t delay;

    if (!result)
        return false;
    causality_find_delays(&result->ranks, &delays);
    for (size_t cursor = 0; map_next(&delays, &cursor, &rank, &delay);)
        source_delay_rank(source, (int)rank, delay);
    map_free(&delays);
    result_free(result);
    return true;
}

static bool check_steps(const struct steps *steps, const struct step_options *options,
                        struct error *error)
{
    if (steps->count == 0 && options->range)
        return FAIL(error, "--step: the job has no finished range called '%s'", options->range);
    if (steps->count == 0 && options->select_first)
        return FAIL(error,
                    "--steps: no steps were found. Name the range that marks one with --step");
    if (steps->count < options->select_first)
        return FAIL(error, "--steps: the job has only %" PRId64 " step%s", steps->count,
                    steps->count == 1 ? "" : "s");
    return true;
}

static bool check_units(const struct work_units *units, struct error *error)
{
    FOR_EACH(unit, units->list) {
        if (isnan(unit->count))
            return FAIL(error, "--per: '%s' is not a number, nor a range that has payloads",
                        unit->range);
        if (unit->count <= 0)
            return FAIL(error, "--per: the payloads of '%s' add up to %g", unit->range,
                        unit->count);
    }
    return true;
}

static bool select_steps(struct source *source, struct input_options *options, struct error *error)
{
    struct step_options *wanted = &options->steps;
    struct result *result = analysis_run(
        source_producer(source),
        &(struct analysis_options){.threads = threads_of(options), .steps = *wanted}, error);
    bool found = result && check_steps(&result->steps, wanted, error);

    if (found) {
        struct step_selection *steps = &options->selected_steps;
        *steps = result->steps.selection;
        result->steps.selection = (struct step_selection){0};
        *wanted = (struct step_options){.given = steps};
        options->selection.from = MAX(steps->spans.at[0].start - result_origin(result), 0);
        options->selection.to =
            MAX(steps->spans.at[steps->spans.count - 1].end - result_origin(result), 1);
    }
    result_free(result);
    return found;
}

/* nsys adds its extension to the name that it is given, and `profile` adds ours to a name that has
 * another tool's. */
static void find_recording(char **path)
{
    static ARRAY(char *) found; /* They last as long as the command line. */
    const char *dot = strrchr(text_basename(*path), '.');
    char name[PATH_MAX], head[64];

    if (access(*path, F_OK) == 0 || !foreign_has_extension(*path))
        return;
    snprintf(name, sizeof name, "%s.gpuwhy", *path);
    if (access(name, F_OK) != 0)
        snprintf(name, sizeof name, "%.*s", (int)(dot - *path), *path);
    ssize_t size = file_read(head, sizeof head, "%s", name);
    if (size < 0 || !store_recognise(head, (size_t)size))
        return;
    cli_warn("there is no %s, so the recording %s is read", *path, name);
    ARRAY_PUSH(found, *path = memory_checked(strdup(name)));
}

char **inputs_find_recordings(char **paths)
{
    for (char **path = paths; *path; path++)
        find_recording(path);
    return paths;
}

struct source_options inputs_show_progress(const struct input_options *options)
{
    struct source_options shown = options->source;

    shown.progress = progress_line_show;
    progress_line_start();
    return shown;
}

bool inputs_select(struct source *source, struct input_options *options, struct error *error)
{
    return (!options->causal || !source_has_shifted_clocks(source) ||
            respect_messages(source, options, error)) &&
           (!options->step_span || select_steps(source, options, error)) &&
           source_select(source, options->selection, error);
}

struct source *inputs_open(char *const *paths, size_t count, struct input_options *options,
                           struct error *error)
{
    struct source_options shown = inputs_show_progress(options);
    struct source *source = source_open(paths, count, &shown, error);

    if (source && inputs_select(source, options, error))
        return source;
    source_close(source);
    return NULL;
}

static bool replay_events(struct producer *producer, size_t files, struct sink *sink,
                          struct error *error)
{
    struct sink nowhere = {0};
    struct tee only_events = sink_tee(sink, &nowhere);

    only_events.sink.fact = NULL;
    for (size_t file = 0; producer->has_events && sink->events && file < files; file++) {
        if (!producer->play_events(producer, (int)file, &only_events.sink, error))
            return false;
    }
    return true;
}

struct result *inputs_analyze(struct source *source, const struct input_options *options,
                              struct sink *also, struct error *error)
{
    struct producer *producer = source_producer(source);
    struct result *result = analysis_run(
        producer,
        &(struct analysis_options){threads_of(options),
                                   options->selection.from > 0 || options->selection.range, also,
                                   options->steps, options->keeps_stacks, options->keeps_evidence,
                                   options->finds_overlaps, options->units},
        error);

    if (result && !(check_steps(&result->steps, &options->steps, error) &&
                    check_units(&result->per_unit, error))) {
        result_free(result);
        return NULL;
    }
    if (!result || !also)
        return result;
    result_replay_busy(result, also);
    if (replay_events(producer, result->telemetry.jobs.count, also, error))
        return result;
    result_free(result);
    return NULL;
}
