#include "live/listener.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netdb.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

#define ADMISSION_TIMEOUT (10 * SECOND)

#define STALLED SECOND /* for so long, a viewer has taken nothing of what is queued for it */

enum {
    UNREAD_MAX = 1 << 16,
    SOCKET_BUFFER = 128 << 10, /* or the kernel would take megabytes for each viewer */
    BACKLOGS_MAX = 32 << 20,
};

struct connection {
    struct bufferevent *events;
    int64_t deadline; /* TIME_MAX once admitted */
    size_t backlog;   /* at the last sweep */
    int64_t moved;    /* when that was last seen to be empty, or to shrink */
    bool is_exempt;
};

struct listener {
    struct evconnlistener *acceptor;
    ARRAY(struct connection) connections;
};

/* The listener holds a reference to each connection. evhttp has let go of one when its callbacks
 * are gone. */
static bool is_closed(const struct connection *connection)
{
    bufferevent_event_cb on_event;

    bufferevent_getcb(connection->events, NULL, NULL, &on_event, NULL);
    return on_event == NULL;
}

/* At the limit, the older half of the connections that have not been admitted are closed, so that
 * they cannot keep others out. */
static void sweep(struct listener *listener, int64_t now)
{
    size_t kept = 0, waiting = 0;

    FOR_EACH(connection, listener->connections) {
        if (is_closed(connection)) {
            bufferevent_decref(connection->events);
            continue;
        }
        waiting += connection->deadline != TIME_MAX;
        listener->connections.at[kept++] = *connection;
    }
    listener->connections.count = kept;
    size_t to_evict = kept + 1 >= LISTENER_CONNECTIONS_MAX ? (waiting + 1) / 2 : 0;
    FOR_EACH(connection, listener->connections) {
        if (connection->deadline == TIME_MAX || (now < connection->deadline && to_evict == 0))
            continue;
        shutdown(bufferevent_getfd(connection->events), SHUT_RDWR);
        to_evict -= to_evict > 0;
    }
}

static size_t backlog_of(const struct connection *connection)
{
    return connection->is_exempt ? 0
                                 : evbuffer_get_length(bufferevent_get_output(connection->events));
}

bool listener_has_room(const struct listener *listener)
{
    size_t backlogs = 0;

    FOR_EACH(connection, listener->connections)
        backlogs += backlog_of(connection);
    return backlogs < BACKLOGS_MAX;
}

static void cut_off_stalled(struct listener *listener, int64_t now)
{
    bool has_room = listener_has_room(listener);

    FOR_EACH(connection, listener->connections) {
        size_t backlog = backlog_of(connection);
        if (backlog < connection->backlog || connection->backlog == 0)
            connection->moved = now;
        connection->backlog = backlog;
        if (!has_room && now - connection->moved > STALLED)
            shutdown(bufferevent_getfd(connection->events), SHUT_RDWR);
    }
}

void listener_sweep(struct listener *listener)
{
    sweep(listener, clock_now());
    cut_off_stalled(listener, clock_now());
    if (listener->connections.count < LISTENER_CONNECTIONS_MAX)
        evconnlistener_enable(listener->acceptor);
}

static struct bufferevent *accept_connection(struct event_base *base, void *context)
{
    struct listener *listener = context;
    struct bufferevent *events =
        memory_checked(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));

    sweep(listener, clock_now());
    bufferevent_setwatermark(events, EV_READ, 0, UNREAD_MAX);
    bufferevent_incref(events);
    ARRAY_PUSH(listener->connections,
               (struct connection){events, .deadline = clock_now() + ADMISSION_TIMEOUT});
    if (listener->connections.count >= LISTENER_CONNECTIONS_MAX)
        evconnlistener_disable(listener->acceptor);
    return events;
}

static struct bufferevent *events_of(struct evhttp_request *request)
{
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
}

void listener_admit(struct listener *listener, struct evhttp_request *request)
{
    struct bufferevent *events = events_of(request);

    setsockopt(bufferevent_getfd(events), SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER},
               sizeof(int));
    FOR_EACH(connection, listener->connections)
        connection->deadline = connection->events == events ? TIME_MAX : connection->deadline;
}

void listener_exempt(struct listener *listener, struct evhttp_request *request)
{
    FOR_EACH(connection, listener->connections)
        connection->is_exempt |= connection->events == events_of(request);
}

/* Accepting has failed, as when descriptors run out. Trying again at once would spin. */
static void pause_accepting(struct evconnlistener *acceptor, void *context)
{
    (void)context;
    evconnlistener_disable(acceptor);
}

static in_port_t *port_in(struct sockaddr *address)
{
    return address->sa_family == AF_INET6 ? &((struct sockaddr_in6 *)address)->sin6_port
                                          : &((struct sockaddr_in *)address)->sin_port;
}

static struct evconnlistener *listen_on(struct event_base *base, struct addrinfo *place, int *port,
                                        int tries)
{
    struct evconnlistener *acceptor = NULL;

    errno = EADDRINUSE;
    for (int next = *port; !acceptor && errno == EADDRINUSE && next < *port + tries; next++) {
        *port_in(place->ai_addr) = htons((uint16_t)next);
        acceptor = evconnlistener_new_bind(
            base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
            SOMAXCONN, place->ai_addr, (int)place->ai_addrlen);
    }
    if (acceptor &&
        getsockname(evconnlistener_get_fd(acceptor), place->ai_addr, &place->ai_addrlen) == 0)
        *port = ntohs(*port_in(place->ai_addr));
    return acceptor;
}

struct listener *listener_open(struct event_base *base, struct evhttp *http, const char *address,
                               int *port, int tries, struct error *error)
{
    struct addrinfo *places;
    int failure =
        getaddrinfo(address, "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);

    if (failure) {
        error_set(error, "cannot listen on %s: %s", address, gai_strerror(failure));
        return NULL;
    }
    struct evconnlistener *acceptor = listen_on(base, places, port, tries);
    if (!acceptor)
        error_set(error, "cannot listen on %s port %d: %s", address, *port, strerror(errno));
    freeaddrinfo(places);
    if (!acceptor)
        return NULL;

    struct listener *listener = memory_new(sizeof *listener);
    listener->acceptor = acceptor;
    evconnlistener_set_error_cb(acceptor, pause_accepting);
    memory_checked(evhttp_bind_listener(http, acceptor));
    evhttp_set_bevcb(http, accept_connection, listener);
    return listener;
}

void listener_close(struct listener *listener)
{
    FOR_EACH(connection, listener->connections)
        bufferevent_decref(connection->events);
    free(listener->connections.at);
    free(listener);
}
