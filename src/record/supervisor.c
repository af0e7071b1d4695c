#include "record/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "model/job.h"
#include "record/channel.h"
#include "record/command.h"
#include "record/launch.h"
#include "record/lifetime.h"
#include "record/proc.h"
#include "record/proc_access.h"
#include "record/relay.h"
#include "record/task_limit.h"

#define NEVER INT64_MAX
#define START_TIMEOUT (500 * MILLISECOND)
#define TRACE_START_TIMEOUT (5 * SECOND)
#define FINISH_TIMEOUT (3 * SECOND)
#define FINISH_LIMIT (5 * MINUTE)
#define EXIT_TIMEOUT (100 * MILLISECOND)
#define ANALYSIS_LIMIT (5 * MINUTE)
#define HURRIED_ANALYSIS_LIMIT (5 * SECOND)
#define ANALYSIS_CHECK_PERIOD (100 * MILLISECOND)
#define LIFETIME_CHECK_PERIOD (100 * MILLISECOND)
#define SLOW_ANALYSIS (2 * SECOND)
#define SILENT_WAIT SECOND
/* A signal that was sent to several processes in turn may reach us only after it has ended the job
 * or the recording. It should not cost the summary. */
#define LATE_SIGNAL_GRACE SECOND

struct supervisor {
    const struct recording *recording;
    struct signal_state inherited;
    int signals;

    pid_t recorder;           /* 0 once it has ended */
    int channel;              /* -1 once it has closed */
    int access;               /* on which the recorder asks what only we may read; or -1 */
    int link;                 /* to the recorder, kept for the analyzer; or -1 */
    bool ready, closed, done; /* the recorder has sent these messages */
    bool cuda_started;
    bool readable; /* there is a recording to analyse */
    bool failed;
    bool quiet; /* there is nothing worth a summary */
    struct analyzer analyzer;
    struct outcome outcome;

    struct relay relay;
    int exit_status;
    int64_t cpu_time; /* of the job, and of the orphans that outlived it */
    int fatal_signal; /* that ended the job */
    bool ctrl_c;      /* the terminal sent one while the job ran */
    bool terminated;  /* SIGTERM came at some time */
    int stop_signal;  /* one that came while no job was running */
    sigset_t held;    /* others that came before the job began */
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
        channel_close(&self->channel);
    } else if (message.kind == MESSAGE_WARNING) {
        warn(message.text);
    } else if (message.kind == MESSAGE_CUDA) {
        self->cuda_started = true;
    } else if (message.kind == MESSAGE_SAVED) {
        buffer_add_text(&self->outcome.saved, message.text);
    } else if (message.kind == MESSAGE_CLOSED) {
        self->closed = true;
        self->readable = message.value;
        error_set(&self->outcome.error, "%s", message.text);
    } else {
        self->ready = true;
        self->done = message.kind == MESSAGE_DONE;
        self->failed |= !message.value;
    }
}

static void tell_job_end(struct supervisor *self)
{
    tell_recorder(self, (struct message){.kind = MESSAGE_ENDED,
                                         .value = self->exit_status,
                                         .cpu_time = self->cpu_time});
}

static void take_job_end(struct supervisor *self, int status, const struct rusage *usage)
{
    self->exit_status = command_exit_status(status);
    self->fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    self->cpu_time = command_cpu_time(usage);
    tell_job_end(self);
    relay_end(&self->relay);
}

