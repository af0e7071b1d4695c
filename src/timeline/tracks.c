#include "timeline/tracks.h"

static void forget_file(struct tracks *tracks)
{
    track_table_free(&tracks->file_tracks);
    track_table_free(&tracks->file_processes);
    tracks->file_tracks = tracks->file_processes = (struct track_table){0};
}

void tracks_begin_file(struct tracks *tracks, int file)
{
    forget_file(tracks);
    tracks->file = file;
}

static uint32_t add_process(struct tracks *tracks, struct track id)
{
    size_t first = tracks->processes.count - tracks->file_processes.list.count;
    size_t number =
        first + track_table_add(&tracks->file_processes, track_of_thread(id.rank, id.pid, id.pid));

    if (number == tracks->processes.count)
        ARRAY_PUSH(tracks->processes, (struct timeline_process){TRACK_ABSENT});
    return (uint32_t)number;
}

static uint32_t add_rank(struct tracks *tracks, int rank)
{
    int64_t *count = map_get_or_add(&tracks->ranks_by_key, map_key(tracks->file, rank));

    if (*count == 0) {
        ARRAY_PUSH(tracks->ranks, (struct timeline_rank){tracks->file, rank});
        *count = (int64_t)tracks->ranks.count;
    }
    return (uint32_t)*count - 1;
}

static uint32_t add_gpu(struct tracks *tracks, int device)
{
    int64_t *count = map_get_or_add(&tracks->gpus_by_device, (uint64_t)device);

    if (*count == 0) {
        ARRAY_PUSH(tracks->gpus, device);
        *count = (int64_t)tracks->gpus.count;
    }
    return (uint32_t)*count - 1;
}

uint32_t tracks_add(struct tracks *tracks, struct track id)
{
    size_t first = tracks->list.count - tracks->file_tracks.list.count;
    uint32_t number = (uint32_t)(first + track_table_add(&tracks->file_tracks, id));

    if (number < tracks->list.count)
        return number;
    struct timeline_track track = {id, tracks->file, add_process(tracks, id),
                                   add_rank(tracks, MAX(id.rank, 0)),
                                   id.device >= 0 ? add_gpu(tracks, id.device) : NO_GPU};
    if (!id.is_stream && id.id == id.pid)
        tracks->processes.at[track.process].main_thread = number;
    ARRAY_PUSH(tracks->list, track);
    return number;
}

void tracks_free(struct tracks *tracks)
{
    forget_file(tracks);
    free(tracks->list.at);
    free(tracks->processes.at);
    free(tracks->ranks.at);
    free(tracks->gpus.at);
    map_free(&tracks->ranks_by_key);
    map_free(&tracks->gpus_by_device);
}
