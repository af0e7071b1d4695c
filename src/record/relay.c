#include "record/relay.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* A process that leads its group cannot make a new one. So a job that would have led ours, and now
 * has one of its own, would have stayed: whatever is meant for our group is meant for that one. */
static bool has_split_our_group(const struct relay *relay)
{
    return getpgrp() == getpid() && getpgid(relay->job) == relay->job;
}

/* Gives the terminal to the group `to`, if `from` has it. Returns whether it did. */
static bool pass_terminal(pid_t from, pid_t to)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool passed = terminal >= 0 && tcgetpgrp(terminal) == from && tcsetpgrp(terminal, to) == 0;

    if (terminal >= 0)
        close(terminal);
    return passed;
}

/* timeout(1) signals its child and then its group. In the job the two would have merged. */
static void drop_duplicate(struct relay *relay, const siginfo_t *signal)
{
    sigset_t same;
    siginfo_t duplicate;

    sigemptyset(&same);
    sigaddset(&same, signal->si_signo);
    if (signal->si_signo >= SIGRTMIN || sigtimedwait(&same, &duplicate, &(struct timespec){0}) <= 0)
        return;
    if (duplicate.si_pid == signal->si_pid)
        sentinels_find_scope(&relay->sentinels, &duplicate);
    else
        relay_signal(relay, &duplicate);
}

void relay_signal(struct relay *relay, const siginfo_t *signal)
{
    if (signal->si_pid == relay->sentinels.outer.pid && signal->si_signo == SIGCONT)
        return; /* It only woke us. */

    enum signal_scope scope = sentinels_find_scope(&relay->sentinels, signal);
    if (scope == REACHED_GROUP && has_split_our_group(relay))
        killpg(relay->job, signal->si_signo);
    if (scope != REACHED_SUPERVISOR)
        drop_duplicate(relay, signal);
    else if (signal->si_pid == relay->job && signal->si_code != SI_KERNEL)
        return; /* It was meant for the job's parent. */
    else if (signal->si_code == SI_QUEUE)
        sigqueue(relay->job, signal->si_signo, signal->si_value);
    else
        kill(relay->job, signal->si_signo);
}

void relay_stop(struct relay *relay, int number)
{
    bool split = has_split_our_group(relay);

    if (split && (number == SIGTTIN || number == SIGTTOU) && pass_terminal(getpgrp(), relay->job)) {
        killpg(relay->job, SIGCONT);
        return;
    }
    /* Whoever sent SIGSTOP to the job alone will continue the job alone. */
    if (!sentinels_set_stopped(&relay->sentinels, true) && number == SIGSTOP)
        return;
    bool had_terminal = split && pass_terminal(relay->job, getpgrp());
    if (had_terminal)
        killpg(getpgrp(), SIGTSTP); /* The rest of a pipeline would have shared the job's group. */
    relay_raise(number);
    sentinels_set_stopped(&relay->sentinels, false);
    if (had_terminal)
        pass_terminal(getpgrp(), relay->job);
}

void relay_end(struct relay *relay)
{
    if (getpgrp() == getpid())
        pass_terminal(relay->job, getpgrp());
    sentinels_stop(&relay->sentinels);
    relay->job = 0;
}

void relay_raise(int number)
{
    struct sigaction usual = {0};
    sigset_t only;

    if (number != SIGSTOP && number != SIGTSTP && number != SIGTTIN && number != SIGTTOU) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        prctl(PR_SET_DUMPABLE, 0); /* A core that goes to a pipe ignores the limit. */
    }
    sigemptyset(&only);
    sigaddset(&only, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &usual);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    sigaction(number, &usual, NULL);
}
