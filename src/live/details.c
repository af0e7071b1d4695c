#include "live/details.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <math.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "live/replies.h"

enum { WAITING_MAX = 32 };

struct detail_request {
    struct evhttp_request *request; /* NULL once it has had its reply */
    char viewer[40];                /* empty if it replaces nothing */
    struct html_detail detail;
};

/* While `is_reading`, the thread has `body`, `error` and `succeeded`, and reads `current.detail`.
 */
struct details {
    detail_reader *read;
    void *state;
    ARRAY(struct detail_request) waiting; /* the oldest first */

    struct detail_request current;
    bool is_reading;
    pthread_t thread;
    atomic_bool abandoned;
    struct buffer body;
    struct error error;
    bool succeeded;

    int done; /* an eventfd, which the thread writes as it ends */
    struct event *on_done;
};

static void drop(struct detail_request *dropped)
{
    if (dropped->request)
        reply_with(dropped->request, HTTP_NOCONTENT, TYPE_JSON, NULL, 0);
    dropped->request = NULL;
}

static void *read_current(void *state)
{
    struct details *details = state;

    details->succeeded = details->read(details->state, &details->current.detail,
                                       &details->abandoned, &details->body, &details->error);
    eventfd_write(details->done, 1);
    return NULL;
}

static struct detail_request take_waiting(struct details *details, size_t index)
{
    struct detail_request *at = &details->waiting.at[index], taken = *at;

    memmove(at, at + 1, (--details->waiting.count - index) * sizeof *at);
    return taken;
}

static void begin_next(struct details *details)
{
    while (!details->is_reading && details->waiting.count > 0) {
        details->current = take_waiting(details, 0);
        details->abandoned = false;
        details->is_reading = pthread_create(&details->thread, NULL, read_current, details) == 0;
        if (!details->is_reading)
            reply_refusing(details->current.request, HTTP_SERVUNAVAIL,
                           "No thread could be started.");
    }
}

static void end_current(struct details *details)
{
    pthread_join(details->thread, NULL);
    details->is_reading = false;
    if (details->current.request && details->succeeded)
        reply_with(details->current.request, HTTP_OK, TYPE_JSON, details->body.data,
                   details->body.size);
    else if (details->current.request)
        reply_refusing(details->current.request, HTTP_NOTFOUND, details->error.message);
    buffer_free(&details->body);
    details->body = (struct buffer){0};
}

static void on_done(evutil_socket_t fd, short what, void *details)
{
    (void)what;
    eventfd_read(fd, &(eventfd_t){0});
    end_current(details);
    begin_next(details);
}

struct details *details_new(struct event_base *base, detail_reader *read, void *state,
                            struct error *error)
{
    int done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (done < 0) {
        error_set(error, "cannot make an eventfd: %s", strerror(errno));
        return NULL;
    }
    struct details *details = memory_new(sizeof *details);
    details->read = read;
    details->state = state;
    details->done = done;
    details->on_done =
        memory_checked(event_new(base, done, EV_READ | EV_PERSIST, on_done, details));
    event_add(details->on_done, NULL);
    return details;
}

static const char *text_in(const struct evkeyvalq *query, const char *key)
{
    const char *text = evhttp_find_header(query, key);
    return text ? text : "";
}

/* A moment of the job, from the seconds that the query gives. */
static int64_t time_in(const struct evkeyvalq *query, const char *key, int64_t origin)
{
    double after = strtod(text_in(query, key), NULL) * 1e9;

    return origin + (int64_t)fmin(fmax(after, (double)-origin), (double)(TIME_MAX - origin) / 2);
}

/* evhttp does not watch a connection while its reply is pending. */
static bool has_gone(struct evhttp_request *request)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    ssize_t unread = connection
                         ? recv(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)),
                                &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT)
                         : 0;

    return unread == 0 || (unread < 0 && errno != EAGAIN);
}

static bool is_needless(const struct detail_request *older, const struct detail_request *newer)
{
    return older->request && ((*newer->viewer && text_equal(newer->viewer, older->viewer)) ||
                              has_gone(older->request));
}

void details_add(struct details *details, struct evhttp_request *request,
                 const struct evkeyvalq *query, int64_t origin)
{
    struct detail_request added = {
        request, .detail = {{time_in(query, "from_s", origin), time_in(query, "to_s", origin)},
                            (uint32_t)strtoul(text_in(query, "correlation"), NULL, 10)}};

    TEXT_COPY(added.viewer, text_in(query, "viewer"));
    if (details->is_reading && is_needless(&details->current, &added)) {
        details->abandoned = true;
        drop(&details->current);
    }
    for (size_t i = details->waiting.count; i-- > 0;) {
        if (!is_needless(&details->waiting.at[i], &added))
            continue;
        struct detail_request older = take_waiting(details, i);
        drop(&older);
    }
    if (details->waiting.count == WAITING_MAX)
        reply_refusing(request, HTTP_SERVUNAVAIL, "Too many viewers are zooming.");
    else
        ARRAY_PUSH(details->waiting, added);
    begin_next(details);
}

void details_free(struct details *details)
{
    if (details->is_reading) {
        details->abandoned = true;
        drop(&details->current);
        end_current(details);
    }
    FOR_EACH(waiting, details->waiting)
        drop(waiting);
    event_free(details->on_done);
    close(details->done);
    free(details->waiting.at);
    free(details);
}
