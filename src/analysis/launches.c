#include "analysis/launches.h"

#include <string.h>

#include "base/clock.h"

enum {
    LINKS_PER_GENERATION = 1 << 17, /* far more than a driver lets a process queue */
    PATHS_MAX = 1 << 19,
    OPEN_MAX = 256,
};

uint32_t launches_lane(struct launches *launches, const struct event *event)
{
    bool on_gpu = event_is_on_gpu(event);
    uint64_t key = map_key((int32_t)((uint32_t)event->pid ^ (uint32_t)event->rank << 22),
                           on_gpu ? ~event->device : event->track & INT32_MAX);
    int64_t *number = map_reach(&launches->lanes_by_key, key);

    if (*number == 0) {
        ARRAY_PUSH(launches->lanes, (struct lane){.pid = (int32_t)(key >> 32),
                                                  .main_thread = event->pid & INT32_MAX,
                                                  .device = on_gpu ? event->device : -1});
        *number = (int64_t)launches->lanes.count;
    }
    return (uint32_t)*number - 1;
}

/* Start/end ranges, and those of different domains, need not nest. */
static void drop_ended(struct lane *lane, int64_t now)
{
    size_t kept = 0;

    FOR_EACH(range, lane->open) {
        if (range->end <= now)
            continue;
        if (range != &lane->open.at[kept]) {
            lane->open.at[kept] = *range;
            lane->open.at[kept].path = 0;
        }
        kept++;
    }
    lane->open.count = kept;
}

static void open_range(struct lane *lane, const struct span *span)
{
    while (lane->open.count > 0 && lane->open.at[lane->open.count - 1].end <= span->start)
        lane->open.count--;
    if (lane->open.count == OPEN_MAX)
        drop_ended(lane, span->start);
    if (lane->open.count < OPEN_MAX)
        ARRAY_PUSH(lane->open,
                   (struct open_span){span->start, span->end, span->row, span->folded, 0});
}

static void close_range(struct lane *lane, const struct span *span)
{
    FOR_EACH(range, lane->open) {
        if (range->start == span->end && range->row == span->row && range->end > span->start) {
            range->end = span->start;
            return;
        }
    }
}

static uint32_t extend_path(struct launches *launches, uint32_t parent,
                            const struct open_span *range)
{
    uint64_t key = (uint64_t)parent << 40 | (uint64_t)range->row << 20 | range->folded;
    const int64_t *known = map_find(&launches->paths_by_key, key);

    if (known || launches->paths.count == PATHS_MAX)
        return known ? (uint32_t)*known : parent;
    *map_reach(&launches->paths_by_key, key) = (int64_t)launches->paths.count;
    ARRAY_PUSH(launches->paths, (struct path){parent, range->row, range->folded, 0, 0});
    return (uint32_t)launches->paths.count - 1;
}

static uint32_t present_path(struct launches *launches, struct lane *lane, int64_t now)
{
    uint32_t path = 0;

    drop_ended(lane, now);
    FOR_EACH(range, lane->open)
        path = range->path = range->path ? range->path : extend_path(launches, path, range);
    return path;
}

/* PyTorch runs a backward pass on a thread of its own, while the step's ranges are open on the
 * main one. */
static uint32_t launch_path(struct launches *launches, struct lane *lane, int64_t now)
{
    uint32_t path = present_path(launches, lane, now);
    const int64_t *number =
        path ? NULL : map_find(&launches->lanes_by_key, map_key(lane->pid, lane->main_thread));

    return number ? present_path(launches, &launches->lanes.at[*number - 1], now) : path;
}

static void set_aside(struct launches *launches, const struct recent_link *link)
{
    if (launches->links[0].count >= LINKS_PER_GENERATION) {
        struct map oldest = launches->links[1];
        map_clear(&oldest);
        launches->links[1] = launches->links[0];
        launches->links[0] = oldest;
    }
    *map_reach(&launches->links[0], link->key) = (int64_t)link->value * 2 + link->graph;
}

