/* The wiring for `serve` and `top`: fills a window (live/window.h) by sampling this host, or from
 * the paths on the command line. Paths are followed on a thread of their own, so that no read holds
 * up the view. */
#pragma once

#include <semaphore.h>

#include "cli/inputs.h"
#include "live/details.h"
#include "live/window.h"
#include "record/live_sampler.h"
#include "source/following.h"

struct viewing {
    struct job_view view;
    struct input_options options;
    struct window *window;
    int64_t interval;             /* the window's */
    struct live_sampler *sampler; /* for this host */

    /* For paths. */
    char *const *paths;
    size_t path_count;
    bool is_served;
    pthread_t thread;
    bool has_thread;
    sem_t opened, stopped;
    atomic_bool has_failed; /* to open the paths, as `failure` says */
    struct error failure;
    pthread_mutex_t reading; /* held over each use of `following` */
    struct following *following;
};

/* With no paths, it samples this host. The -i option sets both the time between updates and the
 * sampling interval of a log that has no times. If the view `is_served`, a finished job gets a
 * report, and this waits only a moment for the paths to be read. */
bool viewing_open(struct viewing *viewing, char *const *paths, size_t count,
                  const struct input_options *options, bool is_served, struct error *error);

/* Fails if the paths have turned out to be unreadable. */
bool viewing_check(struct viewing *viewing, struct error *error);

/* Callbacks for the server and the screen. `state` is the struct viewing. */
bool viewing_update(void *state);
detail_reader viewing_read_detail;

/* Ends the process. */
_Noreturn void viewing_exit(struct viewing *viewing, bool succeeded, const struct error *error);
