#include "live/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/keyvalq_struct.h>
#include <signal.h>
#include <string.h>

#include "base/embed.h"
#include "base/text.h"
#include "live/access.h"
#include "live/listener.h"
#include "live/prometheus.h"
#include "live/replies.h"
#include "live/status.h"
#include "live/streams.h"

EMBED(dashboard, GPUWHY_PAGE);

enum {
    HEADERS_MAX = 32 << 10,
    PATIENCE_SECONDS = 30,
    HTTP_STILL_READING = 202,
    HTTP_FORBIDDEN = 403
};

/* One HTML file serves every page of the dashboard, and tells from its URL which to show. */
static const char *const pages[] = {
    "",
    "GPU-Utilization",
    "GPU-Memory",
    "GPU-Resources",
    "GPU-Power",
    "PCI-Throughput",
    "NVLink-Throughput",
    "CPU-Utilization",
    "Machine-Resources",
};

struct server {
    struct server_options options;
    struct event_base *base;
    struct evhttp *http;
    struct listener *listener;
    struct streams streams;
    struct details *details;
    struct evbuffer *report; /* or NULL */
    int report_generation;
    struct event *events[3];
};

static bool is_page(const char *name)
{
    for (size_t i = 0; i < LENGTH(pages); i++) {
        if (text_equal(name, pages[i]))
            return true;
    }
    return false;
}

static void take_report(struct server *server)
{
    struct window *window = server->options.window;

    if (server->report &&
        (server->report_generation != window->generation || window->report.size)) {
        evbuffer_free(server->report);
        server->report = NULL;
    }
    if (window->report.size == 0)
        return;
    server->report = memory_checked(evbuffer_new());
    server->report_generation = window->generation;
    evbuffer_add(server->report, window->report.data, window->report.size);
    buffer_free(&window->report);
    window->report = (struct buffer){0};
}

static void reply_with_report(struct server *server, struct evhttp_request *request,
                              struct buffer *body)
{
    take_report(server);
    if (server->options.window->progress.stage) {
        html_add_waiting_page(body);
        reply_with(request, HTTP_STILL_READING, TYPE_HTML, body->data, body->size);
    } else if (server->report) {
        listener_exempt(server->listener, request);
        reply_sharing(request, TYPE_HTML, server->report);
    } else {
        reply_refusing(request, HTTP_NOTFOUND,
                       "There is a report only of a job that has finished, and could be read.\n");
    }
}

/* A page's links are relative, so "/GPU-Power/" must become "/GPU-Power". */
static bool redirect_from_slash(struct evhttp_request *request, const char *path,
                                struct buffer *place)
{
    const char *words = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));

    buffer_add_text(place, path);
    place->size -= place->size > 0;
    char *name = memory_checked(strdup(text_basename(buffer_text(place))));
    bool is_named = *name && (is_page(name) || text_equal(name, "Report"));
    place->size = 0;
    buffer_printf(place, "../%s%s%s", name, words ? "?" : "", words ? words : "");
    free(name);
    if (is_named) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Location",
                          buffer_text(place));
        reply_with(request, HTTP_MOVETEMP, TYPE_HTML, NULL, 0);
    }
    return is_named;
}

/* Only a path's last part counts, so any prefix that a proxy leaves on it is harmless. */
static void route(struct server *server, struct evhttp_request *request, const char *path,
                  const struct evkeyvalq *query)
{
    const struct window *window = server->options.window;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    bool is_get = evhttp_request_get_command(request) == EVHTTP_REQ_GET;
    struct buffer body = {0};

    if (is_page(name)) {
        if (*name || !redirect_from_slash(request, path, &body))
            reply_with(request, HTTP_OK, TYPE_HTML, dashboard, EMBEDDED_SIZE(dashboard));
    } else if (text_equal(name, "Report")) {
        reply_with_report(server, request, &body);
    } else if (text_equal(name, "detail") && is_get) {
        details_add(server->details, request, query, result_origin(window->result));
    } else if (text_equal(name, "progress")) {
        status_add_progress(window, &body);
        reply_with(request, HTTP_OK, TYPE_JSON, body.data, body.size);
    } else if (text_equal(name, "metrics")) {
        prometheus_add(window, &body);
        reply_with(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", body.data,
                   body.size);
    } else if (text_equal(name, "stream") && is_get) {
        streams_add(&server->streams, request, query);
    } else {
        reply_refusing(request, HTTP_NOTFOUND, "There is no such page.\n");
    }
    buffer_free(&body);
}

