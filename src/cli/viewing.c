#include "cli/viewing.h"

#include <unistd.h>

#include "live/review.h"

#define USUAL_INTERVAL (200 * MILLISECOND)
#define SHORTEST_INTERVAL (20 * MILLISECOND)

bool viewing_open(struct viewing *viewing, char *const *paths, size_t count,
                  const struct sources_options *options, struct error *error)
{
    int64_t interval = options->import.interval ? options->import.interval : USUAL_INTERVAL;

    *viewing = (struct viewing){.window = window_new(MAX(interval, SHORTEST_INTERVAL))};
    if (count == 0)
        viewing->watch = live_sampler_start(viewing->window->interval, 0, &viewing->window->sink);
    else if (!(viewing->following = following_start(paths, count, options, viewing->window, error)))
        return false;
    viewing_update(viewing);
    return true;
}

void viewing_update(void *state)
{
    struct viewing *viewing = state;

    viewing->window->now = clock_now();
    if (viewing->watch)
        live_sampler_drain(viewing->watch);
    else
        following_update(viewing->following);
    review_window(viewing->window);
}

bool viewing_replay(void *state, struct sink *sink, struct error *error)
{
    struct viewing *viewing = state;

    return viewing->window->state == WINDOW_FINISHED
               ? following_replay(viewing->following, sink, error)
               : FAIL(error, "There is a report only of a job that has finished.");
}

/* After sampling, not exit(): a vendor library's destructor could wait for a thread that has hung.
 */
void viewing_exit(struct viewing *viewing, bool succeeded, const struct error *error)
{
    if (!succeeded)
        cli_warn("%s", error->message);
    if (viewing->watch)
        _exit(!succeeded);
    if (viewing->following)
        following_free(viewing->following);
    window_free(viewing->window);
    exit(!succeeded);
}
