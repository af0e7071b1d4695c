#include "cli/inputs.h"

#include "analysis/analysis.h"
#include "analysis/causality.h"
#include "base/parallel.h"
#include "cli/progress.h"

struct input_options inputs_defaults(void)
{
    return (struct input_options){.selection = SELECT_ALL};
}

void inputs_check(const struct input_options *options)
{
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

struct source *inputs_open(char *const *paths, size_t count, const struct input_options *options,
                           struct error *error)
{
    struct source_options shown = options->source;

    shown.progress = progress_line_show;
    progress_line_start();
    struct source *source = source_open(paths, count, &shown, error);
    bool ready = source &&
                 (!options->causal || !source_has_shifted_clocks(source) ||
                  respect_messages(source, options, error)) &&
                 source_select(source, options->selection, error);
    if (ready)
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
        &(struct analysis_options){threads_of(options), options->selection.from > 0, also}, error);

    if (!result || !also)
        return result;
    result_replay_busy(result, also);
    if (replay_events(producer, result->telemetry.jobs.count, also, error))
        return result;
    result_free(result);
    return NULL;
}
