#include "analysis/ranks/messages.h"

#include "analysis/stats/sums.h"

enum {
    ROUTES_MAX = 1 << 20,
    UNMATCHED_MAX = 1 << 22,
    CHANNELS_MAX = 1 << 21,
    CALLS_MAX = 1 << 20,
};

static struct route *find_route(struct messages *messages, int from, int to)
{
    const int64_t *place = map_find(&messages->routes_by_ranks, map_key(from, to));

    if (place)
        return &messages->routes.at[*place];
    messages->overflowed |= messages->routes.count == ROUTES_MAX;
    if (messages->routes.count == ROUTES_MAX)
        return NULL;
    *map_get_or_add(&messages->routes_by_ranks, map_key(from, to)) =
        (int64_t)messages->routes.count;
    ARRAY_PUSH(messages->routes, (struct route){from, to, .quickest = INT64_MAX});
    return &messages->routes.at[messages->routes.count - 1];
}

/* A call that waits for several messages waits only for the latest. Returns how much this message
 * adds to the call's wait. */
static int64_t beyond_other_waits(struct messages *messages, int rank, int64_t call_start,
                                  int64_t wait)
{
    if (messages->call_waits.count == CALLS_MAX)
        map_clear(&messages->call_waits);
    int64_t *longest = map_get_or_add(&messages->call_waits,
                                      ((uint64_t)call_start * 1000003 + (uint64_t)rank) >> 1);
    int64_t more = MAX(wait - *longest, 0);

    *longest += more;
    return more;
}

static void match(struct messages *messages, struct rank_table *ranks, struct route *route,
                  const struct unmatched_message *send, const struct unmatched_message *receive)
{
    int64_t wait = MIN(send->start, receive->end) - receive->start;

    route->quickest = MIN(route->quickest, receive->end - send->start);
    if (wait > 0 && receive->shares_call)
        wait = beyond_other_waits(messages, route->to, receive->start, wait);
    if (wait <= 0)
        return;
    add_saturating(&rank_table_get(ranks, route->to)->sender_wait, wait);
    add_saturating(&rank_table_get(ranks, route->from)->caused_wait, wait);
}

static void enqueue(struct messages *messages, uint64_t channel, int64_t *newest,
                    struct unmatched_message message)
{
    uint32_t place =
        messages->first_free ? messages->first_free - 1 : (uint32_t)messages->unmatched.count;

    if (place == UNMATCHED_MAX || (!newest && messages->channels.count == CHANNELS_MAX)) {
        messages->overflowed = true;
        return;
    }
    ARRAY_EXTEND(messages->unmatched, place);
    struct unmatched_message *unmatched = messages->unmatched.at;
    messages->first_free = unmatched[place].next;
    unmatched[place] = message;
    unmatched[place].next = newest ? unmatched[*newest].next : place;
    if (newest)
        unmatched[*newest].next = place;
    *(newest ? newest : map_get_or_add(&messages->channels, channel)) = place;
}

static struct unmatched_message dequeue(struct messages *messages, uint64_t channel,
                                        uint32_t newest)
{
    struct unmatched_message *unmatched = messages->unmatched.at;
    uint32_t place = unmatched[newest].next;
    struct unmatched_message oldest = unmatched[place];

    unmatched[newest].next = oldest.next;
    if (place == newest)
        map_remove(&messages->channels, channel);
    unmatched[place].next = messages->first_free;
    messages->first_free = place + 1;
    return oldest;
}

void messages_add(struct messages *messages, struct rank_table *ranks,
                  const struct mpi_record *record, int rank, uint32_t run)
{
    struct unmatched_message message = {record->start, record->end, 0, record->sends,
                                        record->shares_call};
    struct route *route = record->peer < 0
                              ? NULL
                              : find_route(messages, message.sends ? rank : record->peer,
                                           message.sends ? record->peer : rank);

    if (route && message.sends) {
        route->count++;
        add_saturating(&route->bytes, MAX(record->bytes, 0));
    }
    /* Once one end of a message has been dropped, later ones would be matched wrongly. */
    if (!route || messages->overflowed)
        return;

    /* Communicators' numbers are hashes already, so the run is hashed into them. */
    uint32_t communicator = (uint32_t)record->communicator + run * 0x9e3779b9U;
    uint64_t envelope = map_key((int32_t)communicator, record->tag) * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t channel = (envelope ^ (uint64_t)(route - messages->routes.at) << 1) >> 1;
    int64_t *newest = map_find(&messages->channels, channel);
    if (!newest || messages->unmatched.at[*newest].sends == message.sends) {
        enqueue(messages, channel, newest, message);
        return;
    }
    struct unmatched_message other = dequeue(messages, channel, (uint32_t)*newest);
    match(messages, ranks, route, message.sends ? &message : &other,
          message.sends ? &other : &message);
}

static int compare_routes(const void *a, const void *b)
{
    const struct route *x = a, *y = b;

    if (x->bytes != y->bytes)
        return x->bytes < y->bytes ? 1 : -1;
    return x->from != y->from ? x->from - y->from : x->to - y->to;
}

void messages_sort_routes(struct messages *messages)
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
    free(messages->unmatched.at);
    map_free(&messages->routes_by_ranks);
    map_free(&messages->channels);
    map_free(&messages->call_waits);
}
