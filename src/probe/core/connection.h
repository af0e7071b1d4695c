/* Requests to the recorder, over its socket. Each request has a connection of its own, so the probe
 * keeps no descriptor in the job. These functions change errno, which the probe must restore before
 * it returns to the job. */
#pragma once

#include <sys/types.h>

#include "probe/core/layout.h"

/* Connects to the recorder, and returns the socket. Returns -1 if that fails, with errno set, or if
 * the listener belongs to another user. */
int connection_open(void);

/* Sends a struct probe_hello, without waiting. `attached` is a descriptor to pass, or -1. */
bool connection_send(int fd, enum probe_query request, const char *text, int attached);

/* Sends a request and waits for its reply. Returns the reply's size in bytes, 0 if the recorder
 * hung up without one, or -1 if it could not be reached or did not answer in time. */
ssize_t connection_ask(enum probe_query request, const char *text, void *reply, size_t size,
                       int timeout_ms);
