#include "live/streams.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"
#include "live/readings.h"
#include "live/status.h"

/* Some proxies never say that a page has gone, so streams are ended now and then. A page that is
 * still open reconnects. */
#define LIFETIME (10 * MINUTE)

enum {
    STREAMS_MAX = 400,
    BACKLOG_MAX = 256 << 10,   /* beyond a stream's largest message */
    SOCKET_BUFFER = 128 << 10, /* or the kernel would first take megabytes */
    ALL_BACKLOGS_MAX = 256 << 20,
};

struct stream {
    struct evhttp_request *request; /* NULL once it has ended */
    struct subscription subscription;
    int statuses;
    int64_t ends;
    size_t largest;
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

    if (streams->results == streams->window->results)
        return;
    streams->results = streams->window->results;
    fresh->size = 0;
    status_add(streams->window, fresh);
    if (text_equal(buffer_text(fresh), buffer_text(&streams->status)))
        return;
    streams->status.size = 0;
    buffer_add(&streams->status, fresh->data, fresh->size);
    streams->statuses++;
}

static void send_news(struct streams *streams, struct stream *stream)
{
    struct buffer *message = &streams->message;
    struct evbuffer *chunk = memory_checked(evbuffer_new());

    refresh_status(streams);
    message->size = 0;
    if (stream->statuses != streams->statuses)
        buffer_printf(message, "event: status\ndata: %s\n\n", buffer_text(&streams->status));
    stream->statuses = streams->statuses;
    buffer_add_text(message, "event: readings\ndata: ");
    readings_add(streams->window, &stream->subscription, message);
    buffer_add_text(message, "\n\n");
    stream->largest = MAX(stream->largest, message->size);
    evbuffer_add(chunk, message->data, message->size);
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
    size_t backlogs = 0;

    FOR_EACH(other, streams->list)
        backlogs += backlog_of(*other);
    if (streams->list.count >= STREAMS_MAX || backlogs > ALL_BACKLOGS_MAX) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, "Too many viewers");
        return;
    }
    struct stream *stream = memory_new(sizeof *stream);
    *stream = (struct stream){request, subscribe(query), -1, clock_now() + LIFETIME, 0};
    ARRAY_PUSH(streams->list, stream);
    setsockopt(bufferevent_getfd(connection_of(stream)), SOL_SOCKET, SO_SNDBUF,
               &(int){SOCKET_BUFFER}, sizeof(int));
    bufferevent_set_timeouts(connection_of(stream), NULL, &(struct timeval){.tv_sec = 30});
    evhttp_connection_set_closecb(evhttp_request_get_connection(request), on_close, stream);
    evhttp_add_header(headers, "Content-Type", "text/event-stream");
    evhttp_add_header(headers, "X-Accel-Buffering", "no");
    evhttp_send_reply_start(request, HTTP_OK, "OK");
    send_news(streams, stream);
    if (number_in(query, "once"))
        end_stream(stream, true);
}

void streams_push(struct streams *streams)
{
    size_t kept = 0;

    FOR_EACH(each, streams->list) {
        struct stream *stream = *each;
        bool behind = backlog_of(stream) > stream->largest + BACKLOG_MAX;
        if (stream->request && (behind || streams->window->now > stream->ends))
            end_stream(stream, !behind);
        if (!stream->request) {
            free(stream);
            continue;
        }
        send_news(streams, stream);
        streams->list.at[kept++] = stream;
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
