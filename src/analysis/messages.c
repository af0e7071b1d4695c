#include "analysis/messages.h"

#include "analysis/tally.h"

enum {
    ROUTES_MAX = 1 << 20,
    HALVES_MAX = 1 << 22,
    CHANNELS_MAX = 1 << 21,
    CALLS_MAX = 1 << 20,
    ROUNDS_MAX = 100
};

static struct route *reach_route(struct messages *messages, int from, int to)
{
    const int64_t *place = map_find(&messages->route_places, map_key(from, to));

    if (place)
        return &messages->routes.at[*place];
    messages->overflowed |= messages->routes.count == ROUTES_MAX;
    if (messages->routes.count == ROUTES_MAX)
        return NULL;
    *map_reach(&messages->route_places, map_key(from, to)) = (int64_t)messages->routes.count;
    ARRAY_PUSH(messages->routes, (struct route){from, to, .quickest = INT64_MAX});
    return &messages->routes.at[messages->routes.count - 1];
}

/* Of several messages that one call waits for, only the latest kept it waiting. */
static int64_t beyond_other_waits(struct messages *messages, int rank, int64_t call_start,
                                  int64_t wait)
{
    if (messages->call_waits.count == CALLS_MAX)
        map_clear(&messages->call_waits);
    int64_t *longest =
        map_reach(&messages->call_waits, ((uint64_t)call_start * 1000003 + (uint64_t)rank) >> 1);
    int64_t more = MAX(wait - *longest, 0);

    *longest += more;
    return more;
}

static void pair(struct messages *messages, struct ranks *ranks, struct route *route,
                 const struct half *send, const struct half *receive)
{
    int64_t wait = MIN(send->start, receive->end) - receive->start;

    route->quickest = MIN(route->quickest, receive->end - send->start);
    if (wait > 0 && receive->shares_call)
        wait = beyond_other_waits(messages, route->to, receive->start, wait);
    if (wait <= 0)
        return;
    tally_grow(&ranks_reach(ranks, route->to)->sender_wait, wait);
    tally_grow(&ranks_reach(ranks, route->from)->caused_wait, wait);
}

static void set_waiting(struct messages *messages, uint64_t channel, int64_t *newest,
                        struct half half)
{
    uint32_t place = messages->spare ? messages->spare - 1 : (uint32_t)messages->halves.count;

    if (place == HALVES_MAX || (!newest && messages->channels.count == CHANNELS_MAX)) {
        messages->overflowed = true;
        return;
    }
    ARRAY_REACH(messages->halves, place);
    struct half *halves = messages->halves.at;
    messages->spare = halves[place].next;
    halves[place] = half;
    halves[place].next = newest ? halves[*newest].next : place;
    if (newest)
        halves[*newest].next = place;
    *(newest ? newest : map_reach(&messages->channels, channel)) = place;
}

static struct half take_oldest(struct messages *messages, uint64_t channel, uint32_t newest)
{
    struct half *halves = messages->halves.at;
    uint32_t place = halves[newest].next;
    struct half oldest = halves[place];

    halves[newest].next = oldest.next;
    if (place == newest)
        map_remove(&messages->channels, channel);
    halves[place].next = messages->spare;
    messages->spare = place + 1;
    return oldest;
}

void messages_add(struct messages *messages, struct ranks *ranks, const struct event *event,
                  int rank)
{
    struct half half = {event->start, event->end, 0, event->flags & EVENT_SENDS,
                        event->kind == EVENT_MESSAGE};
    struct route *route = event->mpi.peer < 0
                              ? NULL
                              : reach_route(messages, half.sends ? rank : event->mpi.peer,
                                            half.sends ? event->mpi.peer : rank);

    if (half.sends) {
        ranks_reach(ranks, rank)->messages++;
        tally_grow(&ranks_reach(ranks, rank)->message_bytes, MAX(event->bytes, 0));
    }
    if (route && half.sends) {
        route->count++;
        tally_grow(&route->bytes, MAX(event->bytes, 0));
    }
    /* Once a half has been lost, later ones would find the wrong partners. */
    if (!route || messages->overflowed)
        return;

    uint64_t envelope =
        map_key(event->mpi.communicator, event->mpi.tag) * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t channel = (envelope ^ (uint64_t)(route - messages->routes.at) << 1) >> 1;
    int64_t *newest = map_find(&messages->channels, channel);
    if (!newest || messages->halves.at[*newest].sends == half.sends) {
        set_waiting(messages, channel, newest, half);
        return;
    }
    struct half other = take_oldest(messages, channel, (uint32_t)*newest);
    pair(messages, ranks, route, half.sends ? &half : &other, half.sends ? &other : &half);
}

/* Bellman and Ford's relaxation. It would not settle if the clocks drifted too, hence the limit. */
void messages_find_delays(const struct messages *messages, struct map *delays)
{
    bool changed = true;

    for (int round = 0; changed && round < ROUNDS_MAX; round++) {
        changed = false;
        FOR_EACH(route, messages->routes) {
            int64_t sender = *map_reach(delays, (uint64_t)route->from),
                    *receiver = map_reach(delays, (uint64_t)route->to);
            if (route->quickest >= sender - *receiver || route->from == route->to ||
                route->quickest < -INT64_MAX / 4 / ROUNDS_MAX / ROUTES_MAX)
                continue;
            *receiver = sender - route->quickest;
            changed = true;
        }
    }
    if (changed)
        map_clear(delays);
}

static int compare_routes(const void *a, const void *b)
{
    const struct route *x = a, *y = b;

    if (x->bytes != y->bytes)
        return x->bytes < y->bytes ? 1 : -1;
    return x->from != y->from ? x->from - y->from : x->to - y->to;
}

void messages_finish(struct messages *messages)
{
    size_t kept = 0;

    FOR_EACH(route, messages->routes) {
        if (route->count > 0)
            messages->routes.at[kept++] = *route;
    }
    messages->routes.count = kept;
    if (kept > 0)
        qsort(messages->routes.at, kept, sizeof(struct route), compare_routes);
}

void messages_free(struct messages *messages)
{
    free(messages->routes.at);
    free(messages->halves.at);
    map_free(&messages->route_places);
    map_free(&messages->channels);
    map_free(&messages->call_waits);
}
