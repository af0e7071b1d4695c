/* Decides whether a request is authorised. Loopback is no protection on a shared host, so by
 * default a request needs a token. If the token is turned off, the Host header is checked instead,
 * against DNS rebinding. */
#pragma once

#include <event2/http.h>
#include <stdbool.h>

#include "base/error.h"

enum { ACCESS_TOKEN_SIZE = 49 };

bool access_make_token(char token[ACCESS_TOKEN_SIZE], struct error *error);

/* Returns why the request is refused, or NULL if it is not. `token` is NULL if none is needed, and
 * `address` is the one that the server listens on. */
const char *access_refusal(const char *token, const char *address, struct evhttp_request *request,
                           const struct evkeyvalq *query);
