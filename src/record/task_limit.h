/* Checks that the limits on processes and threads leave room for both the job and its recording. */
#pragma once

#include "base/error.h"

/* Fails, naming the limit, if `ulimit -u` or a cgroup's pids.max leaves fewer than 64 tasks. */
bool task_limit_check(struct error *error);
