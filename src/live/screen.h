/* Draws overview.h's lines in a terminal, with ncurses, and handles the keys. */
#pragma once

#include "live/window.h"

/* Shows the window until the user leaves, or `update`, which precedes each drawing, returns false.
 */
bool screen_run(struct window *window, bool (*update)(void *state), void *state,
                struct error *error);
