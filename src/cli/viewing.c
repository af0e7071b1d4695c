#include "cli/viewing.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "cli/progress.h"
#include "live/live_analysis.h"

#define OPENING_PATIENCE (300 * MILLISECOND)
#define EXIT_PATIENCE SECOND
#define ABANDON_CHECK (100 * MILLISECOND)

static struct timespec deadline_after(int64_t wait)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    wait += time.tv_nsec;
    return (struct timespec){time.tv_sec + wait / SECOND, wait % SECOND};
}

static bool wait_for(sem_t *semaphore, int64_t patience)
{
    struct timespec deadline = deadline_after(patience);
    int failed;

    do
        failed = sem_timedwait(semaphore, &deadline);
    while (failed && errno == EINTR);
    return !failed;
}

static bool lock_within(pthread_mutex_t *lock, int64_t patience)
{
    struct timespec deadline = deadline_after(patience);
    return pthread_mutex_timedlock(lock, &deadline) == 0;
}

static void show_stage(struct window *window, const char *stage)
{
    window_lock(window);
    window->progress = (struct window_progress){.stage = stage};
    window_unlock(window);
}

static void show_progress(void *state, int64_t records, double fraction)
{
    struct window *window = ((struct viewing *)state)->window;

    progress_line_show(NULL, records, fraction);
    window_lock(window);
    window->progress.records = records;
    window->progress.fraction = fraction;
    window_unlock(window);
}

static struct sink *show_growing(struct job_view *view)
{
    struct viewing *viewing = (struct viewing *)view;
    struct window *empty = window_new(viewing->interval, WINDOW_FOLLOWING);

    empty->is_catching_up = true;
    window_replace(viewing->window, empty);
    return &viewing->window->sink;
}

static bool show_growing_logs(struct job_view *view, struct source *source, int64_t written,
                              int64_t lag, struct error *error)
{
    struct viewing *viewing = (struct viewing *)view;
    struct window *filled = window_new(viewing->interval, WINDOW_FOLLOWING);

    if (!source_replay(source, &filled->sink, error)) {
        window_free(filled);
        return false;
    }
    window_date_arrivals(filled, written, lag);
    live_analysis_update(filled);
    window_replace(viewing->window, filled);
    return true;
}

static struct window *window_of_failure(const struct viewing *viewing, const struct error *error)
{
    struct window *window = window_new(viewing->interval, WINDOW_FINISHED);
    struct analysis *analysis = analysis_new(false);

    sink_note(analysis_sink(analysis), "unreadable", "%s", error->message);
    window_set_result(window, analysis_finish(analysis));
    return window;
}

static bool draw_report(struct viewing *viewing, struct source *source, struct window *filled,
                        struct error *error)
{
    struct html *html = html_new(NULL);

    show_stage(viewing->window, "Drawing the timeline");
    bool read = source_replay(source, html_sink(html), error);
    if (read)
        html_add_page(html, filled->result, (struct tariff){NAN, NAN}, true, &filled->report);
    html_free(html);
    return read;
}

static bool show_finished(struct job_view *view, struct source *source, struct error *error)
{
    struct viewing *viewing = (struct viewing *)view;
    struct window *filled = window_new(viewing->interval, WINDOW_FINISHED);

    show_stage(viewing->window, "Analysing");
    struct result *result =
        source ? inputs_analyze(source, &viewing->options, &filled->sink, error) : NULL;
    if (result)
        window_set_result(filled, result);
    bool read = result && (!viewing->is_served || draw_report(viewing, source, filled, error));
    if (!read) {
        window_free(filled);
        filled = window_of_failure(viewing, error);
    }
    window_replace(viewing->window, filled);
    return read;
}

static struct sink *follow_trace(struct job_view *view, const struct job *job, int run)
{
    return job_history_follow(((struct viewing *)view)->window->job_history, job, run);
}

static void show_catching_up(struct viewing *viewing)
{
    window_lock(viewing->window);
    viewing->window->is_catching_up = following_is_catching_up(viewing->following);
    window_unlock(viewing->window);
}

static void read_news(struct viewing *viewing)
{
    struct window *window = viewing->window;

    show_catching_up(viewing);
    following_update(viewing->following);
    show_catching_up(viewing);
    if (window->state == WINDOW_FOLLOWING)
        window->job_history->is_behind = following_is_behind(viewing->following);
    live_analysis_update(window);
}

