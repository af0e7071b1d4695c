#include "cli/inputs.h"

#include "analysis/summary.h"
#include "base/clock.h"
#include "cli/progress.h"

struct input_options inputs_defaults(void)
{
    return (struct input_options){.selection = SELECT_ALL};
}

bool inputs_take_option(struct input_options *options, int option)
{
    struct selection *span = &options->selection;

    if (option == 'i')
        options->source.import.interval = cli_interval("-i", optarg, SECOND);
    else if (option == OPTION_COLUMNS)
        options->source.import.columns = optarg;
    else if (option == OPTION_GPUS)
        options->source.import.gpus = cli_count("--gpus", optarg, 1);
    else if (option == 'j')
        options->source.threads = cli_count("-j", optarg, 1);
    else if (option == OPTION_JOB)
        options->source.job = optarg;
    else if (option == OPTION_RANK)
        options->selection.rank = (int)MIN(cli_count("--rank", optarg, 0), INT32_MAX);
    else if (option == OPTION_FROM)
        span->from = cli_duration("--from", optarg, SECOND);
    else if (option == OPTION_TO)
        span->to = MAX(cli_duration("--to", optarg, SECOND), 1);
    else
        return false;
    if (span->to && span->to <= span->from)
        cli_usage_error("--to must be later than --from");
    return true;
}

/* Aligning clocks by collectives leaves a doubt of microseconds, which is more than a message may
 * take. */
static bool respect_messages(struct source *source, struct error *error)
{
    struct summary *summary = summary_new();
    struct map delays = {0};
    bool read = source_replay(source, &summary->sink, error);
    uint64_t rank;
    int64_t delay;

    messages_find_delays(&summary->activity->messages, &delays);
    for (size_t cursor = 0; map_next(&delays, &cursor, &rank, &delay);)
        source_delay_rank(source, (int)rank, delay);
    map_free(&delays);
    summary_free(summary);
    return read;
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
                  respect_messages(source, error)) &&
                 source_select(source, options->selection, error);
    if (ready)
        return source;
    source_close(source);
    return NULL;
}

bool inputs_summarise(struct source *source, const struct input_options *options,
                      struct summary *summary, struct sink *also, struct error *error)
{
    struct tee both = sink_tee(&summary->sink, also);

    summary_want_portions(summary, source_file_count(source) > 1);
    summary->is_a_moment = options->selection.from > 0;
    bool read = source_replay(source, &both.sink, error);
    summary_finish(summary);
    summary_play_busy(summary, also);
    return read;
}
