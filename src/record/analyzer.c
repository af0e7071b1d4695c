#include "record/analyzer.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/channel.h"
#include "record/proc.h"

#define STALL_TIMEOUT (10 * SECOND)

enum { GPUS_MAX = 1024 };

/* One datagram, so that the recorder gets all of the results or none. */
static void send_gpus(int link, const struct gpu_results *gpus)
{
    if (gpus->list.count > 0)
        send(link, gpus->list.at, MIN(gpus->list.count, GPUS_MAX) * sizeof *gpus->list.at,
             MSG_NOSIGNAL);
}

bool analyzer_receive_gpus(int link, struct gpu_results *gpus)
{
    ssize_t size;

    ARRAY_RESERVE(gpus->list, GPUS_MAX);
    do
        size = recv(link, gpus->list.at, GPUS_MAX * sizeof *gpus->list.at, 0);
    while (size < 0 && errno == EINTR);
    gpus->list.count = (size_t)MAX(size, 0) / sizeof *gpus->list.at;
    return size > 0;
}

/* The recording comes as a descriptor, since another job may have taken its name. */
static bool analyse(struct analyzer_task *analysis, int link, struct error *error)
{
    int recording = channel_receive_descriptor(link);

    if (recording < 0)
        return FAIL(error, "the recorder did not hand over the recording");
    return analysis->run(analysis, recording, error);
}

/* Signals stay blocked: the supervisor decides which of them end the analysis. */
static _Noreturn void run_child(struct analyzer_task *analysis, pid_t supervisor, int channel,
                                int link)
{
    struct message last = {.kind = MESSAGE_FAILED};
    struct error error;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(EXIT_FAILURE);
    /* If it hangs beyond the reach of SIGKILL, it must not keep a launcher waiting on a pipe. */
    file_close_inherited((int[]){channel, link}, 2);
    prctl(PR_SET_NAME, "gpuwhy-analyzer");
    if (analyse(analysis, link, &error)) {
        send_gpus(link, &analysis->gpus);
        channel_send_text(channel, MESSAGE_SUMMARY, &analysis->summary);
        last = (struct message){.kind = MESSAGE_ANALYSED, .value = analysis->has_events};
    } else {
        TEXT_COPY(last.text, error.message);
    }
    channel_send(channel, &last);
    _exit(EXIT_SUCCESS);
}

void analyzer_start(struct analyzer *analyzer, struct analyzer_task *analysis, int link,
                    int64_t limit)
{
    pid_t supervisor = getpid();
    int ends[2] = {-1, -1};
    pid_t pid = channel_open(ends) ? fork() : -1;
    int64_t now = clock_now();

    if (pid == 0)
        run_child(analysis, supervisor, ends[1], link);
    if (pid < 0) {
        error_set(&analyzer->error, "the analysis cannot start (%s)", strerror(errno));
        channel_close(&ends[0]);
    } else {
        *analyzer = (struct analyzer){
            pid, ends[0], analysis, .began = now, .deadline = now + limit, .last_progress = now};
    }
    channel_close(&ends[1]);
}

void analyzer_take_message(struct analyzer *analyzer)
{
    struct message message;
    bool received = channel_receive(analyzer->channel, &message);

    if (received && message.kind == MESSAGE_SUMMARY) {
        buffer_add_text(&analyzer->analysis->summary, message.text);
        return;
    }
    if (received && message.kind == MESSAGE_ANALYSED) {
        analyzer->analysis->has_events = message.value;
        analyzer->answered = true;
    } else if (received) {
        error_set(&analyzer->error, "the analysis failed (%s)", message.text);
    }
    channel_close(&analyzer->channel);
}

void analyzer_interrupt(struct analyzer *analyzer, int64_t grace)
{
    analyzer->deadline = MIN(analyzer->deadline, clock_now() + grace);
    analyzer->interrupted = true;
}

/* Waiting for a CPU counts, and so does a process that /proc does not show. */
static bool makes_progress(struct analyzer *analyzer)
{
    int64_t before = analyzer->cpu_ticks;
    struct proc_status status;

    if (!proc_status(analyzer->pid, &status))
        return true;
    analyzer->cpu_ticks = status.cpu_ticks;
    return status.cpu_ticks > before || status.state == 'R';
}

void analyzer_check(struct analyzer *analyzer)
{
    int64_t now = clock_now();

    if (analyzer->channel < 0)
        return;
    if (makes_progress(analyzer))
        analyzer->last_progress = now;
    if (now >= analyzer->deadline && analyzer->interrupted)
        error_set(&analyzer->error, "the analysis was interrupted");
    else if (now >= analyzer->deadline)
        error_set(&analyzer->error, "the analysis did not finish in %.0f s",
                  clock_seconds(analyzer->deadline - analyzer->began));
    else if (now - analyzer->last_progress >= STALL_TIMEOUT)
        error_set(&analyzer->error, "the analysis made no progress for %.0f s",
                  clock_seconds(STALL_TIMEOUT));
    else
        return;
    channel_close(&analyzer->channel);
}

bool analyzer_succeeded(const struct analyzer *analyzer, struct error *error)
{
    if (analyzer->answered)
        return true;
    if (*analyzer->error.message)
        return FAIL(error, "%s", analyzer->error.message);
    return FAIL(error, "the analysis died (%s)",
                WIFSIGNALED(analyzer->wait_status) ? strsignal(WTERMSIG(analyzer->wait_status))
                                                   : "it exited early");
}
