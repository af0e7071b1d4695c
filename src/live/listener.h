/* Accepts connections for evhttp, and bounds their number, which evhttp does not. A connection that
 * makes no authorised request in time is closed. */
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

/* To be called about once a second. It closes the connections that were not admitted in time. */
void listener_sweep(struct listener *listener);
