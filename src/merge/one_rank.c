#include "merge/one_rank.h"

static void announce_peer(struct one_rank *filter, int device)
{
    struct fact fact = fact_new(FACT_PROCESS);

    fact.process.device = device;
    fact.process.owner = OWNER_PEER;
    sink_fact(filter->out, &fact);
}

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct one_rank *filter = (struct one_rank *)sink;
    struct fact fact = *original;

    if (fact.kind == FACT_JOB) {
        filter->usual_rank = MAX(fact.job.rank, 0);
        filter->aside = fact.job.aside = fact.job.rank >= 0 && fact.job.rank != filter->rank;
        filter->found |= filter->usual_rank == filter->rank;
        fact.job.ranks = -1;
    }
    if (fact.kind == FACT_JOB && filter->aside)
        fact.job.command_start = fact.job.command_end = UNKNOWN;
    if (fact.kind == FACT_DEVICE && filter->aside) {
        fact.device.given_to_peers = fact.device.given;
        fact.device.given = false;
        fact.device.given_parts = 0;
    }
    if (fact.kind == FACT_PROCESS && filter->aside && fact.process.owner == OWNER_JOB)
        announce_peer(filter, fact.process.device);
    if (fact.kind == FACT_TASK)
        fact.task.ranks = -1;
    bool anothers = fact.kind == FACT_TASK
                        ? fact.task.rank >= 0 && fact.task.rank != filter->rank
                        : filter->aside && (fact.kind == FACT_PROCESS || fact.kind == FACT_LOSS ||
                                            (fact.kind == FACT_NOTE && fact.note.device < 0));
    if (!anothers)
        sink_fact(filter->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct one_rank *filter = (struct one_rank *)sink;
    struct samples meanwhile = samples_within(samples, filter->from, filter->to);

    if (!filter->aside)
        sink_samples(filter->out, samples);
    else if (samples_column(samples, METRIC_JOB_RAM) < 0 &&
             samples_column(samples, METRIC_JOB_CPU) < 0)
        sink_samples(filter->out, &meanwhile);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct one_rank *filter = (struct one_rank *)sink;
    int announced = -1;

    filter->events.count = 0;
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if ((event->rank >= 0 ? event->rank : filter->usual_rank) == filter->rank)
            ARRAY_PUSH(filter->events, *event);
        else if (event_is_on_gpu(event) && event->device >= 0 && event->device != announced)
            announce_peer(filter, announced = event->device);
    }
    filter->found |= filter->events.count > 0;
    struct events kept = events_with(events, filter->events.at, filter->events.count);
    sink_events(filter->out, &kept);
}

static void flush(struct sink *sink)
{
    sink_flush(((struct one_rank *)sink)->out);
}

struct sink *one_rank_next(struct one_rank *filter, int rank, struct sink *out)
{
    filter->sink = (struct sink){take_fact, take_samples, take_events, flush};
    filter->out = out;
    filter->rank = rank;
    return rank < 0 ? out : &filter->sink;
}

void one_rank_free(struct one_rank *filter)
{
    free(filter->events.at);
}
