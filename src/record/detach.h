/* `monitor --detach`. The process that the user started forks the supervisor, and waits only until
 * recording has begun. Up to then the supervisor keeps the caller's stderr and process group, so
 * that it can say what is wrong, and Ctrl-C ends it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* All zero for a recording that does not detach. */
struct detachment {
    int waiter; /* the pid of the process that the user started */
    int link;   /* to it */
};

/* Returns in the new process, or fails. The old one prints the new one's pid and exits with 0 after
 * detach_finish(), or exits with 1 if the new one ends first. */
bool detach_begin(struct detachment *detachment, struct error *error);

/* Moves to a new session, closes every descriptor but those in `keep`, and lets the waiter exit.
 * Returns false if the pid could not be printed, so that nobody would know what to stop. */
bool detach_finish(const struct detachment *detachment, const int *keep, size_t count);
