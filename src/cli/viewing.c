#include "cli/viewing.h"

#include <unistd.h>

#include "analysis/analysis.h"
#include "cli/progress.h"
#include "live/live_analysis.h"

static struct sink *show_growing(struct job_view *view)
{
    struct window *window = ((struct viewing *)view)->window;

    window_begin(window, WINDOW_FOLLOWING);
    return &window->sink;
}

static struct result *result_of_failure(const struct error *error)
{
    struct analysis *analysis = analysis_new(false);

    sink_note(analysis_sink(analysis), "unreadable", "%s", error->message);
    return analysis_finish(analysis);
}

static bool show_finished(struct job_view *view, struct source *source, struct error *error)
{
    struct viewing *viewing = (struct viewing *)view;

    window_begin(viewing->window, WINDOW_FINISHED);
    struct result *result =
        source ? inputs_analyze(source, &viewing->options, &viewing->window->sink, error) : NULL;
    window_set_result(viewing->window, result ? result : result_of_failure(error));
    return result != NULL;
}

static struct sink *follow_trace(struct job_view *view, const struct job *job, int run)
{
    return job_history_follow(((struct viewing *)view)->window->job_history, job, run);
}

bool viewing_open(struct viewing *viewing, char *const *paths, size_t count,
                  const struct input_options *options, struct error *error)
{
    struct source_options shown = options->source;

    *viewing = (struct viewing){.view = {show_growing, show_finished, follow_trace},
                                .options = *options,
                                .window = window_new(options->source.import.interval)};
    shown.progress = progress_line_show;
    progress_line_start();
    if (count == 0)
        viewing->sampler = live_sampler_start(viewing->window->interval, 0, &viewing->window->sink);
    else
        viewing->following =
            following_start(paths, count, &shown, options->selection, &viewing->view, error);
    progress_line_stop();
    if (count > 0 && !viewing->following)
        return false;
    viewing_update(viewing);
    return true;
}

void viewing_update(void *state)
{
    struct viewing *viewing = state;

    viewing->window->now = clock_now();
    if (viewing->sampler)
        live_sampler_drain(viewing->sampler);
    else
        following_update(viewing->following);
    if (viewing->window->state == WINDOW_FOLLOWING)
        viewing->window->job_history->is_behind = following_is_behind(viewing->following);
    live_analysis_update(viewing->window);
}

bool viewing_replay(void *state, struct sink *sink, struct error *error)
{
    struct viewing *viewing = state;

    if (viewing->window->state != WINDOW_FINISHED)
        return FAIL(error, "There is a report only of a job that has finished.");
    struct source *source = following_source(viewing->following, error);
    if (!source || !source_replay(source, sink, error))
        return false;
    result_replay_busy(viewing->window->result, sink);
    return true;
}

/* After sampling, not exit(): a vendor library's destructor could wait for a thread that has hung.
 */
void viewing_exit(struct viewing *viewing, bool succeeded, const struct error *error)
{
    if (!succeeded)
        cli_warn("%s", error->message);
    if (viewing->sampler)
        _exit(!succeeded);
    if (viewing->following)
        following_free(viewing->following);
    window_free(viewing->window);
    exit(!succeeded);
}
