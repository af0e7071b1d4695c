/* Listens, and bounds the connections, which evhttp does not count. It holds a reference to each,
 * and knows that evhttp has let go of one when its callbacks are gone. */
#pragma once

#include <event2/http.h>

#include "base/error.h"

enum { DOOR_CONNECTIONS_MAX = 512 };

struct door;

/* Tries `tries` ports from `*port` on, and sets it to the one it got. Port 0 is any. */
struct door *door_open(struct event_base *base, struct evhttp *http, const char *address, int *port,
                       int tries, struct error *error);

/* After evhttp_free(). */
void door_close(struct door *door);

/* Its request was allowed, so the connection may stay. */
void door_admit(struct door *door, struct evhttp_request *request);

/* To be called about once a second. It hangs up on those that were not admitted in time. */
void door_sweep(struct door *door);
