#include "cli/inputs.h"

#include "analysis/summary.h"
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
