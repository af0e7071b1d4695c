#include "source/rank_filter.h"

#include "base/clock.h"
#include "source/survey.h"

static bool has_one_rank(const struct file_part *part)
{
    return part->rank >= 0 && !part->has_other_ranks;
}

struct rank_search {
    struct sink sink;
    int rank;
    bool found;
};

static void search_events(struct sink *sink, const struct events *events)
{
    struct rank_search *search = (struct rank_search *)sink;

    for (size_t i = 0; i < events->count; i++)
        search->found |= events->at[i].rank == search->rank;
}

static bool is_still_searching(void *context, const struct store_block *block)
{
    (void)block;
    return !((struct rank_search *)context)->found;
}

/* A launcher that was recorded as a whole has its ranks only in its events. */
static bool find_in_events(int rank, const struct job_files *files, struct error *error)
{
    struct rank_search search = {{.events = search_events}, rank, false};

    FOR_EACH(file, files->list) {
        for (size_t i = 0; i < file->parts.count && !search.found; i++) {
            struct store_scope scope = survey_events_scope(file, i);
            scope.wants = is_still_searching;
            scope.context = &search;
            if (file->parts.at[i].has_events && !has_one_rank(&file->parts.at[i]) &&
                !replay_file(file, &scope, &search.sink, error))
                return false;
        }
    }
    return search.found || FAIL(error, "there is no rank %d in these files", rank);
}

bool chosen_rank_find(struct chosen_rank *chosen, int rank, const struct job_files *files,
                      struct error *error)
{
    bool found = false, hosts_known = true;
    int64_t start = TIME_MAX, end = 0;

    *chosen = (struct chosen_rank){.rank = rank};
    if (rank < 0)
        return true;
    FOR_EACH(file, files->list) {
        FOR_EACH(part, file->parts) {
            found |= MAX(part->rank, 0) == rank;
            hosts_known &= *part->host || !part->has_events;
            if (part->rank == rank || (part->has_events && !has_one_rank(part)))
                names_add(&chosen->hosts, part->host);
            if (part->rank != rank || !part->is_recording)
                continue;
            start = MIN(start, MAX(part->start, 0));
            end = MAX(end, MAX(part->start, part->last_sample));
        }
    }
    if (!hosts_known)
        names_clear(&chosen->hosts);
    /* A rank with no recording of its own lasts as long as any. */
    chosen->from = end ? start : 0;
    chosen->to = end ? end : TIME_MAX;
    return found || find_in_events(rank, files, error);
}

void chosen_rank_free(struct chosen_rank *chosen)
{
    names_free(&chosen->hosts);
}

bool chosen_rank_excludes(const struct chosen_rank *chosen, const struct file_part *part)
{
    return chosen->rank >= 0 && has_one_rank(part) && part->rank != chosen->rank;
}

enum rank_need chosen_rank_needs(const struct chosen_rank *chosen, const struct file_part *part)
{
    if (chosen->rank < 0 || (has_one_rank(part) && part->rank == chosen->rank))
        return NEEDS_OWN_EVENTS;
    bool is_elsewhere =
        chosen->hosts.list.count > 0 && names_find(&chosen->hosts, part->host) == NAME_ABSENT;
    return has_one_rank(part) && (part->lists_processes || is_elsewhere) ? NEEDS_NO_EVENTS
                                                                         : NEEDS_ALL_EVENTS;
}

static bool is_other_rank(const struct rank_filter *filter, int rank)
{
    return rank >= 0 && rank != filter->chosen->rank;
}

static void report_peer(struct rank_filter *filter, int device)
{
    struct fact fact = fact_new(FACT_PROCESS);

    fact.process.device = device;
    fact.process.owner = OWNER_PEER;
    sink_fact(filter->filter.out, &fact);
}

/* Of another rank's file, this keeps what the samples need. Returns whether the fact is kept. */
static bool keep_for_samples(struct rank_filter *filter, struct fact *fact)
{
    switch (fact->kind) {
    case FACT_JOB:
        fact->job.samples_only = true;
        fact->job.command_start = fact->job.command_end = UNKNOWN;
        return true;
    case FACT_DEVICE:
        fact->device.given_to_peers = fact->device.given;
        fact->device.given = false;
        fact->device.given_parts = 0;
        return true;
    case FACT_PROCESS:
        if (fact->process.owner == OWNER_JOB)
            report_peer(filter, fact->process.device);
        return false;
    case FACT_NOTE:
        return fact->note.device >= 0;
    default:
        return fact->kind != FACT_LOSS;
    }
}

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct rank_filter *filter = (struct rank_filter *)sink;
    struct fact fact = *original;

    if (fact.kind == FACT_JOB) {
        filter->job_rank = fact.job.rank;
        fact.job.ranks = -1;
    } else if (fact.kind == FACT_TASK) {
        if (is_other_rank(filter, fact.task.rank))
            return;
        fact.task.ranks = -1;
    }
    if (!is_other_rank(filter, filter->job_rank) || keep_for_samples(filter, &fact))
        sink_fact(filter->filter.out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct rank_filter *filter = (struct rank_filter *)sink;
    struct samples meanwhile = samples_within(samples, filter->chosen->from, filter->chosen->to);

    if (!is_other_rank(filter, filter->job_rank))
        sink_samples(filter->filter.out, samples);
    else if (samples_column(samples, METRIC_JOB_RAM) < 0 &&
             samples_column(samples, METRIC_JOB_CPU) < 0)
        sink_samples(filter->filter.out, &meanwhile);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct rank_filter *filter = (struct rank_filter *)sink;
    int reported = -1;

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (!is_other_rank(filter, event->rank >= 0 ? event->rank : MAX(filter->job_rank, 0)))
            ARRAY_PUSH(filter->filter.kept, *event);
        else if (event_is_on_gpu(event) && event->device >= 0 && event->device != reported)
            report_peer(filter, reported = event->device);
    }
    filter_pass_kept(&filter->filter, events);
}

struct sink *rank_filter_init(struct rank_filter *filter, const struct chosen_rank *chosen,
                              struct sink *out)
{
    struct sink callbacks = {.fact = take_fact, .samples = take_samples, .events = take_events};

    *filter = (struct rank_filter){filter_new(callbacks, out), chosen, -1};
    return chosen->rank < 0 ? out : &filter->filter.sink;
}
