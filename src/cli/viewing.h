/* The wiring for `serve` and `top`: a window on this host, or on the paths of the command line. */
#pragma once

#include "cli/inputs.h"
#include "live/window.h"
#include "record/live_sampler.h"
#include "source/following.h"

struct viewing {
    struct job_view view;
    struct input_options options;
    struct window *window;
    struct live_sampler *sampler; /* for this host */
    struct following *following;  /* for paths */
};

/* The options' interval is the time between updates, as well as that of a log that has no times. */
bool viewing_open(struct viewing *viewing, char *const *paths, size_t count,
                  const struct input_options *options, struct error *error);

/* These take a struct viewing. */
void viewing_update(void *state);
bool viewing_replay(void *state, struct sink *sink, struct error *error);

/* Ends the process. */
_Noreturn void viewing_exit(struct viewing *viewing, bool succeeded, const struct error *error);
