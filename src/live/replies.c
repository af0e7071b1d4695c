#include "live/replies.h"

#include <event2/buffer.h>
#include <string.h>

static bool wants_body(const struct evhttp_request *request)
{
    return evhttp_request_get_command(request) != EVHTTP_REQ_HEAD;
}

void reply_with(struct evhttp_request *request, int status, const char *type, const void *body,
                size_t size)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    if (wants_body(request) && size > 0)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
    evhttp_send_reply(request, status, NULL, NULL);
}

void reply_sharing(struct evhttp_request *request, const char *type, struct evbuffer *body)
{
    if (wants_body(request))
        evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(request), body);
    reply_with(request, HTTP_OK, type, NULL, 0);
}

void reply_refusing(struct evhttp_request *request, int status, const char *why)
{
    reply_with(request, status, "text/plain; charset=utf-8", why, strlen(why));
}
