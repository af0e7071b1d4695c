#include "sensors/runtime_pm.h"

#include "base/file.h"
#include "base/text.h"

/* The kernel's timer is coarse, and suspending takes time. */
#define SUSPEND_SLACK (2 * SECOND)

void runtime_pm_open(struct runtime_pm *pm, int pci)
{
    char status[32], control[32];

    sysfs_read_text(pci, status, sizeof status, "power/runtime_status");
    sysfs_read_text(pci, control, sizeof control, "power/control");
    *pm = (struct runtime_pm){.status = -1, .usage = -1};
    if (text_equal(status, "unsupported") ||
        (text_equal(status, "active") && text_equal(control, "on")))
        return;
    pm->status = sysfs_open(pci, "power/runtime_status");

    /* With no timer, there is none for our reads to restart. */
    double delay_ms = sysfs_read_number(pci, "power/autosuspend_delay_ms");
    if (delay_ms > 0 && delay_ms <= INT32_MAX) {
        pm->autosuspend_delay = (int64_t)delay_ms * MILLISECOND;
        pm->usage = sysfs_open(pci, "power/runtime_usage");
    }
}

bool runtime_pm_is_suspended(const struct runtime_pm *pm)
{
    char status[32];

    if (pm->status < 0)
        return false;
    file_reread(pm->status, status, sizeof status);
    return text_after(status, "suspend") || text_after(status, "resuming");
}

/* A device whose usage count has been 0 for the whole delay is awake only because we read it, so it
 * is left alone for one more. If it is still awake then, its driver has reasons of its own, such as
 * a display, and it is read again. Kernels without CONFIG_PM_ADVANCED_DEBUG do not show the count;
 * there a pause could hide a job's work, so none is made. */
void runtime_pm_watch_usage(struct runtime_pm *pm, bool suspended)
{
    int64_t now = clock_now();

    if (suspended || pm->usage < 0 || sysfs_number(pm->usage) != 0)
        pm->unused_since = 0;
    else if (!pm->unused_since)
        pm->unused_since = now;
    int64_t unused = pm->unused_since ? now - pm->unused_since : 0;
    pm->reads_paused =
        unused > pm->autosuspend_delay && unused < 2 * pm->autosuspend_delay + SUSPEND_SLACK;
}
