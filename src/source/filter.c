#include "source/filter.h"

static void pass_fact(struct sink *sink, const struct fact *fact)
{
    sink_fact(((struct filter *)sink)->out, fact);
}

static void pass_samples(struct sink *sink, const struct samples *samples)
{
    sink_samples(((struct filter *)sink)->out, samples);
}

static void pass_events(struct sink *sink, const struct events *events)
{
    sink_events(((struct filter *)sink)->out, events);
}

static void pass_flush(struct sink *sink)
{
    sink_flush(((struct filter *)sink)->out);
}

struct filter filter_new(struct sink callbacks, struct sink *out)
{
    return (struct filter){.sink = {.fact = callbacks.fact ? callbacks.fact : pass_fact,
                                    .samples = callbacks.samples ? callbacks.samples : pass_samples,
                                    .events = callbacks.events ? callbacks.events : pass_events,
                                    .flush = pass_flush},
                           .out = out};
}

void filter_pass_kept(struct filter *filter, const struct events *batch)
{
    struct events kept = events_with(batch, filter->kept.at, filter->kept.count);

    sink_events(filter->out, &kept);
    filter->kept.count = 0;
}

void filter_free(struct filter *filter)
{
    free(filter->kept.at);
}
