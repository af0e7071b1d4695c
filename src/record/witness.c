#include "record/witness.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

/* A sender that goes through processes one at a time may not have reached the witness yet. */
#define SENDER_DELAY (50 * MILLISECOND)

enum { ANSWER_TIMEOUT_MS = 1000 };

struct question {
    int number;
    pid_t sender;
};

/* `pkill gpuwhy` must miss the witness, as it misses the job; `pkill -f train.py` must hit it, as
 * it hits the job. So our own words are wiped from its command line, and the job's are left. */
static void take_disguise(char *const *command)
{
    static const char name[] = "witness";
    char *ours = program_invocation_name;

    prctl(PR_SET_NAME, name);
    if (command[0] <= ours || command[0] - ours > 1 << 20)
        return;
    size_t room = (size_t)(command[0] - ours) - 1;
    memset(ours, ' ', room);
    memcpy(ours, name, MIN(room, strlen(name))); /* NOLINT(*-not-null-terminated-result) */
}

static bool got_the_same(const struct question *question)
{
    sigset_t wanted;
    siginfo_t got;

    sigemptyset(&wanted);
    sigaddset(&wanted, question->number);
    for (;;) {
        if (sigtimedwait(&wanted, &got, &(struct timespec){.tv_nsec = SENDER_DELAY}) < 0) {
            if (errno != EINTR)
                return false;
        } else if (got.si_pid == question->sender) {
            return true;
        }
    }
}

static _Noreturn void serve(int channel, char *const *command)
{
    take_disguise(command);
    file_close_inherited(&channel, 1);
    for (struct question question; recv(channel, &question, sizeof question, 0) > 0;) {
        bool answer = got_the_same(&question);
        send(channel, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct witness witness_start(char *const *command)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){-1, -1};
    pid_t pid = fork();
    if (pid == 0)
        serve(ends[1], command);
    close(ends[1]);
    return (struct witness){pid, ends[0]};
}

bool witness_saw(struct witness *witness, const siginfo_t *signal)
{
    struct question question = {signal->si_signo, signal->si_pid};
    bool answer;

    if (witness->pid > 0 && send(witness->channel, &question, sizeof question, MSG_NOSIGNAL) > 0 &&
        poll(&(struct pollfd){witness->channel, POLLIN, 0}, 1, ANSWER_TIMEOUT_MS) > 0 &&
        recv(witness->channel, &answer, sizeof answer, 0) > 0)
        return answer;

    /* With no witness, only the terminal's signals are known to have gone to the whole group. */
    witness_stop(witness);
    return signal->si_code == SI_KERNEL;
}

void witness_stop(struct witness *witness)
{
    if (witness->channel >= 0)
        close(witness->channel);
    if (witness->pid > 0 && waitpid(witness->pid, NULL, WNOHANG) == 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    *witness = (struct witness){-1, -1};
}