/* Only work looks among the links set aside: its launch is never far behind it. */
static struct recent_link *reach_link(struct launches *launches, const struct span *span)
{
    int32_t pid = launches->lanes.at[span->lane].pid;
    uint64_t key = map_key(pid, (int32_t)span->link);
    struct recent_link *link =
        &launches->recent[(span->link + (uint32_t)pid * 2654435761U) % RECENT_LINKS];

    if (link->key == key)
        return link;
    if (link->value > 0 && (!link->spent || link->graph))
        set_aside(launches, link);
    *link = (struct recent_link){.key = key};
    for (size_t i = 0; span->kind != SPAN_LAUNCH && !link->value && i < LENGTH(launches->links);
         i++) {
        const int64_t *kept = map_find(&launches->links[i], key);
        if (kept)
            *link = (struct recent_link){key, *kept / 2, false, *kept % 2};
    }
    return link;
}

static void add_work(struct launches *launches, uint32_t path, int64_t time)
{
    tally_grow(&launches->paths.at[path].gpu_time, time);
    launches->paths.at[path].gpu_count++;
}

static void take_launch(struct launches *launches, struct lane *lane, const struct span *span)
{
    uint32_t path = launch_path(launches, lane, span->start);
    struct recent_link *link = reach_link(launches, span);

    if (link->value < 0) {
        add_work(launches, path, -link->value);
        launches->early++;
    }
    *link = (struct recent_link){link->key, path + 1, link->value < 0, span->folded};
}

static uint32_t take_work(struct launches *launches, const struct span *span)
{
    struct recent_link *link = reach_link(launches, span);
    int64_t time = span->end - span->start;

    if (link->value <= 0) {
        link->value = MAX(link->value - time, -TIME_MAX / 4);
        return 0;
    }
    link->spent = true;
    add_work(launches, (uint32_t)link->value - 1, time);
    return (uint32_t)link->value - 1;
}

uint32_t launches_take(struct launches *launches, const struct span *span)
{
    struct lane *lane = &launches->lanes.at[span->lane];

    if (launches->paths.count == 0)
        ARRAY_PUSH(launches->paths, (struct path){0});
    if (span->kind == SPAN_RANGE)
        open_range(lane, span);
    else if (span->kind == SPAN_CLOSE)
        close_range(lane, span);
    else if (span->kind == SPAN_LAUNCH)
        take_launch(launches, lane, span);
    else if (span->link)
        return take_work(launches, span);
    return 0;
}

void launches_forget_processes(struct launches *launches)
{
    FOR_EACH(lane, launches->lanes)
        free(lane->open.at);
    launches->lanes.count = 0;
    if (launches->lanes_by_key.count > 0)
        memset(launches->recent, 0, sizeof launches->recent);
    map_clear(&launches->lanes_by_key);
    map_clear(&launches->links[0]);
    map_clear(&launches->links[1]);
}

static void add_to_row(struct ledger_row *row, const struct path *path)
{
    tally_grow(&row->gpu_time, path->gpu_time);
    row->gpu_count += path->gpu_count;
}

void launches_settle(const struct launches *launches, struct ledger *ranges, struct ledger *folded)
{
    FOR_EACH(path, launches->paths) {
        for (const struct path *on = path; path->gpu_count && on != launches->paths.at;
             on = &launches->paths.at[on->parent]) {
            add_to_row(ranges->rows.at[on->row], path);
            add_to_row(folded->rows.at[on->folded], path);
        }
    }
}

void launches_free(struct launches *launches)
{
    launches_forget_processes(launches);
    free(launches->lanes.at);
    free(launches->paths.at);
    map_free(&launches->lanes_by_key);
    map_free(&launches->paths_by_key);
    map_free(&launches->links[0]);
    map_free(&launches->links[1]);
}
