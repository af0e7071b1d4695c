/* Which times of events can be true. Profilers write 0, or another clock's time, when they fail to
 * take one. */
#pragma once

#include "base/clock.h"
#include "model/event.h"
#include "model/fact.h"

/* An event this far from all the rest of its trace is on another clock. */
#define TRACE_LONGEST_SILENCE DAY

#define LONGEST_JOB (365 * DAY)

/* The job's start is its first time that is not 0, so an event at 0 may lie before it. */
static inline bool event_is_possible(const struct event *event, const struct job *job)
{
    bool is_brief = event->kind == EVENT_API || event_is_on_gpu(event);

    if (job->start == UNKNOWN)
        return true;
    return event->start >= job->start - (is_brief ? HOUR : TRACE_LONGEST_SILENCE) &&
           event->end - job->start <= LONGEST_JOB &&
           (!job->last_event ||
            (is_brief ? event->end : event->start) <= job->last_event + TRACE_LONGEST_SILENCE);
}

/* A stream runs its work in order. Work that seems to last through several later kernels of its
 * stream is ended where the next begins. Returns whether any was. */
bool events_cut_overruns(struct event *events, size_t count, size_t name_count);
