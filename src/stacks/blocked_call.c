#include "stacks/blocked_call.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

enum { POLLED_MAX = 8 }; /* descriptors that are looked at */

enum wait { FOR_THAT, TO_READ, TO_WRITE, IN_POLL, IN_SELECT, IN_EPOLL };

/* clang-format off */
static const struct {
    long number;
    enum wait wait;
    enum thread_state state; /* with FOR_THAT */
} calls[] = {
#define IS(state, name) {SYS_##name, FOR_THAT, THREAD_##state}
#define ON(wait, name)  {SYS_##name, wait, THREAD_BLOCKED}
    IS(SLEEP, nanosleep), IS(SLEEP, clock_nanosleep),
    IS(LOCK, futex), IS(LOCK, flock), IS(LOCK, fcntl), IS(LOCK, semop), IS(LOCK, semtimedop),
    IS(PROCESS, wait4), IS(PROCESS, waitid),
    IS(WRITING, fsync), IS(WRITING, fdatasync), IS(WRITING, sync), IS(WRITING, syncfs),
    IS(WRITING, msync), IS(WRITING, ftruncate), IS(WRITING, fallocate),
    IS(READING, openat), IS(READING, newfstatat), IS(READING, statx), IS(READING, getdents64),
    ON(TO_READ, read), ON(TO_READ, pread64), ON(TO_READ, readv), ON(TO_READ, preadv),
    ON(TO_READ, preadv2), ON(TO_READ, recvfrom), ON(TO_READ, recvmsg), ON(TO_READ, recvmmsg),
    ON(TO_READ, accept), ON(TO_READ, accept4), ON(TO_READ, connect),
    ON(TO_WRITE, write), ON(TO_WRITE, pwrite64), ON(TO_WRITE, writev), ON(TO_WRITE, pwritev),
    ON(TO_WRITE, pwritev2), ON(TO_WRITE, sendto), ON(TO_WRITE, sendmsg), ON(TO_WRITE, sendfile),
    ON(TO_WRITE, close),
    ON(IN_POLL, ppoll), ON(IN_SELECT, pselect6), ON(IN_EPOLL, epoll_pwait),
#ifdef SYS_poll /* Newer architectures lack these. */
    ON(IN_POLL, poll), ON(IN_SELECT, select), ON(IN_EPOLL, epoll_wait),
    IS(SLEEP, pause), IS(READING, open), IS(READING, stat), IS(READING, lstat),
#endif
};
/* clang-format on */

bool blocked_call_parse(const char *text, struct blocked_call *call)
{
    char *at;

    *call = (struct blocked_call){.number = strtol(text, &at, 10)};
    for (size_t i = 0; call->number >= 0 && i < LENGTH(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->registers.sp = strtoull(at, &at, 16);
    call->registers.pc = strtoull(at, &at, 16);
    return call->registers.pc != 0;
}

/* The link is only read, since stat() of its file could hang. */
static enum thread_state wait_on(int pid, uint64_t fd, enum thread_state if_file)
{
    char link[48], target[32] = "", protocol[32] = "";

    TEXT_FORMAT(link, "/proc/%d/fd/%d", pid, (int)fd);
    if (readlink(link, target, sizeof target - 1) < 0 || text_after(target, "/dev/"))
        return THREAD_BLOCKED;
    if (text_after(target, "socket:")) {
        getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
        return text_after(protocol, "UNIX") ? THREAD_PROCESS : THREAD_NETWORK;
    }
    return text_after(target, "pipe:") ? THREAD_PROCESS : *target == '/' ? if_file : THREAD_BLOCKED;
}

/* Of several descriptors, the network is the likeliest to be slow, and then another process. */
static enum thread_state wait_also_on(enum thread_state so_far, int pid, uint64_t fd)
{
    enum thread_state state = wait_on(pid, fd, THREAD_BLOCKED);
    return MIN(so_far, state);
}

static enum thread_state in_poll(const uint64_t *arguments, int pid, struct remote_memory *memory)
{
    struct pollfd polled[POLLED_MAX];
    size_t count = MIN(arguments[1], POLLED_MAX);
    enum thread_state state = count ? THREAD_BLOCKED : THREAD_SLEEP;

    if (!remote_memory_read(memory, arguments[0], polled, count * sizeof *polled))
        return THREAD_BLOCKED;
    for (size_t i = 0; i < count; i++)
        state = wait_also_on(state, pid, (uint64_t)polled[i].fd);
    return state;
}

/* The first argument is the highest descriptor, plus one. */
static enum thread_state in_select(const uint64_t *arguments, int pid)
{
    return (int)arguments[0] ? wait_on(pid, arguments[0] - 1, THREAD_BLOCKED) : THREAD_SLEEP;
}

/* An event loop always has a pipe or a local socket with which to wake itself. */
static enum thread_state in_epoll(const uint64_t *arguments, int pid)
{
    enum thread_state state = THREAD_BLOCKED;
    char text[1024], *at = text;

    file_read(text, sizeof text, "/proc/%d/fdinfo/%d", pid, (int)arguments[0]);
    while ((at = strstr(at, "tfd:")))
        state = wait_also_on(state, pid, strtoull(at + strlen("tfd:"), &at, 10));
    return state == THREAD_NETWORK ? state : THREAD_BLOCKED;
}

enum thread_state blocked_call_state(const struct blocked_call *call, bool is_in_disk_sleep,
                                     int pid, struct remote_memory *memory)
{
    size_t row = 0;

    /* A page fault that sleeps is nearly always reading a mapped file. */
    if (call->number < 0)
        return is_in_disk_sleep ? THREAD_READING : THREAD_BLOCKED;
    while (row < LENGTH(calls) && calls[row].number != call->number)
        row++;
    if (row == LENGTH(calls))
        return THREAD_BLOCKED;
    switch (calls[row].wait) {
    case TO_READ:
        return wait_on(pid, call->arguments[0], THREAD_READING);
    case TO_WRITE:
        return wait_on(pid, call->arguments[0], THREAD_WRITING);
    case IN_POLL:
        return in_poll(call->arguments, pid, memory);
    case IN_SELECT:
        return in_select(call->arguments, pid);
    case IN_EPOLL:
        return in_epoll(call->arguments, pid);
    default:
        return calls[row].state;
    }
}
