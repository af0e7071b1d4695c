#include "live/access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/text.h"

bool access_make_token(char token[ACCESS_TOKEN_SIZE], struct error *error)
{
    unsigned char bytes[ACCESS_TOKEN_SIZE / 2];

    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return FAIL(error, "no token could be made: %s", strerror(errno));
    for (size_t i = 0; i < sizeof bytes; i++)
        text_format(token + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

/* Compares in constant time. */
static bool is_token(const char *given, const char *token)
{
    size_t length = strlen(token);
    unsigned difference = 0;

    if (!given || strlen(given) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)given[i] ^ (unsigned char)token[i];
    return difference == 0;
}

static bool names_us(const char *header, const char *address)
{
    char name[256], ours[HOST_NAME_MAX + 1] = "";
    struct in6_addr number;
    bool bracketed = *header == '[';

    TEXT_COPY(name, header + bracketed);
    name[strcspn(name, bracketed ? "]" : ":")] = '\0';
    gethostname(ours, sizeof ours - 1);
    return inet_pton(bracketed ? AF_INET6 : AF_INET, name, &number) == 1 ||
           strcasecmp(name, "localhost") == 0 || strcasecmp(name, ours) == 0 ||
           strcasecmp(name, address) == 0;
}

const char *access_refusal(const char *token, const char *address, struct evhttp_request *request,
                           const struct evkeyvalq *query)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *host = evhttp_find_header(headers, "Host"),
               *authorization = evhttp_find_header(headers, "Authorization");
    bool bears = authorization && strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0;

    if (!token)
        return !host || names_us(host, address)
                   ? NULL
                   : "With no token, this server answers only to its own name or an address.\n";
    if (is_token(evhttp_find_header(query, "token"), token) ||
        (bears && is_token(authorization + strlen("Bearer "), token)))
        return NULL;
    return "This needs the token: open the whole URL that gpuwhy serve printed.\n";
}
