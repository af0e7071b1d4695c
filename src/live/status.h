/* What a page shows besides readings, as JSON on one line: the verdict, the devices, the processes
 * and the findings. */
#pragma once

#include "live/window.h"

void status_add(const struct window *window, struct buffer *out);

/* Appends only the state, and how far reading has come. */
void status_add_progress(const struct window *window, struct buffer *out);