static void reap_children(struct supervisor *self)
{
    struct rusage usage;
    int status;

    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0;) {
        if (WIFSTOPPED(status)) {
            if (pid == self->relay.job)
                relay_stop(&self->relay, WSTOPSIG(status));
        } else if (pid == self->relay.job) {
            take_job_end(self, status, &usage);
        } else if (pid == self->recorder) {
            self->recorder = 0;
        } else if (pid == self->analyzer.pid) {
            self->analyzer.pid = 0;
            self->analyzer.wait_status = status;
        } else {
            self->cpu_time += command_cpu_time(&usage);
            sentinels_reaped(&self->relay.sentinels, pid);
        }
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

static void take_signals(struct supervisor *self)
{
    sigset_t all;

    sigfillset(&all);
    for (siginfo_t signal; sigtimedwait(&all, &signal, &(struct timespec){0}) > 0;) {
        int number = signal.si_signo;
        bool ctrl_c = number == SIGINT && signal.si_code == SI_KERNEL;
        self->ctrl_c |= ctrl_c && self->relay.job;
        self->terminated |= number == SIGTERM;
        if (number == SIGCHLD)
            reap_children(self);
        else if (signal.si_code == SI_USER && signal.si_pid == getpid())
            continue; /* SIGPIPE or SIGXFSZ, from our own write to stderr */
        else if (self->relay.job)
            relay_signal(&self->relay, &signal);
        else if (asks_to_stop(self, number) && self->analyzer.pid)
            analyzer_interrupt(&self->analyzer, ctrl_c ? 0 : LATE_SIGNAL_GRACE);
        else if (asks_to_stop(self, number))
            self->stop_signal = number;
        else if (number == SIGUSR1 || number == SIGUSR2)
            sigaddset(&self->held, number);
        else if ((number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) &&
                 !is_ignored(number))
            relay_raise(number);
    }
}

/* Handles whatever happens until `over` holds, or `timeout` has passed and no message is
 * waiting: we may ourselves have been stopped for that long. */
static void wait_until(struct supervisor *self, bool (*over)(const struct supervisor *),
                       int64_t timeout)
{
    int64_t deadline = timeout == NEVER ? NEVER : clock_now() + timeout;

    while (!over(self)) {
        struct pollfd watched[] = {{self->signals, POLLIN, 0},
                                   {self->channel, POLLIN, 0},
                                   {self->analyzer.channel, POLLIN, 0},
                                   {self->access, POLLIN, 0}};
        int left_ms = clock_poll_timeout(deadline);
        poll(watched, LENGTH(watched), self->signals < 0 ? MIN(left_ms, 20) : left_ms);
        if (watched[1].revents)
            take_message(self);
        if (watched[2].revents)
            analyzer_take_message(&self->analyzer);
        if (watched[3].revents && !proc_access_answer(self->access))
            channel_close(&self->access);
        take_signals(self);
        if (left_ms == 0 && !watched[1].revents && !watched[2].revents)
            return;
    }
}

static bool interrupted(const struct supervisor *self)
{
    return self->stop_signal || self->closed || self->channel < 0;
}

static bool recorder_ready(const struct supervisor *self)
{
    return self->ready || interrupted(self);
}

static bool recording_closed(const struct supervisor *self)
{
    return self->closed || self->channel < 0;
}

static bool recorder_done(const struct supervisor *self)
{
    return self->done || self->channel < 0;
}

static bool recorder_gone(const struct supervisor *self)
{
    return self->recorder == 0;
}

static bool analysis_over(const struct supervisor *self)
{
    return self->analyzer.channel < 0;
}

static bool analyzer_gone(const struct supervisor *self)
{
    return self->analyzer.pid == 0;
}

static bool job_ended(const struct supervisor *self)
{
    return self->relay.job == 0;
}

static bool cuda_started_or_job_ended(const struct supervisor *self)
{
    return self->cuda_started || job_ended(self);
}

/* The job's orphans have become our children. */
static bool orphans_gone(const struct supervisor *self)
{
    return interrupted(self) || !proc_has_other_child(self->recorder);
}

/* Becomes the job, having freed all that the job could need. */
static _Noreturn void run_unrecorded(struct supervisor *self, const char *reason)
{
    char text[sizeof(struct error) + 64];

    TEXT_FORMAT(text, "%s, so the job runs unrecorded", reason);
    warn(text);
    sentinels_stop(&self->relay.sentinels);
    if (self->recorder > 0)
        kill(self->recorder, SIGKILL);
    self->done = true;
    self->signals = -1;
    wait_until(self, recorder_gone, FINISH_TIMEOUT);
    /* The job must not inherit a SIGCHLD, or the orphans of its children. */
    take_signals(self);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    command_exec(self->recording->command, &self->inherited);
}

static void start_recorder(struct supervisor *self)
{
    pid_t supervisor = getpid();
    char text[128];
    int channel[2], access[2], link[2];

    if (channel_open(channel) && channel_open(access) && channel_open(link)) {
        self->recorder = fork();
        int other = self->recorder == 0 ? 0 : 1;
        close(channel[other]);
        close(access[other]);
        close(link[other]);
        if (self->recorder == 0)
            recorder_main(self->recording, supervisor,
                          (struct recorder_channels){channel[1], access[1], link[1]});
        if (self->recorder > 0) {
            self->channel = channel[0];
            self->access = access[0];
            self->link = link[0];
            return;
        }
    }
    TEXT_FORMAT(text, "cannot start the recorder: %s", strerror(errno));
    self->recorder = 0;
    if (self->recording->command)
        run_unrecorded(self, text);
    warn(text);
    self->failed = true;
}

static bool is_under_launcher(const struct supervisor *self)
{
    return self->recording->job.rank >= 0;
}

/* Whoever kills us means to kill the job, and SIGKILL cannot be passed on. */
static pid_t start_job(const struct supervisor *self, int64_t began)
{
    pid_t supervisor = getpid(), job = fork();

    if (job != 0)
        return job;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        raise(SIGKILL);
    sentinels_guard(&self->relay.sentinels);
    injection_apply(&self->recording->injection, began);
    command_exec(self->recording->command, &self->inherited);
}

static void await_job(struct supervisor *self)
{
    const struct timed_signal *limit = &self->recording->kill;

    if (limit->from_cuda_start)
        wait_until(self, cuda_started_or_job_ended, NEVER);
    wait_until(self, job_ended, limit->signal ? limit->after : NEVER);
    if (!job_ended(self)) {
        warn("the time that was asked for is over, so the job is being ended");
        kill(self->relay.job, limit->signal);
        wait_until(self, job_ended, NEVER);
    } else if (self->recording->awaits_orphans && !self->terminated && !self->ctrl_c) {
        wait_until(self, orphans_gone, SILENT_WAIT);
        if (!orphans_gone(self))
            warn("the command has ended; waiting for the processes that it left behind");
        wait_until(self, orphans_gone, NEVER);
        tell_job_end(self);
    }
}

static void run_job(struct supervisor *self)
{
    int64_t baseline = self->recording->job.baseline;
    bool tracing = self->recording->job.mode == JOB_POWER;

    wait_until(self, recorder_ready, tracing ? TRACE_START_TIMEOUT : START_TIMEOUT);
    wait_until(self, interrupted, self->failed ? 0 : baseline);
    take_signals(self);
    if (self->stop_signal) {
        self->fatal_signal = self->stop_signal;
        self->exit_status = 128 + self->stop_signal;
        return;
    }

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!sentinels_start(&self->relay.sentinels, self->recording->command))
        run_unrecorded(self, "there is no process or descriptor to spare");
    int64_t began = clock_now();
    pid_t job = start_job(self, began);
    if (job < 0)
        run_unrecorded(self, "there is no process to spare");
    self->relay.job = job;
    tell_recorder(self, (struct message){.kind = MESSAGE_STARTED, .value = job, .time = began});
    command_close_pipes(is_under_launcher(self));
    for (int number = 1; number < SIGRTMIN; number++) {
        if (sigismember(&self->held, number) == 1)
            kill(job, number);
    }

    await_job(self);
    self->quiet = command_never_ran(self->exit_status, clock_now() - began);
    wait_until(self, interrupted, self->failed || self->quiet ? 0 : baseline);
}

