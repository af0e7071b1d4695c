/* The window's latest readings, in Prometheus's text format. */
#pragma once

#include "live/window.h"

void prometheus_add(const struct window *window, struct buffer *out);
