/* The words at the top of a live view. */
#pragma once

#include "live/alerts.h"

/* Appends the job's name or command, and its host. */
void headline_add_subject(const struct window *window, struct buffer *out);

/* Appends the first alert that is of trouble or, with none, the answer to "are the GPUs used
 * well?". */
enum tone headline_add_verdict(const struct window *window, const struct alerts *alerts,
                               struct buffer *out);
