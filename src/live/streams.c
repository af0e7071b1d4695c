#include "live/streams.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <string.h>

#include "base/text.h"
#include "live/readings.h"
#include "live/status.h"

/* Some proxies never say that a page has gone, so streams are ended now and then. A page that is
 * still open reconnects. */
#define LIFETIME (10 * MINUTE)

#define STATUS_PERIOD (SECOND / 2)

/* Whole histories are slow to write. Past this much of a push, the rest wait for the next. */
#define HISTORIES_BUDGET (50 * MILLISECOND)

enum {
    STREAMS_MAX = 400,
    BACKLOG_MAX = 256 << 10, /* beyond a stream's largest message */
};

struct stream {
    struct evhttp_request *request; /* NULL once it has ended */
    struct subscription subscription;
    int statuses;
    int64_t ends;   /* or after its first readings, if that is later */
    size_t largest; /* of its messages with readings; 0 before the first */
};

static struct bufferevent *connection_of(const struct stream *stream)
{
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(stream->request));
}

static size_t backlog_of(const struct stream *stream)
{
    return stream->request ? evbuffer_get_length(bufferevent_get_output(connection_of(stream))) : 0;
}

static void refresh_status(struct streams *streams)
{
    struct buffer *fresh = &streams->message;

    if (streams->generation == streams->window->generation && clock_now() < streams->status_due)
        return;
    streams->generation = streams->window->generation;
    streams->status_due = clock_now() + STATUS_PERIOD;
    fresh->size = 0;
    status_add(streams->window, fresh);
    if (text_equal(buffer_text(fresh), buffer_text(&streams->status)))
        return;
    streams->status.size = 0;
    buffer_add(&streams->status, fresh->data, fresh->size);
    streams->statuses++;
}

static void add_readings(struct streams *streams, struct stream *stream)
{
    struct buffer *message = &streams->message;

    refresh_status(streams);
    message->size = 0;
    if (stream->statuses != streams->statuses)
        buffer_printf(message, "event: status\ndata: %s\n\n", buffer_text(&streams->status));
    stream->statuses = streams->statuses;
    buffer_add_text(message, "event: readings\ndata: ");
    readings_add(streams->window, &stream->subscription, message);
    buffer_add_text(message, "\n\n");
    stream->largest = MAX(stream->largest, message->size);
}

static void send_news(struct streams *streams, struct stream *stream)
{
    struct evbuffer *chunk = memory_checked(evbuffer_new());
    bool is_small =
        stream->largest > 0 && readings_continue(streams->window, &stream->subscription);
    int64_t began = clock_now();

    if (is_small || (streams->spent < HISTORIES_BUDGET && listener_has_room(streams->listener))) {
        add_readings(streams, stream);
        evbuffer_add(chunk, streams->message.data, streams->message.size);
        streams->spent += is_small ? 0 : clock_now() - began;
    } else {
        stream->subscription.generation = -1; /* It misses this push's changes. */
        evbuffer_add_printf(chunk, "event: wait\ndata: {}\n\n");
    }
    evhttp_send_reply_chunk(stream->request, chunk);
    evbuffer_free(chunk);
}

/* evhttp leaves a request whose connection has failed for us to end. */
static void on_close(struct evhttp_connection *connection, void *state)
{
    struct stream *stream = state;

    (void)connection;
    if (!evhttp_request_get_connection(stream->request))
        evhttp_send_reply_end(stream->request);
    stream->request = NULL;
}

static void end_stream(struct stream *stream, bool politely)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(stream->request);

    evhttp_connection_set_closecb(connection, NULL, NULL);
    if (politely)
        evhttp_send_reply_end(stream->request);
    else
        evhttp_connection_free(connection);
    stream->request = NULL;
}

static void serve(struct streams *streams, struct stream *stream)
{
    if (backlog_of(stream) > stream->largest + BACKLOG_MAX) {
        end_stream(stream, false);
        return;
    }
    send_news(streams, stream);
    if (stream->largest > 0 && clock_now() > stream->ends)
        end_stream(stream, true);
}

static int64_t number_in(const struct evkeyvalq *query, const char *key)
{
    const char *text = evhttp_find_header(query, key);
    int64_t number;

    return text && text_to_integer(text, &number) && number > 0 ? number : 0;
}

static struct metric_set metrics_in(const struct evkeyvalq *query, const char *key)
{
    const char *text = evhttp_find_header(query, key);
    char *names = memory_checked(strdup(text ? text : ""));
    struct metric_set metrics = {0};

    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        enum metric metric = metric_named(name);
        if (metric != METRIC_NONE)
            metric_set_add(&metrics, metric);
    }
    free(names);
    return metrics;
}

static struct subscription subscribe(const struct evkeyvalq *query)
{
    const char *host = evhttp_find_header(query, "host");
    struct subscription subscription = {
        .metrics = metric_set_union(metrics_in(query, "latest"), metrics_in(query, "history")),
        .histories = metrics_in(query, "history"),
        .cores = number_in(query, "cores"),
        .span = number_in(query, "whole") ? SPAN_WHOLE : SPAN_RECENT,
        .generation = (int)MIN(number_in(query, "generation"), INT32_MAX),
        .step = number_in(query, "step_ns"),
        .since = MIN(number_in(query, "since_s"), TIME_MAX / SECOND) * SECOND,
    };

    TEXT_COPY(subscription.host, host ? host : "");
    return subscription;
}

void streams_add(struct streams *streams, struct evhttp_request *request,
                 const struct evkeyvalq *query)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    if (streams->list.count >= STREAMS_MAX) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, "Too many viewers");
        return;
    }
    struct stream *stream = memory_new(sizeof *stream);
    *stream = (struct stream){request, subscribe(query), -1,
                              number_in(query, "once") ? 0 : clock_now() + LIFETIME, 0};
    ARRAY_PUSH(streams->list, stream);
    bufferevent_set_timeouts(connection_of(stream), NULL, &(struct timeval){.tv_sec = 30});
    evhttp_connection_set_closecb(evhttp_request_get_connection(request), on_close, stream);
    evhttp_add_header(headers, "Content-Type", "text/event-stream");
    evhttp_add_header(headers, "X-Accel-Buffering", "no");
    evhttp_send_reply_start(request, HTTP_OK, "OK");
    serve(streams, stream);
}

void streams_push(struct streams *streams)
{
    size_t kept = 0;

    /* The newest first, so that a viewer does not wait behind a crowd that has stalled. */
    streams->spent = 0;
    for (size_t i = streams->list.count; i-- > 0;) {
        if (streams->list.at[i]->request)
            serve(streams, streams->list.at[i]);
    }
    FOR_EACH(stream, streams->list) {
        if ((*stream)->request)
            streams->list.at[kept++] = *stream;
        else
            free(*stream);
    }
    streams->list.count = kept;
    for (int span = 0; span < WINDOW_SPANS; span++)
        streams->window->histories[span].changed = INT64_MAX;
}

void streams_free(struct streams *streams)
{
    FOR_EACH(stream, streams->list) {
        if ((*stream)->request)
            end_stream(*stream, false);
        free(*stream);
    }
    free((void *)streams->list.at);
    buffer_free(&streams->status);
    buffer_free(&streams->message);
}
