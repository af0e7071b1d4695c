#include "record/proc_access.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/channel.h"
#include "record/proc.h"

bool proc_access_answer(int channel)
{
    struct message request, reply = {.kind = MESSAGE_ANSWER};

    if (!channel_receive(channel, &request))
        return false;
    int memory =
        request.kind == MESSAGE_OPEN_MEMORY ? file_open("/proc/%d/mem", request.value) : -1;
    if (request.kind == MESSAGE_READ_SYSCALL)
        file_read(reply.text, sizeof reply.text, "/proc/%d/task/%d/syscall", request.value,
                  request.thread);
    reply.value = memory >= 0;
    channel_send(channel, &reply);
    if (memory >= 0) {
        channel_send_descriptor(channel, memory);
        close(memory);
    }
    return true;
}

int proc_access_memory(struct proc_access *access, int pid)
{
    struct message request = {.kind = MESSAGE_OPEN_MEMORY, .value = pid}, answer;

    if (access->is_owed_answer)
        channel_receive(access->channel, &answer);
    access->is_owed_answer = false;
    channel_send(access->channel, &request);
    return channel_receive(access->channel, &answer) && answer.value
               ? channel_receive_descriptor(access->channel)
               : -1;
}

/* Returns false, and leaves the answer owed, if the supervisor is stopped. */
static bool await_answer(struct proc_access *access, struct message *answer)
{
    enum { STOP_CHECK_MS = 20 };
    struct pollfd channel = {access->channel, POLLIN, 0};
    struct proc_status supervisor;

    while (poll(&channel, 1, access->is_owed_answer ? 0 : STOP_CHECK_MS) <= 0) {
        access->is_owed_answer = proc_status(getppid(), &supervisor) && supervisor.state == 'T';
        if (access->is_owed_answer)
            return false;
    }
    access->is_owed_answer = false;
    return channel_receive(access->channel, answer);
}

void proc_access_syscall(struct proc_access *access, int pid, int thread, char *text, size_t size)
{
    struct message request = {.kind = MESSAGE_READ_SYSCALL, .value = pid, .thread = thread}, answer;

    *text = '\0';
    if (access->is_owed_answer && !await_answer(access, &answer))
        return;
    channel_send(access->channel, &request);
    if (await_answer(access, &answer))
        text_copy(text, size, answer.text);
}

/* 0 if the kernel has no such setting. */
static long kernel_setting(const char *name)
{
    char text[32];

    file_read(text, sizeof text, "/proc/sys/kernel/%s", name);
    return strtol(text, NULL, 10);
}

bool proc_access_check_yama(bool is_descendant, struct error *error)
{
    enum { ONLY_ANCESTORS = 1, NOBODY = 3 };
    long scope = kernel_setting("yama/ptrace_scope");

    if (scope == ONLY_ANCESTORS && !is_descendant && geteuid() != 0)
        return FAIL(error, "kernel.yama.ptrace_scope is 1, so only a process's ancestors may read "
                           "its memory. Start the job under gpuwhy run");
    if (scope >= NOBODY || (scope > ONLY_ANCESTORS && geteuid() != 0))
        return FAIL(error,
                    "kernel.yama.ptrace_scope is %ld, which forbids reading a process's memory. "
                    "An administrator can set it to 1",
                    scope);
    return true;
}

void proc_access_explain_perf(int cause, struct error *error)
{
    enum { OWN_PROCESSES = 2 };
    long level = kernel_setting("perf_event_paranoid");

    if (cause == ENOMEM)
        error_set(error, "perf events need more locked memory. Raise ulimit -l");
    else if (cause != EACCES && cause != EPERM)
        error_set(error, "perf events do not work here (%s)", strerror(cause));
    else if (level > OWN_PROCESSES)
        error_set(error,
                  "perf events are forbidden, since kernel.perf_event_paranoid is %ld. An "
                  "administrator can set it to 2",
                  level);
    else
        error_set(error, "perf events are forbidden, as a container's seccomp profile may do. With "
                         "Docker, --cap-add PERFMON allows them");
}
