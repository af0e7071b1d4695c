/* Requests to the recorder, over its socket. Each has a connection of its own, so the probe keeps
 * no descriptor in the job. These functions change errno. */
#pragma once

#include <sys/types.h>

#include "probe/core/layout.h"

/* Returns a connection, or -1 with errno set, unless a recorder of our own user is listening. */
int connection_open(void);

/* Sends a struct probe_hello, without waiting. `attached` is a descriptor to pass, or -1. */
bool connection_send(int fd, enum probe_request request, const char *text, int attached);

/* Sends a request and waits for its reply. Returns the reply's size in bytes, 0 if the recorder
 * hung up without one, or -1 if it could not be reached or did not answer in time. */
ssize_t connection_ask(enum probe_request request, const char *text, void *reply, size_t size,
                       int timeout_ms);
