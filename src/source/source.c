/* Each file is replayed through this chain of sinks:
 *
 *     range marker -> rank filter -> run filter -> merger -> time filter -> splice filter
 *
 * When only events are replayed, an event mapper stands in for the run filter and the merger. The
 * filters alone decide what is passed on. Skipping a block only saves decoding what they would
 * drop.
 */
#include "source/source.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/units.h"
#include "model/job.h"
#include "source/merge.h"
#include "source/paths.h"
#include "source/prepare.h"
#include "source/rank_filter.h"
#include "source/run_filter.h"
#include "source/splice.h"
#include "source/survey.h"
#include "source/time_filter.h"

/* Samples are read this far beyond the span, since they tell the validator a GPU's limits, and the
 * merger which file covers the span's end. */
#define SAMPLES_MARGIN MINUTE

struct source {
    struct producer producer;
    struct job_files files;
    struct run_gpus run_gpus;
    int64_t largest_shift;
    struct chosen_rank rank;
    struct splice splice;
    struct source_focus focus;

    /* As the last replay of the samples left them. */
    struct time_span span;
    struct merge *merge;
};

/* The replay of one file, or of one part's events. */
struct replay {
    const struct source *source;
    const struct job_file *file;
    bool with_events;
    const struct merge_input *input; /* NULL if it is of one part's events */
    const struct merged_part *part;  /* only then */
};

/* A splice moves times after the blocks are chosen. */
static bool is_in_focus(const struct source *source, int64_t first, int64_t last)
{
    const struct source_focus *focus = &source->focus;

    return !focus->abandoned ||
           (!*focus->abandoned &&
            (source->splice.spans.count > 0 || (first <= focus->to && last >= focus->from)));
}

static bool needs_events(const struct replay *replay, const struct merged_part *merged,
                         const struct store_block *block)
{
    const struct time_span *span = &replay->source->span;
    int64_t first = block->label.first, last = block->label.last;
    enum rank_need need =
        chosen_rank_needs(&replay->source->rank, &replay->file->parts.at[block->part]);

    if (need != NEEDS_OWN_EVENTS)
        return need == NEEDS_ALL_EVENTS;
    /* An event keeps its duration, so its end moves as its start does, wherever that is. */
    int64_t start = merged_time(merged, first);
    int64_t end = MAX(merged_time(merged, last), start + (last - first));
    return start < span->to && is_in_focus(replay->source, start, end) &&
           (end >= span->from ||
            open_ranges_start_within(&replay->file->never_closed, first, last));
}

static bool needs_samples(const struct replay *replay, const struct merged_part *merged,
                          const struct store_block *block)
{
    const struct time_span *span = &replay->source->span;
    int64_t margin = SAMPLES_MARGIN + MIN(replay->file->parts.at[block->part].interval, DAY);

    return merged_time(merged, block->label.first) - margin <= span->to &&
           merged_time(merged, block->label.last) + margin >= span->from &&
           is_in_focus(replay->source, merged_time(merged, block->label.first) - margin,
                       merged_time(merged, block->label.last) + margin);
}

static bool needs_block(void *context, const struct store_block *block)
{
    const struct replay *replay = context;
    const struct merged_part *merged =
        replay->input ? merge_input_part(replay->input) : replay->part;
    bool holds_events = block->label.kind == BLOCK_EVENTS;

    if (holds_events && !replay->with_events)
        return false;
    /* The part's definitions were lost, or the file is not the one that was surveyed. */
    if (!merged || merged->number != block->part ||
        (size_t)block->part >= replay->file->parts.count)
        return true;
    return (holds_events ? needs_events : needs_samples)(replay, merged, block);
}

/* Adds the front of the chain to `rest`. */
static bool replay_through_filters(struct replay *replay, struct store_scope scope,
                                   struct sink *rest, struct error *error)
{
    struct rank_filter ranks;
    struct range_marker marker;
    struct sink *sink = range_marker_init(&marker, &replay->file->never_closed,
                                          rank_filter_init(&ranks, &replay->source->rank, rest));

    scope.wants = needs_block;
    scope.context = replay;
    bool read = replay_file(replay->file, &scope, sink, error);
    filter_free(&marker.filter);
    filter_free(&ranks.filter);
    return read;
}

static bool merge_file(struct source *source, const struct job_file *file, bool with_events,
                       struct error *error)
{
    struct merge_input *input =
        merge_add(source->merge, job_has_command(&file->job) ? file->run : 0, file->clock.shift);
    struct replay replay = {source, file, with_events, input, NULL};
    struct run_filter runs;
    struct sink *sink = run_filter_init(&runs, &source->run_gpus, file, merge_input_sink(input));
    bool read = replay_through_filters(&replay, (struct store_scope){0}, sink, error);

    run_filter_free(&runs);
    return read;
}

/* The surveyed part that a merged one came from, or NULL if the file has changed since. */
static const struct file_part *find_part(const struct source *source,
                                         const struct merged_part *merged)
{
    const struct job_file *file = &source->files.list.at[merged->file];

    return (size_t)merged->number < file->parts.count ? &file->parts.at[merged->number] : NULL;
}

