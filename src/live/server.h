/* The web server: the dashboard's pages, their event streams, the report and /metrics. Its own
 * thread reads no file. */
#pragma once

#include "live/details.h"
#include "live/window.h"

struct server_options {
    const char *address;
    int port; /* server_new() sets it to the one that it got */
    int ports_to_try;
    const char *token; /* NULL if none is needed */
    struct window *window;
    bool (*update)(void *state); /* precedes each push to the pages */
    detail_reader *read_detail;
    void *state; /* for those two */
};

struct server;

struct server *server_new(struct server_options *options, struct error *error);

/* Returns on SIGINT or SIGTERM, or once `update` has returned false. */
void server_run(struct server *server);
void server_free(struct server *server);
