/* Accepts connections for evhttp, and bounds their number and what is queued for them, which evhttp
 * does not. */
#pragma once

#include <event2/http.h>

#include "base/error.h"

enum { LISTENER_CONNECTIONS_MAX = 512 };

struct listener;

/* Tries `tries` ports from `*port` on, and sets it to the one that it got. Port 0 is any. */
struct listener *listener_open(struct event_base *base, struct evhttp *http, const char *address,
                               int *port, int tries, struct error *error);

/* To be called after evhttp_free(). */
void listener_close(struct listener *listener);

/* Says that the request was authorised, so that its connection may stay. */
void listener_admit(struct listener *listener, struct evhttp_request *request);

/* Says that the request's reply is shared, and so takes no room. */
void listener_exempt(struct listener *listener, struct evhttp_request *request);

/* Whether little enough is queued, for all connections together, to add a large reply. */
bool listener_has_room(const struct listener *listener);

/* To be called at least once a second. It closes the connections that were not admitted in time
 * and, while there is no room, those that have stopped reading. */
void listener_sweep(struct listener *listener);