/* A sample is a moment, so the last one is still in a span that begins at it. An event that ends
 * there is not. */
static bool check_span(const struct source *source, struct error *error)
{
    const struct time_span *span = &source->span;
    const struct merged_part *merged;
    int64_t last_sample = MAX(span->last_sample, span->job_start), last_event = 0;

    for (int number = 0; (merged = merge_part(source->merge, number)); number++) {
        const struct file_part *part = find_part(source, merged);
        if (!part || chosen_rank_excludes(&source->rank, part))
            continue;
        if (part->last_sample)
            last_sample = MAX(last_sample, merged_time(merged, part->last_sample));
        if (part->last_event)
            last_event = MAX(last_event, merged_time(merged, part->last_event));
    }
    return span->from <= last_sample || span->from < last_event ||
           FAIL(error, "--from %s is past the end of the job, which lasts %s",
                units_duration(span->selection.from).text,
                units_duration(MAX(last_sample, last_event) - span->job_start).text);
}

static void add_notes(struct source *source, struct sink *sink)
{
    if (source->files.other_jobs.size)
        sink_note(sink, "other-jobs", "%s", buffer_text(&source->files.other_jobs));
    if (source->files.unread.size)
        sink_note(sink, "files-unread",
                  "These hold no timeline that is read, and were left out: %s.",
                  buffer_text(&source->files.unread));
    if (source->files.twins.size)
        sink_note(sink, "same-trace", "%s", buffer_text(&source->files.twins));
    FOR_EACH(damage, source->files.damage)
        sink_note(sink, "damaged", "A file was left out. %s", *damage);
    if (source->splice.spans.count > 1)
        sink_note(sink, "range-spliced",
                  "This is only the %s in which %s was open. Its %zu spans are put end to end, so "
                  "times after the first are not the job's, and a step is only its part in them.",
                  units_duration(splice_duration(&source->splice)).text, source->splice.range,
                  source->splice.spans.count);
    if (source->largest_shift >= MILLISECOND)
        sink_note(sink, "clocks-aligned",
                  "The ranks' clocks were up to %s apart, and were aligned by their collectives.",
                  units_duration(source->largest_shift).text);
}

static bool merge_files(struct source *source, bool with_events, struct sink *sink,
                        struct error *error)
{
    struct progress *progress = &source->files.context->progress;
    struct time_filter times;
    struct splice_filter splice;
    bool read = true;

    if (source->merge)
        merge_free(source->merge);
    source->span = time_span_new(source->span.selection);
    source->merge = merge_new(time_filter_init(&times, &source->span,
                                               splice_filter_init(&splice, &source->splice, sink)));
    progress_begin_pass(progress, source->files.list.count);
    FOR_EACH(file, source->files.list)
        read = read && merge_file(source, file, with_events, error);
    filter_free(&times.filter);
    splice_filter_free(&splice);
    progress_begin_pass(progress, source->files.list.count);
    if (read)
        add_notes(source, sink);
    return read && check_span(source, error);
}

bool source_replay(struct source *source, struct sink *sink, struct error *error)
{
    return merge_files(source, sink->events != NULL, sink, error);
}

static bool play_samples(struct producer *producer, struct sink *sink, struct error *error)
{
    return merge_files((struct source *)producer, false, sink, error);
}

static bool play_events(struct producer *producer, int number, struct sink *sink,
                        struct error *error)
{
    struct source *source = (struct source *)producer;
    const struct merged_part *merged = merge_part(source->merge, number);
    const struct file_part *part = merged ? find_part(source, merged) : NULL;

    if (!part || !part->has_events)
        return true;
    const struct job_file *file = &source->files.list.at[merged->file];
    struct replay replay = {source, file, true, NULL, merged};
    struct store_scope scope = survey_events_scope(file, (size_t)merged->number);
    struct time_filter times;
    struct splice_filter splice;
    struct event_mapper mapper;

    sink = splice_filter_init(&splice, &source->splice, sink);
    sink = event_mapper_init(&mapper, merged, time_filter_init(&times, &source->span, sink));
    bool read = replay_through_filters(&replay, scope, sink, error);
    filter_free(&mapper.filter);
    filter_free(&times.filter);
    splice_filter_free(&splice);
    return read;
}

struct range_search {
    struct sink sink;
    struct open_ranges *ranges;
};

static void take_ranges(struct sink *sink, const struct events *events)
{
    open_ranges_add(((struct range_search *)sink)->ranges, events);
}

/* A whole recording closes every range. A trace may be the export of one that was not whole. */
static bool find_open_ranges(struct job_file *file, const void *chosen_rank, struct error *error)
{
    struct range_search search = {{.events = take_ranges}, &file->never_closed};

    for (size_t i = 0; i < file->parts.count; i++) {
        const struct file_part *part = &file->parts.at[i];
        struct store_scope scope = survey_events_scope(file, i);
        if (part->has_events && (!part->is_whole || file->format == FORMAT_TRACE) &&
            chosen_rank_needs(chosen_rank, part) != NEEDS_NO_EVENTS &&
            !replay_file(file, &scope, &search.sink, error))
            return false;
    }
    open_ranges_finish(&file->never_closed);
    return true;
}

