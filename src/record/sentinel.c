#include "record/sentinel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "record/proc.h"

/* A sender that goes through processes one at a time may not have reached the sentinel yet. It is
 * given longer while it waits for a core. */
#define SENDER_DELAY (50 * MILLISECOND)
#define BUSY_SENDER_DELAY (500 * MILLISECOND)

enum { ANSWER_TIMEOUT_MS = 10000, STOP_CHECK_MS = 100 };

/* Each but REQUEST_GUARD gets a bool for an answer. */
struct request {
    enum { REQUEST_SCOPE, REQUEST_GUARD, REQUEST_STOPPED, REQUEST_RUNNING } kind;
    int number; /* of the signal whose scope is wanted */
    pid_t pid;  /* its sender, or the job to guard */
};

struct sentinel_state {
    char *const *command;
    pid_t supervisor;
    bool leads_group; /* the supervisor does */
    bool outer;
    int channel;
    /* A pipe from the inner sentinel to the outer. When the supervisor has gone, it carries a byte
     * unless their whole group was killed. */
    int survival;
};

/* `pkill gpuwhy` must miss a sentinel, as it misses the job; `pkill -f train.py` must hit it, as it
 * hits the job. So our own words are wiped from its command line, and the job's are left. */
static void set_process_title(char *const *command)
{
    static const char name[] = "sentinel";
    char *ours = program_invocation_name;

    prctl(PR_SET_NAME, name);
    if (command[0] <= ours || command[0] - ours > 1 << 20)
        return;
    size_t room = (size_t)(command[0] - ours) - 1;
    memset(ours, ' ', room);
    memcpy(ours, name, MIN(room, strlen(name))); /* NOLINT(*-not-null-terminated-result) */
}

static bool is_in_state(pid_t pid, const char *states)
{
    struct proc_status status;
    return proc_status(pid, &status) && strchr(states, status.state);
}

static bool received_same_signal(const struct request *request)
{
    int64_t deadline = clock_now() + BUSY_SENDER_DELAY;
    struct timespec delay = {.tv_nsec = SENDER_DELAY};
    sigset_t wanted;
    siginfo_t got;

    sigemptyset(&wanted);
    sigaddset(&wanted, request->number);
    for (;;) {
        if (sigtimedwait(&wanted, &got, &delay) > 0) {
            if (got.si_pid == request->pid)
                return true;
        } else if (errno != EINTR) {
            if (delay.tv_nsec == 0)
                return false;
            if (!is_in_state(request->pid, "R") || clock_now() >= deadline)
                delay.tv_nsec = 0; /* One last look, now that the sender has finished. */
        }
    }
}

/* The job's own death signal is quicker, but a job loses that when it changes its user. */
static void kill_the_job(const struct sentinel_state *self, pid_t job)
{
    char survived;

    kill(job, SIGKILL);
    /* Bare, a group that the job made would have been the supervisor's own. */
    if (self->leads_group &&
        poll(&(struct pollfd){self->survival, POLLIN, 0}, 1, ANSWER_TIMEOUT_MS) > 0 &&
        read(self->survival, &survived, 1) == 0)
        killpg(job, SIGKILL);
}

static _Noreturn void serve(const struct sentinel_state *self)
{
    struct request request = {.kind = REQUEST_RUNNING};
    pid_t job = 0;

    set_process_title(self->command);
    file_close_inherited((int[]){self->channel, self->survival}, 2);
    for (;;) {
        if (poll(&(struct pollfd){self->channel, POLLIN, 0}, 1,
                 request.kind == REQUEST_STOPPED ? STOP_CHECK_MS : -1) <= 0) {
            if (request.kind == REQUEST_STOPPED && !is_in_state(job, "Tt"))
                kill(self->supervisor, SIGCONT);
            continue;
        }
        if (recv(self->channel, &request, sizeof request, 0) <= 0)
            break;
        if (request.kind == REQUEST_GUARD) {
            job = request.pid;
            continue;
        }
        bool answer = request.kind != REQUEST_SCOPE || received_same_signal(&request);
        send(self->channel, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    if (!self->outer)
        file_write(self->survival, "", 1);
    else if (job > 0)
        kill_the_job(self, job);
    _exit(0);
}

static struct sentinel start(char *const *command, bool outer, int survival)
{
    struct sentinel_state self = {command, getpid(), getpgrp() == getpid(), outer, -1, survival};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct sentinel){-1, -1};
    self.channel = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        serve(&self);
    }
    if (pid > 0 && outer)
        setpgid(pid, pid);
    close(ends[1]);
    return (struct sentinel){pid, ends[0]};
}

