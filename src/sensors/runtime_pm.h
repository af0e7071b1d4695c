/* Runtime power management: the kernel suspends a PCI device that nobody has used for a while.
 * Reading a GPU's sensors counts as use, so it wakes a suspended GPU, and keeps an idle one from
 * being suspended. The files that this module reads do neither. */
#pragma once

#include <stdatomic.h>

#include "sensors/sysfs.h"

struct runtime_pm {
    int status, usage; /* open files; `status` is -1 for a device that is never suspended */
    int64_t autosuspend_delay;
    int64_t unused_since;     /* 0 while it is in use or suspended */
    atomic_bool reads_paused; /* its sensors are not read, so that the kernel can suspend it */
};

void runtime_pm_open(struct runtime_pm *pm, int pci);

/* A device that is suspending or resuming counts as suspended. */
bool runtime_pm_is_suspended(const struct runtime_pm *pm);

/* Updates `reads_paused`. One thread calls this regularly. */
void runtime_pm_watch_usage(struct runtime_pm *pm, bool suspended);
