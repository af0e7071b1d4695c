/* What a blocked thread waits for, by the system call that it is in. */
#pragma once

#include "model/thread_state.h"
#include "stacks/call_frames.h"
#include "stacks/remote_memory.h"

struct blocked_call {
    long number; /* -1 if it is in none, as in a page fault */
    uint64_t arguments[6];
    struct registers registers;
};

/* Takes the text of /proc/PID/task/TID/syscall. Fails if the thread was running again. */
bool blocked_call_parse(const char *text, struct blocked_call *call);

/* `is_in_disk_sleep` is what ps shows as D. Of the process's memory, only the descriptors that it
 * polls are read. */
enum thread_state blocked_call_state(const struct blocked_call *call, bool is_in_disk_sleep,
                                     int pid, struct remote_memory *memory);
