/* Signal sentinels: two small processes that sleep beside the job with every signal blocked.
 *
 * A signal does not say which other processes it was sent to. One sent to the supervisor alone must
 * be passed on to the job. One sent to the supervisor's process group, or by Slurm to each process
 * of a step, may have reached the job already. So the inner sentinel stays in that group, the outer
 * one leaves it, and the supervisor asks both whether they got the signal too.
 *
 * The outer one also acts when the supervisor cannot. It wakes a supervisor that stopped with the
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

enum signal_scope { REACHED_SUPERVISOR, REACHED_GROUP, REACHED_EVERYONE };

/* The caller must have every signal blocked. `command` points into main()'s argv. Fails if either
 * could not be started; stop them all the same. */
bool sentinels_start(struct sentinels *sentinels, char *const *command);

/* Has the outer sentinel kill the calling process if the supervisor is killed. The job calls it
 * before its exec. */
void sentinels_guard(const struct sentinels *sentinels);

/* Which processes got a signal that the caller has just received. It takes up to half a second. */
enum signal_scope sentinels_find_scope(struct sentinels *sentinels, const siginfo_t *signal);

/* While `stopped`, the caller gets SIGCONT whenever the job is seen not to be stopped. Returns
 * whether a sentinel is there to do that. */
bool sentinels_set_stopped(struct sentinels *sentinels, bool stopped);

/* For the parent to call with each child that it has waited for. */
void sentinels_reaped(struct sentinels *sentinels, pid_t pid);

void sentinels_stop(struct sentinels *sentinels);
