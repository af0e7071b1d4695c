#include "record/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/channel.h"
#include "record/command.h"
#include "record/witness.h"

#define NEVER INT64_MAX
#define START_PATIENCE (500 * MILLISECOND)
#define TRACE_START_PATIENCE (5 * SECOND)
#define FINISH_PATIENCE (3 * SECOND)
#define EXIT_PATIENCE (100 * MILLISECOND)

struct supervisor {
    const struct recording *recording;
    struct inheritance inheritance;
    int signals;

    pid_t recorder; /* 0 once it has ended */
    int channel;    /* -1 once it has closed */
    bool ready;
    bool done;
    bool working; /* it has asked for more time */
    bool failed;
    bool quiet; /* there is nothing worth a report */

    pid_t job; /* 0 unless it is running */
    struct witness witness;
    int exit_status;
    bool ctrl_c;     /* the terminal sent one, and the job did not outlive it */
    int stop_signal; /* one that came while no job was running */
    sigset_t held;   /* others that came before the job began */
};

static void warn(const char *text)
{
    struct buffer line = {0};

    buffer_add_text(&line, "gpuwhy: ");
    text_add_printable(&line, text, SIZE_MAX);
    buffer_add_char(&line, '\n');
    file_write(STDERR_FILENO, line.data, line.size);
    buffer_free(&line);
}

static void tell_recorder(struct supervisor *self, struct message message)
{
    message.time = message.time ? message.time : clock_now();
    if (self->channel >= 0)
        channel_send(self->channel, &message);
}

static void take_message(struct supervisor *self)
{
    struct message message;

    if (!channel_receive(self->channel, &message)) {
        if (!self->done)
            warn("the recorder stopped unexpectedly; what it had written is kept");
        self->failed |= !self->done;
        close(self->channel);
        self->channel = -1;
    } else if (message.kind == MESSAGE_WARNING) {
        warn(message.text);
    } else if (message.kind == MESSAGE_WORKING) {
        self->working = true;
    } else if (message.kind == MESSAGE_REPORT) {
        if (!self->quiet)
            file_write(STDERR_FILENO, message.text, strlen(message.text));
    } else {
        self->ready = true;
        self->done = message.kind == MESSAGE_DONE;
        self->failed |= !message.value;
    }
}

static int64_t to_duration(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

static void reap_children(struct supervisor *self)
{
    struct rusage usage;
    int status;

    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        if (pid == self->recorder)
            self->recorder = 0;
        if (pid == self->witness.pid)
            self->witness.pid = -1;
        if (pid != self->job)
            continue;
        self->job = 0;
        self->exit_status = command_exit_status(status);
        self->ctrl_c &= WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
        tell_recorder(self, (struct message){.kind = MESSAGE_ENDED,
                                             .value = self->exit_status,
                                             .cpu_time = to_duration(usage.ru_utime) +
                                                         to_duration(usage.ru_stime)});
    }
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* A script's `&` leaves SIGINT ignored, yet `kill -2` is how such scripts end a trace. */
static bool asks_to_stop(const struct supervisor *self, int number)
{
    if (number == SIGINT && !self->recording->command)
        return true;
    return (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) &&
           !is_ignored(number);
}

/* The shell watches us, not the job. So we must stop when the job is told to, and die of a Ctrl-C
 * that killed it, or a loop around us would go on to its next job. */
static void suffer(int number)
{
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

/* timeout(1) signals its child and then its group. In the job the two would have merged. */
static void drop_twin(struct supervisor *self, const siginfo_t *signal)
{
    sigset_t same;
    siginfo_t twin;

    sigemptyset(&same);
    sigaddset(&same, signal->si_signo);
    if (signal->si_signo < SIGRTMIN && sigtimedwait(&same, &twin, &(struct timespec){0}) > 0)
        witness_saw(&self->witness, &twin);
}

static void pass_on(struct supervisor *self, const siginfo_t *signal)
{
    bool shares_group = getpgid(self->job) == getpgrp();

    if (witness_saw(&self->witness, signal) && shares_group) {
        drop_twin(self, signal);
        return;
    }
    if (signal->si_pid == self->job && signal->si_code != SI_KERNEL)
        return; /* It was meant for the job's parent. */
    if (signal->si_code == SI_QUEUE)
        sigqueue(self->job, signal->si_signo, signal->si_value);
    else
        kill(self->job, signal->si_signo);
}

static void take_signals(struct supervisor *self)
{
    sigset_t all;

    sigfillset(&all);
    for (siginfo_t signal; sigtimedwait(&all, &signal, &(struct timespec){0}) > 0;) {
        int number = signal.si_signo;
        self->ctrl_c |= number == SIGINT && signal.si_code == SI_KERNEL && self->job;
        if (number == SIGCHLD)
            reap_children(self);
        else if (signal.si_code == SI_USER && signal.si_pid == getpid())
            continue; /* SIGPIPE or SIGXFSZ, from our own write to stderr */
        else if (self->job)
            pass_on(self, &signal);
        else if (asks_to_stop(self, number))
            self->stop_signal = number;
        else if (number == SIGUSR1 || number == SIGUSR2)
            sigaddset(&self->held, number);

        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
            suffer(number);
    }
}

/* Handles whatever happens until `over` holds or `patience` has passed. */
static void wait_until(struct supervisor *self, bool (*over)(const struct supervisor *),
                       int64_t patience)
{
    int64_t deadline = patience == NEVER ? NEVER : clock_now() + patience;

    while (!over(self) && clock_now() < deadline) {
        struct pollfd watched[] = {{self->signals, POLLIN, 0}, {self->channel, POLLIN, 0}};
        int timeout = clock_poll_timeout(deadline);
        poll(watched, LENGTH(watched), self->signals < 0 ? MIN(timeout, 20) : timeout);
        if (watched[1].revents)
            take_message(self);
        take_signals(self);
    }
}

static bool interrupted(const struct supervisor *self)
{
    return self->stop_signal || self->channel < 0;
}

static bool recorder_ready(const struct supervisor *self)
{
    return self->ready || interrupted(self);
}

static bool recorder_done(const struct supervisor *self)
{
    return self->done || self->channel < 0;
}

static bool recorder_gone(const struct supervisor *self)
{
    return self->recorder == 0;
}

static bool job_ended(const struct supervisor *self)
{
    return self->job == 0;
}

static void start_recorder(struct supervisor *self)
{
    pid_t supervisor = getpid();
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        self->recorder = fork();
        if (self->recorder == 0) {
            close(ends[0]);
            recorder_main(self->recording, supervisor, ends[1]);
        }
        if (self->recorder > 0) {
            close(ends[1]);
            self->channel = ends[0];
            return;
        }
    }
    char text[128];
    TEXT_FORMAT(text, "cannot start the recorder: %s", strerror(errno));
    warn(text);
    if (self->recording->command)
        command_exec(self->recording->command, &self->inheritance);
    self->recorder = 0;
    self->failed = true;
}

/* If the job closes its input or output, the other end of a pipe must notice. */
static void let_go_of_streams(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null < 0)
        return;
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    close(null);
}

