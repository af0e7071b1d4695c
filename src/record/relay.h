/* Relays signals and job control between the supervisor and the job. Signals that were meant for
 * the job reach it once, and a shell that watches the supervisor sees the job stop and continue. */
#pragma once

#include "record/sentinel.h"

struct relay {
    pid_t job; /* 0 unless it is running */
    struct sentinels sentinels;
};

/* Passes on a signal that the supervisor has taken, unless the job has it already. */
void relay_signal(struct relay *relay, const siginfo_t *signal);

/* The job was stopped by this signal. Stops the caller too, and returns once it is continued. */
void relay_stop(struct relay *relay, int number);

/* Takes back the terminal and stops the sentinels. Call it once the job has been reaped. */
void relay_end(struct relay *relay);

/* Has a signal take its default action on the caller, whose signals are blocked. It leaves no core
 * dump: the job's is the one that matters. */
void relay_raise(int number);
