#include "live/door.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netdb.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

#define PATIENCE (10 * SECOND)

enum { UNREAD_MAX = 1 << 16 };

struct visitor {
    struct bufferevent *connection;
    int64_t deadline; /* TIME_MAX once admitted */
};

struct door {
    struct evconnlistener *listener;
    ARRAY(struct visitor) visitors;
};

static bool has_left(const struct visitor *visitor)
{
    bufferevent_event_cb on_event;

    bufferevent_getcb(visitor->connection, NULL, NULL, &on_event, NULL);
    return on_event == NULL;
}

/* Those still at the door when it is full lose their place, so they cannot keep others out. */
static void sweep(struct door *door, int64_t now)
{
    size_t kept = 0, waiting = 0;

    FOR_EACH(visitor, door->visitors) {
        if (has_left(visitor)) {
            bufferevent_decref(visitor->connection);
            continue;
        }
        waiting += visitor->deadline != TIME_MAX;
        door->visitors.at[kept++] = *visitor;
    }
    door->visitors.count = kept;
    size_t to_evict = kept + 1 >= DOOR_CONNECTIONS_MAX ? (waiting + 1) / 2 : 0;
    FOR_EACH(visitor, door->visitors) {
        if (visitor->deadline == TIME_MAX || (now < visitor->deadline && to_evict == 0))
            continue;
        shutdown(bufferevent_getfd(visitor->connection), SHUT_RDWR);
        to_evict -= to_evict > 0;
    }
}

void door_sweep(struct door *door)
{
    sweep(door, clock_now());
    if (door->visitors.count < DOOR_CONNECTIONS_MAX)
        evconnlistener_enable(door->listener);
}

static struct bufferevent *let_in(struct event_base *base, void *state)
{
    struct door *door = state;
    struct bufferevent *connection =
        memory_checked(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));

    sweep(door, clock_now());
    bufferevent_setwatermark(connection, EV_READ, 0, UNREAD_MAX);
    bufferevent_incref(connection);
    ARRAY_PUSH(door->visitors, (struct visitor){connection, clock_now() + PATIENCE});
    if (door->visitors.count >= DOOR_CONNECTIONS_MAX)
        evconnlistener_disable(door->listener);
    return connection;
}

void door_admit(struct door *door, struct evhttp_request *request)
{
    struct bufferevent *connection =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));

    FOR_EACH(visitor, door->visitors)
        visitor->deadline = visitor->connection == connection ? TIME_MAX : visitor->deadline;
}

/* As when descriptors run out. Trying again at once would spin. */
static void rest(struct evconnlistener *listener, void *state)
{
    (void)state;
    evconnlistener_disable(listener);
}

static in_port_t *port_in(struct sockaddr *address)
{
    return address->sa_family == AF_INET6 ? &((struct sockaddr_in6 *)address)->sin6_port
                                          : &((struct sockaddr_in *)address)->sin_port;
}

static struct evconnlistener *listen_on(struct event_base *base, struct addrinfo *place, int *port,
                                        int tries)
{
    struct evconnlistener *listener = NULL;

    errno = EADDRINUSE;
    for (int next = *port; !listener && errno == EADDRINUSE && next < *port + tries; next++) {
        *port_in(place->ai_addr) = htons((uint16_t)next);
        listener = evconnlistener_new_bind(
            base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
            SOMAXCONN, place->ai_addr, (int)place->ai_addrlen);
    }
    if (listener &&
        getsockname(evconnlistener_get_fd(listener), place->ai_addr, &place->ai_addrlen) == 0)
        *port = ntohs(*port_in(place->ai_addr));
    return listener;
}

struct door *door_open(struct event_base *base, struct evhttp *http, const char *address, int *port,
                       int tries, struct error *error)
{
    struct addrinfo *places;
    int failure =
        getaddrinfo(address, "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);

    if (failure) {
        error_set(error, "cannot listen on %s: %s", address, gai_strerror(failure));
        return NULL;
    }
    struct evconnlistener *listener = listen_on(base, places, port, tries);
    if (!listener)
        error_set(error, "cannot listen on %s port %d: %s", address, *port, strerror(errno));
    freeaddrinfo(places);
    if (!listener)
        return NULL;

    struct door *door = memory_new(sizeof *door);
    door->listener = listener;
    evconnlistener_set_error_cb(listener, rest);
    memory_checked(evhttp_bind_listener(http, listener));
    evhttp_set_bevcb(http, let_in, door);
    return door;
}

void door_close(struct door *door)
{
    FOR_EACH(visitor, door->visitors)
        bufferevent_decref(visitor->connection);
    free(door->visitors.at);
    free(door);
}
