/* The tracks of a timeline, and the processes, ranks and GPUs that they belong to. Each is numbered
 * from 0, so that a pass can keep its state in an array. The same pid or rank in another file is
 * another process or rank, since the file may be of another host or run. */
#pragma once

#include "model/track.h"

#define NO_GPU UINT32_MAX

struct timeline_track {
    struct track id;
    int file;
    uint32_t process; /* in `processes` */
    uint32_t rank;    /* in `ranks` */
    uint32_t gpu;     /* in `gpus`, for a stream on a known GPU; otherwise NO_GPU */
};

struct timeline_process {
    uint32_t main_thread; /* the track whose thread id is the pid, or TRACK_ABSENT */
};

struct timeline_rank {
    int file;
    int rank; /* 0 for events that have none */
};

/* A zeroed set is empty, and at file 0. */
struct tracks {
    ARRAY(struct timeline_track) list;
    ARRAY(struct timeline_process) processes;
    ARRAY(struct timeline_rank) ranks;
    ARRAY(int) gpus; /* their device ids */

    int file;
    struct track_table file_tracks, file_processes; /* those of the present file */
    struct map ranks_by_key, gpus_by_device;
};

void tracks_begin_file(struct tracks *tracks, int file);

/* Returns the number of a track of the present file, adding the track if it is new. */
uint32_t tracks_add(struct tracks *tracks, struct track id);

void tracks_free(struct tracks *tracks);
