#include "model/track.h"

int track_compare(struct track a, struct track b)
{
    const int32_t x[] = {a.rank, a.pid, a.is_stream, a.device, a.id},
                  y[] = {b.rank, b.pid, b.is_stream, b.device, b.id};

    for (size_t i = 0; i < LENGTH(x); i++) {
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    }
    return 0;
}

/* Tracks with one hash take the keys that follow it. Leaves `key` at the track's, or a free one. */
static uint32_t look_up(const struct track_table *table, struct track track, uint64_t *key)
{
    *key = map_mix(map_mix(0, map_key(track.pid, track.id)), map_key(track.rank, track.device));
    for (const int64_t *number; (number = map_find(&table->by_hash, *key)); ++*key) {
        if (track_equal(table->list.at[*number], track))
            return (uint32_t)*number;
    }
    return TRACK_ABSENT;
}

uint32_t track_table_find(const struct track_table *table, struct track track)
{
    uint64_t key;
    return look_up(table, track, &key);
}

uint32_t track_table_add(struct track_table *table, struct track track)
{
    uint64_t key;
    uint32_t number = look_up(table, track, &key);

    if (number != TRACK_ABSENT)
        return number;
    *map_get_or_add(&table->by_hash, key) = (int64_t)table->list.count;
    ARRAY_PUSH(table->list, track);
    return (uint32_t)table->list.count - 1;
}

void track_table_free(struct track_table *table)
{
    free(table->list.at);
    map_free(&table->by_hash);
    *table = (struct track_table){0};
}