static void run_job(struct supervisor *self)
{
    char *const *command = self->recording->command;
    int64_t baseline = self->recording->job.baseline;

    bool tracing = self->recording->job.mode == JOB_POWER;

    wait_until(self, recorder_ready, tracing ? TRACE_START_PATIENCE : START_PATIENCE);
    wait_until(self, interrupted, self->failed ? 0 : baseline);
    take_signals(self);
    if (self->stop_signal) {
        self->exit_status = 128 + self->stop_signal;
        return;
    }

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    self->witness = witness_start(command);
    int64_t began = clock_now();
    injection_apply(&self->recording->injection, began);
    self->job = command_start(command, &self->inheritance);
    if (self->job < 0) {
        warn("there is no process to spare, so the job runs unrecorded");
        witness_stop(&self->witness);
        command_exec(command, &self->inheritance);
    }
    tell_recorder(self,
                  (struct message){.kind = MESSAGE_STARTED, .value = self->job, .time = began});
    let_go_of_streams();
    for (int number = 1; number < SIGRTMIN; number++) {
        if (sigismember(&self->held, number) == 1)
            kill(self->job, number);
    }

    wait_until(self, job_ended, NEVER);
    witness_stop(&self->witness);
    self->quiet = command_never_ran(self->exit_status, clock_now() - began);
    wait_until(self, interrupted, self->failed || self->quiet ? 0 : baseline);
}

static void watch_without_job(struct supervisor *self)
{
    int64_t duration = self->recording->duration ? self->recording->duration : NEVER;

    wait_until(self, recorder_ready, duration == NEVER ? NEVER : MAX(duration, FINISH_PATIENCE));
    self->quiet = self->failed;
    if (!self->failed)
        wait_until(self, interrupted, duration);
}

static void stop_recorder(struct supervisor *self)
{
    tell_recorder(self, (struct message){.kind = MESSAGE_STOP});
    do {
        self->working = false;
        wait_until(self, recorder_done, FINISH_PATIENCE);
    } while (self->working && !recorder_done(self));
    if (recorder_done(self)) {
        wait_until(self, recorder_gone, EXIT_PATIENCE);
        return;
    }
    /* It holds nothing of the user's, and may yet finish writing. */
    warn("the recorder did not finish in time and was left behind; the output may be cut short");
    self->failed = true;
}

int supervisor_run(const struct recording *recording)
{
    struct supervisor self = {.recording = recording, .channel = -1, .witness = {-1, -1}};
    sigset_t all;

    sigemptyset(&self.held);
    self.inheritance = command_block_signals();
    start_recorder(&self);
    if (recording->injection.listener >= 0)
        close(recording->injection.listener);
    sigfillset(&all);
    self.signals = signalfd(-1, &all, SFD_CLOEXEC);

    if (recording->command)
        run_job(&self);
    else
        watch_without_job(&self);
    stop_recorder(&self);
    if (self.ctrl_c)
        suffer(SIGINT);
    return recording->command ? self.exit_status : self.failed;
}
