/* Tells whether a signal reached the job without our help.
 *
 * The job stays in the supervisor's process group, so that it keeps the terminal. A signal sent to
 * that group, or by Slurm to each process of a step, arrives at both and must not be passed on; one
 * sent to the supervisor alone must. The two look the same on arrival. So a third process stands
 * beside the job, with every signal blocked, and is asked whether it got one too. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct witness {
    pid_t pid; /* -1 if there is none */
    int channel;
};

/* The caller must have every signal blocked. `command` points into main()'s argv. */
struct witness witness_start(char *const *command);

bool witness_saw(struct witness *witness, const siginfo_t *signal);
void witness_stop(struct witness *witness);
