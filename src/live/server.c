#include "live/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/keyvalq_struct.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/embed.h"
#include "base/text.h"
#include "live/access.h"
#include "live/listener.h"
#include "live/prometheus.h"
#include "live/streams.h"
#include "report/html.h"

EMBED(dashboard, GPUWHY_PAGE);

enum { HEADERS_MAX = 32 << 10, PATIENCE_SECONDS = 30, HTTP_FORBIDDEN = 403 };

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
    struct event *events[3];
};

static void reply(struct evhttp_request *request, int status, const char *type, const void *body,
                  size_t size)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int status, const char *why)
{
    reply(request, status, "text/plain; charset=utf-8", why, strlen(why));
}

static bool is_page(const char *name)
{
    for (size_t i = 0; i < LENGTH(pages); i++) {
        if (text_equal(name, pages[i]))
            return true;
    }
    return false;
}

/* A moment of the job, from the seconds that the query gives. */
static int64_t time_in(const struct result *result, const struct evkeyvalq *query, const char *key)
{
    const char *text = evhttp_find_header(query, key);
    double time = (double)result_origin(result), after = text ? strtod(text, NULL) * 1e9 : 0;

    return result_origin(result) +
           (int64_t)fmin(fmax(after, -time), (double)TIME_MAX / 2 - time / 2);
}

/* Nothing is kept between requests: a recording is read again faster than a page could draw it. */
static void reply_with_report(struct server *server, struct evhttp_request *request,
                              const struct evkeyvalq *detail, struct buffer *body)
{
    const struct result *result = server->options.window->result;
    struct html *html = html_new(detail ? (struct interval){time_in(result, detail, "from_s"),
                                                            time_in(result, detail, "to_s")}
                                        : (struct interval){0, TIME_MAX});
    struct error error;

    if (!server->options.replay(server->options.state, html_sink(html), &error)) {
        refuse(request, HTTP_NOTFOUND, error.message);
    } else if (detail) {
        html_add_detail(html, result, body);
        reply(request, HTTP_OK, "application/json", body->data, body->size);
    } else {
        html_add_page(html, result, (struct tariff){NAN, NAN}, true, body);
        reply(request, HTTP_OK, "text/html; charset=utf-8", body->data, body->size);
    }
    html_free(html);
}

/* Only a path's last part counts, so any prefix that a proxy leaves on it is harmless. */
static void route(struct server *server, struct evhttp_request *request, const char *path,
                  const struct evkeyvalq *query)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    struct buffer body = {0};

    if (is_page(name)) {
        reply(request, HTTP_OK, "text/html; charset=utf-8", dashboard, EMBEDDED_SIZE(dashboard));
    } else if (text_equal(name, "Report") || text_equal(name, "detail")) {
        reply_with_report(server, request, text_equal(name, "detail") ? query : NULL, &body);
    } else if (text_equal(name, "metrics")) {
        prometheus_add(server->options.window, &body);
        reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", body.data, body.size);
    } else if (text_equal(name, "stream") &&
               evhttp_request_get_command(request) == EVHTTP_REQ_GET) {
        streams_add(&server->streams, request, query);
    } else {
        refuse(request, HTTP_NOTFOUND, "There is no such page.\n");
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
        refuse(request, HTTP_FORBIDDEN, refusal);
    } else {
        listener_admit(server->listener, request);
        route(server, request, path ? path : "", &query);
    }
    evhttp_clear_headers(&query);
}

static void tick(evutil_socket_t fd, short what, void *state)
{
    struct server *server = state;

    (void)fd, (void)what;
    server->options.update(server->options.state);
    streams_push(&server->streams);
    listener_sweep(server->listener);
}

static void stop(evutil_socket_t signal, short what, void *base)
{
    (void)signal, (void)what;
    event_base_loopbreak(base);
}

static void add_events(struct server *server)
{
    int64_t period = MIN(server->options.window->interval, SECOND);

    server->events[0] = evsignal_new(server->base, SIGINT, stop, server->base);
    server->events[1] = evsignal_new(server->base, SIGTERM, stop, server->base);
    server->events[2] = event_new(server->base, -1, EV_PERSIST, tick, server);
    event_add(memory_checked(server->events[0]), NULL);
    event_add(memory_checked(server->events[1]), NULL);
    event_add(memory_checked(server->events[2]),
              &(struct timeval){period / SECOND, period % SECOND / MICROSECOND});
    signal(SIGPIPE, SIG_IGN);
}

/* With libevent's cached time, a reply's timeout would run from before its files were read. */
static struct event_base *new_base(void)
{
    struct event_config *config = memory_checked(event_config_new());

    event_config_set_flag(config, EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *base = memory_checked(event_base_new_with_config(config));
    event_config_free(config);
    return base;
}

struct server *server_new(struct server_options *options, struct error *error)
{
    struct server *server = memory_new(sizeof *server);

    server->base = new_base();
    server->http = memory_checked(evhttp_new(server->base));
    server->listener = listener_open(server->base, server->http, options->address, &options->port,
                                     options->ports_to_try, error);
    if (!server->listener) {
        server_free(server);
        return NULL;
    }
    server->options = *options;
    server->streams.window = options->window;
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
    evhttp_free(server->http);
    if (server->listener)
        listener_close(server->listener);
    for (size_t i = 0; i < LENGTH(server->events) && server->events[i]; i++)
        event_free(server->events[i]);
    event_base_free(server->base);
    free(server);
}
