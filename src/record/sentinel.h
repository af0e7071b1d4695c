/* Two small processes that stand beside the job, with every signal blocked, and do for it what the
 * supervisor cannot.
 *
 * They tell how far a signal went. One that was sent to the supervisor alone must be passed on; one
 * that was sent to its process group, or by Slurm to each process of a step, may have reached the
 * job already. They look the same on arrival. So one sentinel stays inside that group, the other
 * leaves it, and both are asked whether they got the signal too.
 *
 * The outer one also acts while the supervisor cannot: it wakes a supervisor that stopped with the
 * job once the job runs again, and it kills the job if the supervisor was killed. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct sentinel {
    pid_t pid; /* -1 if there is none */
    int channel;
};

struct sentinels {
    struct sentinel inner, outer;
};

enum signal_reach { REACHED_SUPERVISOR, REACHED_GROUP, REACHED_EVERYONE };

/* The caller must have every signal blocked. `command` points into main()'s argv. Fails if either
 * could not be started; stop them all the same. */
bool sentinels_start(struct sentinels *sentinels, char *const *command);

/* For the job to call before its exec, so that it never runs unguarded. */
void sentinels_guard(const struct sentinels *sentinels);

enum signal_reach sentinels_trace(struct sentinels *sentinels, const siginfo_t *signal);

/* While `stopped`, the caller gets SIGCONT whenever the job is seen not to be stopped. Returns
 * whether a sentinel is there to do that. */
bool sentinels_set_stopped(struct sentinels *sentinels, bool stopped);

/* For the parent to call with each child that it has waited for. */
void sentinels_reaped(struct sentinels *sentinels, pid_t pid);

void sentinels_stop(struct sentinels *sentinels);