static void answer(struct evhttp_request *request, void *state)
{
    struct server *server = state;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri), *words = evhttp_uri_get_query(uri);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request), query;

    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "Connection", "close");
    evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_parse_query_str(words ? words : "", &query);
    const char *refusal =
        access_refusal(server->options.token, server->options.address, request, &query);
    if (refusal) {
        reply_refusing(request, HTTP_FORBIDDEN, refusal);
    } else {
        listener_admit(server->listener, request);
        window_lock(server->options.window);
        route(server, request, path ? path : "", &query);
        window_unlock(server->options.window);
    }
    evhttp_clear_headers(&query);
}

static void tick(evutil_socket_t fd, short what, void *state)
{
    struct server *server = state;

    (void)fd, (void)what;
    listener_sweep(
        server->listener); /* before the push, which even a quick viewer has yet to take */
    if (!server->options.update(server->options.state))
        event_base_loopbreak(server->base);
    window_lock(server->options.window);
    streams_push(&server->streams);
    window_unlock(server->options.window);
}

static void stop(evutil_socket_t signal, short what, void *base)
{
    (void)signal, (void)what;
    event_base_loopbreak(base);
}

static void add_events(struct server *server)
{
    window_lock(server->options.window);
    int64_t period = MIN(server->options.window->interval, SECOND);
    window_unlock(server->options.window);

    server->events[0] = evsignal_new(server->base, SIGINT, stop, server->base);
    server->events[1] = evsignal_new(server->base, SIGTERM, stop, server->base);
    server->events[2] = event_new(server->base, -1, EV_PERSIST, tick, server);
    event_add(memory_checked(server->events[0]), NULL);
    event_add(memory_checked(server->events[1]), NULL);
    event_add(memory_checked(server->events[2]),
              &(struct timeval){period / SECOND, period % SECOND / MICROSECOND});
    signal(SIGPIPE, SIG_IGN);
}

struct server *server_new(struct server_options *options, struct error *error)
{
    struct server *server = memory_new(sizeof *server);

    server->base = memory_checked(event_base_new());
    server->http = memory_checked(evhttp_new(server->base));
    server->listener = listener_open(server->base, server->http, options->address, &options->port,
                                     options->ports_to_try, error);
    if (server->listener)
        server->details = details_new(server->base, options->read_detail, options->state, error);
    if (!server->details) {
        server_free(server);
        return NULL;
    }
    server->options = *options;
    server->streams.window = options->window;
    server->streams.listener = server->listener;
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(server->http, HEADERS_MAX);
    evhttp_set_max_body_size(server->http, 0);
    evhttp_set_timeout(server->http, PATIENCE_SECONDS);
    evhttp_set_gencb(server->http, answer, server);
    add_events(server);
    return server;
}

void server_run(struct server *server)
{
    event_base_dispatch(server->base);
}

void server_free(struct server *server)
{
    streams_free(&server->streams);
    if (server->details)
        details_free(server->details);
    evhttp_free(server->http);
    if (server->listener)
        listener_close(server->listener);
    for (size_t i = 0; i < LENGTH(server->events) && server->events[i]; i++)
        event_free(server->events[i]);
    event_base_free(server->base);
    if (server->report)
        evbuffer_free(server->report);
    free(server);
}
