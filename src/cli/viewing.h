/* What `serve` and `top` show: this host, or the paths on the command line. */
#pragma once

#include "cli/following.h"
#include "record/live_sampler.h"

struct viewing {
    struct window *window;
    struct live_sampler *watch;
    struct following *following;
};

/* `-i` is the time between updates, or between the samples of a log that has no times.
 */
bool viewing_open(struct viewing *viewing, char *const *paths, size_t count,
                  const struct sources_options *options, struct error *error);

/* These take a struct viewing. */
void viewing_update(void *state);
bool viewing_replay(void *state, struct sink *sink, struct error *error);

/* Ends the process. */
_Noreturn void viewing_exit(struct viewing *viewing, bool succeeded, const struct error *error);