/* Like wait_until(), but it also returns once what is being recorded has ended. */
static void follow_until(struct supervisor *self, struct lifetime *lifetime,
                         bool (*over)(const struct supervisor *), int64_t timeout)
{
    int64_t began = clock_now(),
            period = lifetime_can_end(lifetime) ? LIFETIME_CHECK_PERIOD : NEVER;

    for (int64_t left = timeout; left > 0 && !over(self) && !lifetime_has_ended(lifetime);
         left = timeout == NEVER ? NEVER : timeout - (clock_now() - began))
        wait_until(self, over, MIN(left, period));
}

static void detach(struct supervisor *self, const struct lifetime *lifetime)
{
    const int keep[] = {self->signals, self->channel,  self->access,
                        self->link,    lifetime->file, lifetime->allocation.squeue.output};

    if (!self->failed && !self->ready)
        warn("recording did not begin");
    self->failed = self->failed || !self->ready ||
                   !detach_finish(&self->recording->detachment, keep, LENGTH(keep));
    self->quiet = true;
}

/* A process or an allocation that is recorded is not our child, so its status does not reach us. */
static void follow(struct supervisor *self, struct lifetime *lifetime, int64_t duration)
{
    if (lifetime->pid)
        tell_recorder(self, (struct message){.kind = MESSAGE_STARTED, .value = lifetime->pid});
    follow_until(self, lifetime, interrupted, duration);
    if (job_has_command(&self->recording->job))
        tell_recorder(self,
                      (struct message){.kind = MESSAGE_ENDED, .value = -1, .cpu_time = UNKNOWN});
}

static void record_without_job(struct supervisor *self)
{
    const struct recording *recording = self->recording;
    int64_t duration = recording->duration ? recording->duration : NEVER;
    struct lifetime lifetime =
        lifetime_begin(recording->attached, recording->sampling.allocation, recording->while_file);

    follow_until(self, &lifetime, recorder_ready, MAX(duration, FINISH_TIMEOUT));
    if (lifetime.has_ended)
        wait_until(self, recorder_ready, FINISH_TIMEOUT);
    self->quiet = self->failed;
    if (recording->detachment.waiter)
        detach(self, &lifetime);
    if (!self->failed)
        follow(self, &lifetime, duration);
    lifetime_free(&lifetime);
}

