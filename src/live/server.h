/* The web server: the dashboard's pages, their stream, and /metrics. It has one thread. */
#pragma once

#include "live/window.h"

struct server_options {
    const char *address;
    int port; /* server_new() sets it to the one that it got */
    int ports_to_try;
    const char *token; /* NULL if none is needed */
    struct window *window;
    void (*update)(void *state); /* brings the window up to date */
    /* Plays a finished job once more. It fails, saying why, for anything else. */
    bool (*replay)(void *state, struct sink *sink, struct error *error);
    void *state;
};

struct server;

struct server *server_new(struct server_options *options, struct error *error);

/* Returns on SIGINT or SIGTERM. */
void server_run(struct server *server);
void server_free(struct server *server);
