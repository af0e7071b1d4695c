/* A track is one thread of a process, or one stream of a GPU as one process uses it. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "model/event.h"

#define TRACK_ABSENT UINT32_MAX

/* Two tracks are the same only if all their fields are. Any value is allowed in each. */
struct track {
    int32_t rank;
    int32_t pid;
    int32_t id;     /* of the thread or the stream */
    int32_t device; /* a stream's GPU; -1 for a thread, or if it is unknown */
    bool is_stream;
};

static inline struct track track_of_thread(int32_t rank, int32_t pid, int32_t thread)
{
    return (struct track){rank, pid, thread, -1, false};
}

static inline struct track event_track(const struct event *event)
{
    if (event_is_on_gpu(event))
        return (struct track){event->rank, event->pid, event->track, event->device, true};
    return track_of_thread(event->rank, event->pid, event->track);
}

static inline bool track_equal(struct track a, struct track b)
{
    return a.id == b.id && a.pid == b.pid && a.rank == b.rank && a.device == b.device &&
           a.is_stream == b.is_stream;
}

/* Orders by rank and pid, then threads before streams, then by device and id. */
int track_compare(struct track a, struct track b);

/* A set of tracks, numbered from 0 as they are added. A zeroed table is empty. */
struct track_table {
    ARRAY(struct track) list;
    struct map by_hash;
};

/* Returns the track's number, or TRACK_ABSENT. */
uint32_t track_table_find(const struct track_table *table, struct track track);

/* Returns the track's number, adding the track if it is new. */
uint32_t track_table_add(struct track_table *table, struct track track);

void track_table_free(struct track_table *table);