/* Waits for as long as the recorder uses a CPU or waits for one, up to a limit, and returns whether
 * it reached the state. Only its main thread counts, since the sampler's threads tick on while that
 * is stuck on the output. */
static bool await_recorder(struct supervisor *self, bool (*reached)(const struct supervisor *))
{
    int64_t limit = clock_now() + FINISH_LIMIT;

    for (bool busy = true; busy && !reached(self) && clock_now() < limit;) {
        struct proc_status before, after;
        bool known = proc_thread_status(self->recorder, self->recorder, &before);
        wait_until(self, reached, FINISH_TIMEOUT);
        busy = known && proc_thread_status(self->recorder, self->recorder, &after) &&
               (after.cpu_ticks > before.cpu_ticks || after.state == 'R');
    }
    return reached(self);
}

static int64_t analysis_limit(const struct supervisor *self)
{
    bool killed_soon =
        self->terminated || (self->fatal_signal == SIGTERM && !self->recording->kill.signal);
    bool failed_rank = self->exit_status != 0 && launch_is_one_of_several(&self->recording->job);

    return self->recording->command && (killed_soon || failed_rank) ? HURRIED_ANALYSIS_LIMIT
                                                                    : ANALYSIS_LIMIT;
}

/* It takes the place of the job and the sentinels, so it needs no more processes than they did. */
static bool analyse(struct supervisor *self, struct analyzer_task *analysis)
{
    struct analyzer *analyzer = &self->analyzer;
    bool may_explain = isatty(STDERR_FILENO);

    take_signals(self);
    analyzer_start(analyzer, analysis, self->link, analysis_limit(self));
    channel_close(&self->link);
    while (!analysis_over(self)) {
        if (may_explain && clock_now() - analyzer->began >= SLOW_ANALYSIS) {
            warn("analysing the recording; Ctrl-C skips this");
            may_explain = false;
        }
        wait_until(self, analysis_over, ANALYSIS_CHECK_PERIOD);
        analyzer_check(analyzer);
    }
    if (analyzer->pid)
        kill(analyzer->pid, SIGKILL);
    wait_until(self, analyzer_gone, FINISH_TIMEOUT);
    return analyzer_succeeded(analyzer, &self->outcome.error);
}

static void finish(struct supervisor *self, struct analyzer_task *analysis)
{
    const struct destination_options *destination = &self->recording->destination;
    bool reports = !self->quiet && launch_has_summary(&self->recording->job);

    tell_recorder(self, (struct message){.kind = MESSAGE_STOP});
    bool in_time = await_recorder(self, recording_closed);
    if (self->closed && (reports || destination->is_power_trace)) {
        bool done = self->readable && analyse(self, analysis);
        self->outcome.analysis = !done     ? ANALYSIS_FAILED
                                 : reports ? ANALYSIS_DONE
                                           : ANALYSIS_NOT_WANTED;
    }
    channel_close(&self->link);
    if (in_time && await_recorder(self, recorder_done)) {
        wait_until(self, recorder_gone, EXIT_TIMEOUT);
        return;
    }
    /* It holds nothing of the user's, and may yet finish writing. */
    warn("the recorder did not finish in time and was left behind; the output may be cut short");
    self->failed = true;
}

struct outcome supervisor_run(const struct recording *recording, struct analyzer_task *analysis)
{
    struct supervisor self = {.recording = recording,
                              .channel = -1,
                              .access = -1,
                              .link = -1,
                              .analyzer.channel = -1,
                              .relay.sentinels = {{-1, -1}, {-1, -1}}};
    struct error error;
    sigset_t all;

    sigemptyset(&self.held);
    self.inherited = command_block_signals();
    if (recording->command && !task_limit_check(&error))
        run_unrecorded(&self, error.message);
    start_recorder(&self);
    if (recording->injection.listener >= 0)
        close(recording->injection.listener);
    sigfillset(&all);
    self.signals = signalfd(-1, &all, SFD_CLOEXEC);

    if (recording->command)
        run_job(&self);
    else
        record_without_job(&self);
    finish(&self, analysis);
    self.outcome.exit_status = recording->command ? self.exit_status : self.failed;
    /* A launcher reports how each rank died, and a shell's loop goes on unless Ctrl-C killed us. */
    if (is_under_launcher(&self) || (self.ctrl_c && self.fatal_signal == SIGINT))
        self.outcome.fatal_signal = self.fatal_signal;
    return self.outcome;
}