static bool find_splice(struct source *source, const char *range, struct error *error)
{
    struct splice splice = {.range = range};
    struct splice_finder finder = splice_finder_new(&splice);
    struct splice_finder work_finder = splice_work_finder_new(&splice);
    bool found = source_replay(source, &finder.sink, error) &&
                 splice_finder_finish(&finder, error) &&
                 source_replay(source, &work_finder.sink, error);

    spliced_work_finish(&splice.work);
    source->splice = splice;
    return found;
}

bool source_select(struct source *source, struct selection selection, struct error *error)
{
    source->span = time_span_new(selection);
    return chosen_rank_find(&source->rank, selection.rank, &source->files, error) &&
           ((!selection.from && !selection.range) ||
            job_files_each(&source->files, find_open_ranges, &source->rank, error)) &&
           (!selection.range || find_splice(source, selection.range, error));
}

static bool survey(struct job_file *file, const void *unused, struct error *error)
{
    (void)unused;
    return survey_file(file, error);
}

static int64_t align_clocks(struct job_files *files)
{
    struct clock_evidence **clocks = memory_new((files->list.count + 1) * sizeof *clocks);

    for (size_t i = 0; i < files->list.count; i++) {
        clocks[i] = &files->list.at[i].clock;
        clocks[i]->run = files->list.at[i].run;
    }
    int64_t largest_shift = align_solve(clocks, files->list.count);
    free((void *)clocks);
    return largest_shift;
}

struct source *source_from_files(struct job_files *files, struct error *error)
{
    struct source *source = memory_new(sizeof *source);

    *source =
        (struct source){.producer = {.play_samples = play_samples, .play_events = play_events},
                        .files = *files,
                        .rank.rank = -1,
                        .span = time_span_new(SELECT_ALL)};
    *files = (struct job_files){0};
    if (!job_files_each(&source->files, survey, NULL, error) ||
        !run_gpus_find(&source->run_gpus, &source->files, error)) {
        source_close(source);
        return NULL;
    }
    source->largest_shift = align_clocks(&source->files);
    FOR_EACH(file, source->files.list) {
        FOR_EACH(part, file->parts)
            source->producer.has_events |= part->has_events;
    }
    return source;
}

struct source *source_open(char *const *paths, size_t count, const struct source_options *options,
                           struct error *error)
{
    struct job_files files;

    if (paths_resolve(paths, count, options, &files, error))
        return source_from_files(&files, error);
    job_files_free(&files);
    return NULL;
}

struct source *source_open_descriptor(int fd, const char *name,
                                      const struct source_options *options, struct error *error)
{
    struct job_files files = job_files_new(options);

    ARRAY_PUSH(files.list, job_file_new(name, files.context));
    struct job_file *file = files.list.at;
    if (!prepare_open_descriptor(file, fd, error) || !prepare_convert(file, error)) {
        job_files_free(&files);
        return NULL;
    }
    if (file->format != FORMAT_LOG)
        prepare_identify(file, error); /* A fault shows when the file is replayed. */
    return source_from_files(&files, error);
}

void source_close(struct source *source)
{
    if (!source)
        return;
    if (source->merge)
        merge_free(source->merge);
    chosen_rank_free(&source->rank);
    splice_free(&source->splice);
    run_gpus_free(&source->run_gpus);
    job_files_free(&source->files);
    free(source);
}

struct producer *source_producer(struct source *source)
{
    return &source->producer;
}

void source_set_focus(struct source *source, struct source_focus focus)
{
    source->focus = focus;
}

bool source_has_shifted_clocks(const struct source *source)
{
    return source->largest_shift != 0;
}

void source_delay_rank(struct source *source, int rank, int64_t delay)
{
    FOR_EACH(file, source->files.list)
        file->clock.shift.offset += file->job.rank == rank ? delay : 0;
}

size_t source_file_count(const struct source *source)
{
    return source->files.list.count;
}

static bool is_same_file(const char *path, const struct stat *wanted)
{
    struct stat own;
    return stat(path, &own) == 0 && own.st_dev == wanted->st_dev && own.st_ino == wanted->st_ino;
}

bool source_has_file(const struct source *source, const char *path)
{
    struct stat wanted;
    bool found = false;

    if (stat(path, &wanted) != 0)
        return false;
    FOR_EACH(file, source->files.list) {
        found |= is_same_file(file->path, &wanted);
        FOR_EACH(window, file->later_windows)
            found |= is_same_file(*window, &wanted);
        FOR_EACH(member, file->set)
            found |= is_same_file(*member, &wanted);
    }
    return found;
}

void source_limit_mode(const struct source *source, struct staging *staging)
{
    FOR_EACH(file, source->files.list) {
        staging_limit_mode(staging, file->path);
        FOR_EACH(window, file->later_windows)
            staging_limit_mode(staging, *window);
        FOR_EACH(member, file->set)
            staging_limit_mode(staging, *member);
    }
}
