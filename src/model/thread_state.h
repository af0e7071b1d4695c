/* What a thread was doing when its stack was sampled. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* The states: id, name, and words for a sentence. A stack sample's name is its state's, so the
 * names are part of the recording format, and of the JSON. */
/* clang-format off */
#define THREAD_STATE_TABLE(X) \
    X(COMPUTING, "computing",  "computing") \
    X(IN_KERNEL, "kernel",     "in the kernel") \
    X(RUNNABLE,  "core",       "waiting for a core") \
    X(READING,   "file-read",  "reading a file") \
    X(WRITING,   "file-write", "writing a file") \
    X(NETWORK,   "network",    "waiting for the network") \
    X(PROCESS,   "process",    "waiting for a process") \
    X(LOCK,      "lock",       "waiting for a lock") \
    X(SLEEP,     "sleep",      "asleep") \
    X(STOPPED,   "stopped",    "stopped by a signal or a debugger") \
    X(BLOCKED,   "other",      "blocked")

#define THREAD_STATE_ID(id, ...) THREAD_##id,
enum thread_state { THREAD_UNSAMPLED, THREAD_STATE_TABLE(THREAD_STATE_ID) THREAD_STATES };

#define THREAD_STATE_ROW(id, name, words) {name, words},
static const struct {
    const char *name, *words;
} thread_states[THREAD_STATES] = {{"", ""}, THREAD_STATE_TABLE(THREAD_STATE_ROW)};
/* clang-format on */

/* A name from a later version gives THREAD_BLOCKED. */
static inline enum thread_state thread_state_named(const char *name)
{
    int state = THREAD_COMPUTING;

    while (state < THREAD_BLOCKED && strcmp(thread_states[state].name, name) != 0)
        state++;
    return (enum thread_state)state;
}

/* THREAD_IN_KERNEL is only for a native thread whose stack could not be taken there. */
static inline bool thread_state_is_on_cpu(enum thread_state state)
{
    return state == THREAD_COMPUTING || state == THREAD_IN_KERNEL;
}

static inline bool thread_state_is_blocked(enum thread_state state)
{
    return state > THREAD_RUNNABLE;
}
