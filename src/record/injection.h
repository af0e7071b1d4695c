/* Getting the probe into the job: the socket that it calls, and the variables that load it. */
#pragma once

#include "base/buffer.h"
#include "probe/layout.h"

struct injection {
    unsigned parts;    /* of enum probe_part; 0 for no probe */
    unsigned insisted; /* those that the user named */
    int64_t delay;     /* from the job's start */
    int64_t duration;  /* after that; 0 for no limit */
    enum probe_trigger trigger;
    const char *range;

    /* injection_open() sets these. */
    int listener;
    int backlog; /* the listener queues one caller more than this */
    char socket[48];
    bool cycles;
    struct buffer folder; /* of the probe's libraries */
};

/* The part with this name in `--trace`, or 0. */
unsigned injection_part_named(const char *name);
void injection_list_parts(unsigned parts, struct buffer *out);

/* On failure there are no parts left, and the job can run without them. */
bool injection_open(struct injection *injection, struct error *error);

/* Gives up any part whose variable is another tool's. Fails, naming one, if it did. */
bool injection_yield(struct injection *injection, struct error *error);

/* Sets this process's environment for a job that begins at this time. */
void injection_apply(const struct injection *injection, int64_t began);

/* The span of the timeline in which events must begin. */
int64_t injection_from(const struct injection *injection, int64_t began);
int64_t injection_until(const struct injection *injection, int64_t began);
