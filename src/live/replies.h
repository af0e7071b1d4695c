/* Whole replies to HTTP requests. */
#pragma once

#include <event2/http.h>

#include "base/buffer.h"

#define TYPE_HTML "text/html; charset=utf-8"
#define TYPE_JSON "application/json"

void reply_with(struct evhttp_request *request, int status, const char *type, const void *body,
                size_t size);

/* The reply refers to the body's bytes, so that any number of replies cost no more memory. */
void reply_sharing(struct evhttp_request *request, const char *type, struct evbuffer *body);

/* `why` is the body, as plain text. */
void reply_refusing(struct evhttp_request *request, int status, const char *why);
