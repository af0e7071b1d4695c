/* What a page shows besides readings, as JSON on one line: the verdict, the devices, the processes
 * and the findings. */
#pragma once

#include "live/window.h"

void status_add(const struct window *window, struct buffer *out);