bool sentinels_start(struct sentinels *sentinels, char *const *command)
{
    int survival[2];

    sentinels->inner = sentinels->outer = (struct sentinel){-1, -1};
    if (pipe2(survival, O_CLOEXEC) != 0)
        return false;
    sentinels->inner = start(command, false, survival[1]);
    close(survival[1]);
    sentinels->outer = start(command, true, survival[0]);
    close(survival[0]);
    return sentinels->inner.pid > 0 && sentinels->outer.pid > 0;
}

/* It is killed before its channel closes, which it would take for the supervisor's death. */
static void stop(struct sentinel *sentinel)
{
    if (sentinel->pid > 0) {
        kill(sentinel->pid, SIGKILL);
        waitpid(sentinel->pid, NULL, 0);
    }
    if (sentinel->channel >= 0)
        close(sentinel->channel);
    *sentinel = (struct sentinel){-1, -1};
}

static void ask(struct sentinel *sentinel, struct request request)
{
    if (sentinel->pid < 0 || send(sentinel->channel, &request, sizeof request, MSG_NOSIGNAL) <= 0)
        stop(sentinel);
}

/* A sentinel that does not answer is given up. */
static bool take_answer(struct sentinel *sentinel)
{
    bool answer = false;

    /* A group that was stopped may be continued one process at a time, or only in part. */
    if (sentinel->pid > 0 && is_in_state(sentinel->pid, "T"))
        kill(sentinel->pid, SIGCONT);
    if (sentinel->pid < 0 ||
        poll(&(struct pollfd){sentinel->channel, POLLIN, 0}, 1, ANSWER_TIMEOUT_MS) <= 0 ||
        recv(sentinel->channel, &answer, sizeof answer, 0) <= 0)
        stop(sentinel);
    return answer;
}

void sentinels_guard(const struct sentinels *sentinels)
{
    struct request request = {REQUEST_GUARD, .pid = getpid()};
    send(sentinels->outer.channel, &request, sizeof request, MSG_NOSIGNAL);
}

enum signal_scope sentinels_find_scope(struct sentinels *sentinels, const siginfo_t *signal)
{
    struct request request = {REQUEST_SCOPE, signal->si_signo, signal->si_pid};

    ask(&sentinels->inner, request);
    ask(&sentinels->outer, request);
    bool inside = take_answer(&sentinels->inner);
    if (take_answer(&sentinels->outer))
        return REACHED_EVERYONE;
    /* With no sentinel, only the terminal's signals are known to have gone to the whole group. */
    return inside || (sentinels->inner.pid < 0 && signal->si_code == SI_KERNEL)
               ? REACHED_GROUP
               : REACHED_SUPERVISOR;
}

bool sentinels_set_stopped(struct sentinels *sentinels, bool stopped)
{
    ask(&sentinels->outer, (struct request){.kind = stopped ? REQUEST_STOPPED : REQUEST_RUNNING});
    return take_answer(&sentinels->outer);
}

void sentinels_reaped(struct sentinels *sentinels, pid_t pid)
{
    if (sentinels->inner.pid == pid)
        sentinels->inner.pid = -1;
    if (sentinels->outer.pid == pid)
        sentinels->outer.pid = -1;
}

void sentinels_stop(struct sentinels *sentinels)
{
    stop(&sentinels->outer);
    stop(&sentinels->inner);
}
