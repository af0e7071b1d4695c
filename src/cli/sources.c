#include "cli/sources.h"

#include "analysis/summary.h"
#include "base/units.h"
#include "merge/merge.h"
#include "merge/one_rank.h"

bool sources_take_option(struct sources_options *options, int option)
{
    struct excerpt_options *span = &options->excerpt;

    if (option == 'i')
        options->import.interval = cli_interval("-i", optarg, SECOND);
    else if (option == OPTION_COLUMNS)
        options->import.columns = optarg;
    else if (option == OPTION_GPUS)
        options->import.gpus = cli_count("--gpus", optarg, 1);
    else if (option == OPTION_JOB)
        options->job = optarg;
    else if (option == OPTION_RANK)
        options->rank = (int)MIN(cli_count("--rank", optarg, 0), INT32_MAX);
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

static void add_notes(struct sources *sources, struct sink *sink)
{
    if (sources->files.other_jobs.size)
        sink_note(sink, "other-jobs", "%s", buffer_text(&sources->files.other_jobs));
    if (sources->largest_shift >= MILLISECOND)
        sink_note(sink, "clocks-aligned",
                  "The ranks' clocks were up to %s apart, and were aligned by their collectives.",
                  units_duration(sources->largest_shift).text);
}

static bool play(struct sources *sources, const struct sources_options *options, struct sink *sink,
                 struct error *error)
{
    struct progress progress = progress_start(sources->files.list.count);
    struct excerpt excerpt;
    struct one_rank one_rank = {.from = sources->rank_start, .to = sources->rank_end};
    struct tee tee = sink_tee(excerpt_init(&excerpt, options->excerpt, sink), &progress.sink);
    struct merge *merge = merge_new(&tee.sink);
    bool played = true;

    for (; played && progress.file < progress.files; progress.file++) {
        const struct job_file *file = &sources->files.list.at[progress.file];
        bool is_a_run = job_has_command(&file->job);
        struct sink *next = merge_next(merge, is_a_run ? file->run : 0,
                                       sources->align.files.at[progress.file].shift);
        next = is_a_run ? claims_filter(&sources->claims, file->run, next) : next;
        played = files_play(file->path, &options->import,
                            one_rank_next(&one_rank, options->rank, next), &progress, error);
    }
    progress_end(&progress);
    merge_free(merge);
    excerpt_free(&excerpt);
    one_rank_free(&one_rank);
    if (played)
        add_notes(sources, sink);
    return played && (options->rank < 0 || one_rank.found ||
                      FAIL(error, "there is no rank %d in these files", options->rank));
}

bool sources_play(struct sources *sources, struct sink *sink, struct error *error)
{
    return play(sources, &sources->options, sink, error);
}

bool sources_summarise(struct sources *sources, struct summary *summary, struct sink *also,
                       struct error *error)
{
    struct tee both = sink_tee(&summary->sink, also);

    summary_want_portions(summary, sources->files.list.count > 1);
    summary->is_a_moment = sources->options.excerpt.from > 0;
    bool played = sources_play(sources, &both.sink, error);
    summary_finish(summary);
    summary_play_busy(summary, also);
    return played;
}

bool sources_can_play_again(const struct sources *sources)
{
    FOR_EACH(file, sources->files.list) {
        if (!file->is_regular)
            return false;
    }
    return true;
}

/* Collectives leave a doubt of microseconds, which is more than a message may take. */
static bool respect_messages(struct sources *sources, struct error *error)
{
    struct summary *summary = summary_new();
    struct sources_options everything = {.import = sources->options.import, .rank = -1};
    struct map delays = {0};
    bool played = play(sources, &everything, &summary->sink, error);

    messages_find_delays(&summary->activity->messages, &delays);
    for (size_t i = 0; i < sources->files.list.count; i++) {
        const int64_t *delay = map_find(&delays, (uint32_t)sources->files.list.at[i].job.rank);
        sources->align.files.at[i].shift.offset += delay ? *delay : 0;
    }
    map_free(&delays);
    summary_free(summary);
    return played;
}

static bool gather_claims(struct sources *sources, struct error *error)
{
    const struct job_file *first = NULL;
    bool several_runs = false;

    FOR_EACH(file, sources->files.list) {
        if (!job_has_command(&file->job))
            continue;
        first = first ? first : file;
        several_runs |= file->run != first->run;
    }
    FOR_EACH(file, sources->files.list) {
        if (several_runs && job_has_command(&file->job) &&
            !files_play(file->path, &sources->options.import,
                        claims_gather(&sources->claims, file->run), &(struct progress){0}, error))
            return false;
    }
    return true;
}

/* A rank with no recording of its own lasts as long as any. */
static void find_rank_span(struct sources *sources)
{
    int64_t start = TIME_MAX, end = 0;

    FOR_EACH(file, sources->files.list) {
        if (sources->options.rank < 0 || file->job.rank != sources->options.rank ||
            !job_is_recording(&file->job))
            continue;
        files_find_end(file, &sources->options.import);
        start = MIN(start, file->job.start);
        end = MAX(end, file->end);
    }
    sources->rank_start = end ? start : 0;
    sources->rank_end = end ? end : TIME_MAX;
}

bool sources_open(struct sources *sources, char *const *paths, size_t count,
                  const struct sources_options *options, struct error *error)
{
    *sources = (struct sources){.options = *options};
    if (!files_choose(paths, count, options->job, &options->import, &sources->files, error) ||
        !gather_claims(sources, error))
        return false;
    find_rank_span(sources);
    FOR_EACH(file, sources->files.list) {
        struct sink *evidence = align_next(&sources->align, file->run);
        bool may_have_met =
            job_is_recording(&file->job) && file->job.rank >= 0 && sources->files.list.count > 1;
        if (may_have_met &&
            !files_play(file->path, &options->import, evidence, &(struct progress){0}, error))
            return false;
    }
    sources->largest_shift = align_solve(&sources->align);
    return !options->causal || sources->largest_shift == 0 || !sources_can_play_again(sources) ||
           respect_messages(sources, error);
}

bool sources_stage(const struct sources *sources, struct staging *staging, const char *name,
                   struct error *error)
{
    if (!staging_begin(staging, name, error))
        return false;
    FOR_EACH(file, sources->files.list)
        staging_limit_mode(staging, file->path);
    return true;
}

void sources_close(struct sources *sources)
{
    job_files_free(&sources->files);
    align_free(&sources->align);
    claims_free(&sources->claims);
}
