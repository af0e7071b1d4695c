#include "merge/excerpt.h"

#include "base/clock.h"

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct excerpt *excerpt = (struct excerpt *)sink;
    struct fact fact = *original;
    struct job *job = &fact.job;

    if (fact.kind == FACT_JOB && !excerpt->placed && job->start != UNKNOWN) {
        excerpt->from = excerpt->options.from ? job->start + excerpt->options.from : 0;
        excerpt->to = excerpt->options.to ? job->start + excerpt->options.to : TIME_MAX;
        excerpt->placed = true;
    }
    /* Energy is owed for all of the command's time, so that is cut as well. */
    if (fact.kind == FACT_JOB && job->command_start != UNKNOWN) {
        job->command_start = MIN(MAX(job->command_start, excerpt->from), TIME_MAX - 1);
        job->command_end = MIN(job->command_end, excerpt->to);
        job->cpu_time = UNKNOWN;
    }
    sink_fact(excerpt->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *original)
{
    struct excerpt *excerpt = (struct excerpt *)sink;
    struct samples samples = samples_within(original, excerpt->from, excerpt->to);

    sink_samples(excerpt->out, &samples);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct excerpt *excerpt = (struct excerpt *)sink;

    excerpt->events.count = 0;
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event->start >= excerpt->from && event->start < excerpt->to)
            ARRAY_PUSH(excerpt->events, *event);
    }
    struct events kept = events_with(events, excerpt->events.at, excerpt->events.count);
    sink_events(excerpt->out, &kept);
}

static void flush(struct sink *sink)
{
    sink_flush(((struct excerpt *)sink)->out);
}

struct sink *excerpt_init(struct excerpt *excerpt, struct excerpt_options options, struct sink *out)
{
    *excerpt = (struct excerpt){
        {take_fact, take_samples, take_events, flush}, out, options, .to = TIME_MAX};
    return options.from || options.to ? &excerpt->sink : out;
}

void excerpt_free(struct excerpt *excerpt)
{
    free(excerpt->events.at);
}
