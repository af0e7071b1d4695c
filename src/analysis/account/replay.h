/* Replays one process once for each remedy (result/account.h), all at the same time, to see how
 * much sooner it would end. docs/why.md gives the model.
 *
 * Whatever something waits for has ended before it begins in the real trace. So the replay can go
 * in the order of real time, and keeps only the recent launches and operations. The process's
 * threads are one host, whose clock is brought up to date at each launch and each blocking call. */
#pragma once

#include "analysis/account/hosts.h"
#include "analysis/account/replay_streams.h"
#include "analysis/stats/time_log.h"

/* A launch, with the host's clock at its start. */
struct replayed_launch {
    int64_t start, end;
    uint32_t thread, context;
    enum activity activity;
    enum remedy remedy; /* that takes the call's own time away */
    struct replay_times clock;
};

/* The waits at one context. Launches are its clock, and its period is the most that came between
 * two waits, since a loop may wait several times in one step. */
struct put_off_wait {
    uint32_t context;
    double until; /* the end of the work of the wait that is put off, in that replay */
    size_t put_off_at, last_at, period;
};

/* Zero it, and set the spool of `waits`. */
struct replay {
    /* These are its results. Each call that really waited has three entries in `waits`: its start;
     * its end, tagged with its context; and its end again, tagged by replay_copy_tag(). */
    struct leads leads;
    struct time_log waits;
    struct interval launching; /* from its first launch to its last; 0 if there was none */

    bool has_begun;
    int64_t origin;            /* replays' times count from this real time */
    int64_t now;               /* the real time that the host has reached... */
    struct replay_times clock; /* ...and what that is in each replay */
    ARRAY(struct replay_thread {
        uint32_t track;
        struct host_times times; /* at `now` */
    })
    threads;
    bool is_blocked; /* in this call, which has not returned yet: */
    struct replayed_launch blocking;
    /* Under REMEDY_SYNC, a wait is put off for one period, or until the host calls MPI.
     */
    ARRAY(struct put_off_wait) put_off;

    ARRAY(struct replayed_launch) launches; /* a ring of the latest */
    size_t launch_count, launch_hint;       /* of all; and the one that was last looked up */
    struct replay_streams streams;
    int64_t work_end;              /* the latest end of an operation... */
    struct replay_times work_ends; /* ...and that in each replay */
};

/* The copy that a wait ended with: 0 for none. Larger copies count as 1 GiB. */
static inline uint32_t replay_copy_tag(int64_t bytes, bool is_pageable)
{
    return bytes < 0 ? 0
                     : (uint32_t)MIN(bytes, (1 << 30) - 1) << 2 | (uint32_t)is_pageable << 1 | 1;
}

/* Call it with the time of the process's first slice. */
void replay_begin(struct replay *replay, int64_t time);

/* Takes a launch or a synchronizing call, which hosts_add() has just given this context. */
void replay_add_call(struct replay *replay, struct hosts *hosts, const struct slices *slices,
                     const struct slice *call, uint32_t context);

void replay_add_operation(struct replay *replay, const struct slices *slices,
                          const struct slice *operation, const struct launch *launch,
                          enum cause cause);

/* Says that the host was not traced up to this time, so no remedy can shorten that. */
void replay_skip(struct replay *replay, int64_t until);

/* Takes the end of the process's last slice. Only the results are valid afterwards, and the leads
 * are stored in the spool of `waits`. */
void replay_end(struct replay *replay, struct hosts *hosts, int64_t time);

void replay_free(struct replay *replay);
