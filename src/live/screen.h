/* Draws overview.h's lines in a terminal, with ncurses, and handles the keys. */
#pragma once

#include "live/window.h"

/* Shows the window until the user leaves, calling `update` before each drawing. */
bool screen_run(struct window *window, void (*update)(void *state), void *state,
                struct error *error);
