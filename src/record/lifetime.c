#include "record/lifetime.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/proc.h"

struct lifetime lifetime_begin(int pid, const struct allocation *allocation, const char *path)
{
    return (struct lifetime){.pid = pid,
                             .started = pid ? proc_running_since(pid) : -1,
                             .path = path,
                             .file = path ? open(path, O_PATH | O_CLOEXEC) : -1,
                             .allocation = allocation_end_new(allocation, clock_now())};
}

bool lifetime_can_end(const struct lifetime *lifetime)
{
    return lifetime->pid || lifetime->path || lifetime->allocation.allocation;
}

static bool process_has_ended(const struct lifetime *lifetime)
{
    return lifetime->started < 0 || proc_running_since(lifetime->pid) != lifetime->started;
}

static bool file_is_gone(const struct lifetime *lifetime)
{
    struct stat ours, there;

    return fstat(lifetime->file, &ours) != 0 || stat(lifetime->path, &there) != 0 ||
           ours.st_dev != there.st_dev || ours.st_ino != there.st_ino;
}

bool lifetime_has_ended(struct lifetime *lifetime)
{
    lifetime->has_ended = lifetime->has_ended || (lifetime->pid && process_has_ended(lifetime)) ||
                          (lifetime->path && file_is_gone(lifetime)) ||
                          (lifetime->allocation.allocation &&
                           allocation_end_has_come(&lifetime->allocation, clock_now()));
    return lifetime->has_ended;
}

void lifetime_free(struct lifetime *lifetime)
{
    if (lifetime->file >= 0)
        close(lifetime->file);
    squeue_free(&lifetime->allocation.squeue);
}
