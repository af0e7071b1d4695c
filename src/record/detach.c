#include "record/detach.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "record/channel.h"

static _Noreturn void wait_for_recording(int link, pid_t supervisor)
{
    struct message message;
    char line[16];

    if (!channel_receive(link, &message))
        _exit(1);
    TEXT_FORMAT(line, "%d\n", supervisor);
    if (!file_write(STDOUT_FILENO, line, strlen(line))) {
        dprintf(STDERR_FILENO, "gpuwhy: cannot print the pid, so recording stops: %s\n",
                strerror(errno));
        _exit(1);
    }
    channel_send(link, &message);
    _exit(0);
}

bool detach_begin(struct detachment *detachment, struct error *error)
{
    pid_t waiter = getpid();
    int ends[2];

    pid_t supervisor = channel_open(ends) ? fork() : -1;
    if (supervisor < 0)
        return FAIL(error, "cannot detach: %s", strerror(errno));
    close(ends[supervisor == 0 ? 0 : 1]);
    if (supervisor > 0)
        wait_for_recording(ends[0], supervisor);
    signal(SIGTERM, SIG_DFL); /* The caller may ignore it. */
    *detachment = (struct detachment){waiter, ends[1]};
    return true;
}

bool detach_finish(const struct detachment *detachment, const int *keep, size_t count)
{
    struct message message = {.kind = MESSAGE_READY, .value = true};
    ARRAY(int) kept = {0};

    ARRAY_PUSH(kept, detachment->link);
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(kept, keep[i]);
    setsid();
    file_close_inherited(kept.at, kept.count);
    free(kept.at);
    channel_send(detachment->link, &message);
    bool printed = channel_receive(detachment->link, &message);
    close(detachment->link);
    return printed;
}