static void *follow(void *state)
{
    struct viewing *viewing = state;
    struct source_options options = viewing->options.source;

    options.progress = show_progress;
    options.progress_context = viewing;
    pthread_mutex_lock(&viewing->reading);
    viewing->following =
        following_start(viewing->paths, viewing->path_count, &options, viewing->options.selection,
                        &viewing->view, &viewing->failure);
    if (viewing->following)
        read_news(viewing);
    progress_line_stop();
    pthread_mutex_unlock(&viewing->reading);
    viewing->has_failed = !viewing->following;
    sem_post(&viewing->opened);
    while (viewing->following && !wait_for(&viewing->stopped, MIN(viewing->interval, SECOND))) {
        pthread_mutex_lock(&viewing->reading);
        read_news(viewing);
        pthread_mutex_unlock(&viewing->reading);
    }
    return NULL;
}

static bool start_following(struct viewing *viewing, struct error *error)
{
    sem_init(&viewing->opened, false, 0);
    sem_init(&viewing->stopped, false, 0);
    show_stage(viewing->window, "Opening the files");
    if (!viewing->is_served)
        progress_line_start();
    int failure = pthread_create(&viewing->thread, NULL, follow, viewing);
    if (failure)
        return FAIL(error, "cannot start a thread: %s", strerror(failure));
    viewing->has_thread = true;
    wait_for(&viewing->opened, viewing->is_served ? OPENING_PATIENCE : 365 * DAY);
    return viewing_check(viewing, error);
}

bool viewing_open(struct viewing *viewing, char *const *paths, size_t count,
                  const struct input_options *options, bool is_served, struct error *error)
{
    struct window *window =
        window_new(options->source.import.interval, count ? WINDOW_FOLLOWING : WINDOW_SAMPLING);

    *viewing = (struct viewing){
        .view = {show_growing, show_finished, show_growing_logs, follow_trace},
        .options = *options,
        .window = window,
        .interval = window->interval,
        .paths = paths,
        .path_count = count,
        .is_served = is_served,
        .reading = PTHREAD_MUTEX_INITIALIZER,
    };
    viewing->options.keeps_evidence = is_served;
    if (count > 0)
        return start_following(viewing, error);
    viewing->sampler = live_sampler_start(window->interval, 0, &window->sink);
    return viewing_update(viewing);
}

bool viewing_check(struct viewing *viewing, struct error *error)
{
    return !viewing->has_failed || FAIL(error, "%s", viewing->failure.message);
}

bool viewing_update(void *state)
{
    struct viewing *viewing = state;

    if (viewing->sampler) {
        live_sampler_drain(viewing->sampler);
        live_analysis_update(viewing->window);
    }
    return !viewing->has_failed;
}

static bool read_detail(struct viewing *viewing, const struct html_detail *detail,
                        const atomic_bool *abandoned, struct buffer *out, struct error *error)
{
    if (!viewing->following || viewing->window->state != WINDOW_FINISHED)
        return FAIL(error, "There is a report only of a job that has finished.");
    struct source *source = following_source(viewing->following, error);
    if (!source)
        return false;

    struct html *html = html_new(detail);
    source_set_focus(source,
                     (struct source_focus){detail->span.start, detail->span.end, abandoned});
    bool read = source_replay(source, html_sink(html), error);
    source_set_focus(source, (struct source_focus){0});
    if (read && !*abandoned)
        html_add_detail(html, viewing->window->result, out);
    html_free(html);
    return read;
}

/* The window's state and result change only while `reading` is held. */
bool viewing_read_detail(void *state, const struct html_detail *detail,
                         const atomic_bool *abandoned, struct buffer *out, struct error *error)
{
    struct viewing *viewing = state;

    while (!lock_within(&viewing->reading, ABANDON_CHECK)) {
        if (*abandoned)
            return FAIL(error, "The request was abandoned.");
    }
    bool read = read_detail(viewing, detail, abandoned, out, error);
    pthread_mutex_unlock(&viewing->reading);
    return read;
}

static bool stop_following(struct viewing *viewing)
{
    struct timespec deadline = deadline_after(EXIT_PATIENCE);

    sem_post(&viewing->stopped);
    return pthread_timedjoin_np(viewing->thread, NULL, &deadline) == 0;
}

/* While another thread may be at work, not exit(): a long analysis cannot be stopped, and a vendor
 * library's destructor could wait for a thread that has hung. */
void viewing_exit(struct viewing *viewing, bool succeeded, const struct error *error)
{
    if (!succeeded)
        cli_warn("%s", error->message);
    if (viewing->sampler || (viewing->has_thread && !stop_following(viewing)))
        _exit(!succeeded);
    if (viewing->following)
        following_free(viewing->following);
    window_free(viewing->window);
    exit(!succeeded);
}
