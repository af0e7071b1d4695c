/* What is going on now. The window's last minute is played into the same analysis as a recording,
 * so the live findings are the same rules. */
#pragma once

#include "live/window.h"

/* Replaces the window's summary, if it is due. */
void review_window(struct window *window);

enum tone { TONE_QUIET, TONE_GOOD, TONE_WARNING, TONE_ERROR };

/* Appends what is being shown, in a few words. */
void review_subject(const struct window *window, struct buffer *out);

/* Appends the answer to "are the GPUs used well?". */
enum tone review_verdict(const struct window *window, struct buffer *out);
