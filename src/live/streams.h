/* Pushes the window to pages, as server-sent events. A page that does not keep up is disconnected.
 */
#pragma once

#include <event2/http.h>

#include "live/listener.h"
#include "live/window.h"

struct stream;

/* Zero it and set `window` and `listener`. */
struct streams {
    struct window *window;
    const struct listener *listener;
    ARRAY(struct stream *) list;
    struct buffer status, message;
    int generation; /* the window's when `status` was made */
    int64_t status_due;
    int statuses;  /* how often `status` has changed */
    int64_t spent; /* on whole histories, since the last push began */
};

void streams_add(struct streams *streams, struct evhttp_request *request,
                 const struct evkeyvalq *query);

/* Sends each page what has changed. */
void streams_push(struct streams *streams);

/* To be called before evhttp_free(). */
void streams_free(struct streams *streams);
