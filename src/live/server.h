/* The web server: the dashboard's pages, their event streams, and /metrics. It has one thread. */
#pragma once

#include "live/window.h"

struct server_options {
    const char *address;
    int port; /* server_new() sets it to the one that it got */
    int ports_to_try;
    const char *token; /* NULL if none is needed */
    struct window *window;
    void (*update)(void *state); /* brings the window up to date */
    /* Replays a finished job for a report. It fails, saying why, while the job goes on. */
    bool (*replay)(void *state, struct sink *sink, struct error *error);
    void *state; /* for those two */
};

struct server;

struct server *server_new(struct server_options *options, struct error *error);

/* Returns on SIGINT or SIGTERM. */
void server_run(struct server *server);
void server_free(struct server *server);
