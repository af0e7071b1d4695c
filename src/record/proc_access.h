/* Lets the recorder read what only a process's ancestors may. Under Yama's scope 1, which is
 * Ubuntu's default, that is its memory and the system calls that its threads are in. The supervisor
 * is such an ancestor and the recorder is not, so the recorder always asks the supervisor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* In the supervisor: answers one request. Returns false once the recorder has gone. */
bool proc_access_answer(int channel);

/* The recorder's end. Zero it, and set `channel`. */
struct proc_access {
    int channel;
    bool is_owed_answer; /* by a supervisor that has stopped with its job */
};

/* A descriptor of /proc/PID/mem, which is good until the process calls exec; or -1. */
int proc_access_memory(struct proc_access *access, int pid);

/* The text of /proc/PID/task/THREAD/syscall, or an empty one. It is empty while the supervisor is
 * stopped. */
void proc_access_syscall(struct proc_access *access, int pid, int thread, char *text, size_t size);

/* Fails, saying why, if Yama keeps gpuwhy from reading its own descendants' memory or, without
 * `is_descendant`, any other process's. */
bool proc_access_check_yama(bool is_descendant, struct error *error);

/* Says why perf events could not be opened, given errno, and what would allow them. */
void proc_access_explain_perf(int cause, struct error *error);
