/* The wiring for `serve` and `top`: fills a window (live/window.h) by sampling this host, or from
 * the paths on the command line. */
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

/* With no paths, it samples this host. The -i option sets both the time between updates and the
 * sampling interval of a log that has no times. */
bool viewing_open(struct viewing *viewing, char *const *paths, size_t count,
                  const struct input_options *options, struct error *error);

/* Callbacks for the server and the screen. `state` is the struct viewing. */
void viewing_update(void *state);
bool viewing_replay(void *state, struct sink *sink, struct error *error);

/* Ends the process. */
_Noreturn void viewing_exit(struct viewing *viewing, bool succeeded, const struct error *error);
