/* The lines that `top` shows. In them, a byte of INK_MARK plus an enum ink sets the colour of what
 * follows. A user's text can hold no such byte, since it is made printable first. */
#pragma once

#include "live/window.h"

enum ink { INK_PLAIN, INK_STRONG, INK_FAINT, INK_GOOD, INK_WARNING, INK_ERROR, INK_ACCENT, INKS };
enum { INK_MARK = 0x10 };

struct overview_options {
    size_t width, height;
    bool unicode;
    bool whole;     /* the history of the whole run, and not of the last minutes */
    bool every_gpu; /* a line for each, even where they do not fit */
};

/* Zero it. */
struct overview {
    struct buffer text; /* each line ends in a NUL */
    ARRAY(size_t) starts;
};

void overview_make(struct overview *overview, const struct window *window,
                   const struct overview_options *options);
void overview_free(struct overview *overview);
