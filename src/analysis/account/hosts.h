/* Follows what each host thread is doing, and remembers it for as long as a GPU's idle gap may have
 * to be explained by it. A thread's *context* is a node of a calling context tree: the chain of
 * ranges, Python frames, operators and calls that are open on it. Steps are left out of chains, and
 * so are operators that another operator calls. A call's or a sample's stack is one link. */
#pragma once

#include "analysis/account/host_thread.h"

struct hosts {
    struct range_tree contexts;
    ARRAY(struct host_thread) threads; /* by track */
    ARRAY(uint32_t) frames;            /* by name: a Python call's frame, in the tables' stacks */
    ARRAY(bool) reads_input;           /* by stack */
};

struct hosts hosts_new(void);
void hosts_free(struct hosts *hosts);

/* Takes a range, a frame, an operator, a construct or a call. Returns its context. */
uint32_t hosts_add(struct hosts *hosts, const struct slices *slices, const struct slice *slice);

void hosts_add_sample(struct hosts *hosts, const struct slices *slices, const struct slice *sample);

/* The thread's times up to `until`, if it stays until then in the state that it has at `now`. That
 * must not be before any slice that was added. */
struct host_times hosts_times(struct hosts *hosts, uint32_t thread, int64_t now, int64_t until);

/* Says that the host was in this state up to `until`. */
typedef void host_visitor(void *context, int64_t until, const struct host_state *state);

/* Goes through the thread's states in the span, in order. While it was in nothing, the states are
 * those of `substitute`, which may be TRACK_ABSENT. The span must not end after the next slice
 * begins. */
void hosts_visit(struct hosts *hosts, uint32_t thread, uint32_t substitute, struct interval span,
                 host_visitor *visit, void *context);

static inline bool hosts_needs_trim(const struct hosts *hosts, uint32_t thread)
{
    return hosts->threads.at[thread].history.count > hosts->threads.at[thread].trim_at;
}

/* Bounds a thread's history, given the times, in order, at which the GPUs' next gaps can begin. It
 * drops what precedes them all. If much is left, it adds up alike states between those times, which
 * keeps each state's total and loses their order. */
void hosts_trim(struct hosts *hosts, uint32_t thread, const int64_t *gap_starts, size_t count);
