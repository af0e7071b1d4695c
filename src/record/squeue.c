#include "record/squeue.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define HEADING "JOBID STATE\n"
/* Any other state may go on, and Slurm forgets a job some minutes after it has ended. */
#define ENDED_STATES                                                                             \
    " BOOT_FAIL CANCELLED COMPLETED COMPLETING DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PENDING " \
    "PREEMPTED TIMEOUT "

enum { TIMEOUT_SECONDS = 60 };

static _Noreturn void run(const struct allocation *allocation, int output)
{
    char job[32], node[128];
    sigset_t none;

    TEXT_FORMAT(job, "--jobs=%d", allocation->job);
    TEXT_FORMAT(node, "--nodelist=%s", allocation->node ? allocation->node : "");
    file_close_inherited(&output, 1);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(TIMEOUT_SECONDS);
    execlp("squeue", "squeue", "--all", "--format=%A %T", job, allocation->node ? node : NULL,
           (char *)NULL);
    _exit(1);
}

void squeue_ask(struct squeue *squeue, const struct allocation *allocation)
{
    int ends[2];

    *squeue = (struct squeue){.asking = true, .output = -1};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    if (fork() == 0)
        run(allocation, ends[1]);
    close(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    squeue->output = ends[0];
}

void squeue_free(struct squeue *squeue)
{
    if (squeue->asking && squeue->output >= 0)
        close(squeue->output);
    buffer_free(&squeue->text);
    *squeue = (struct squeue){0};
}

/* The heading shows that the controller answered. An array's id lists all of its tasks. */
static enum squeue_answer interpret(const char *text, int job)
{
    char start[16], state[40];

    if (strstr(text, "Invalid job id specified"))
        return SQUEUE_ENDED;
    if (!strstr(text, HEADING))
        return SQUEUE_FAILED;
    TEXT_FORMAT(start, "\n%d ", job);
    const char *line = strstr(text, start);
    if (!line)
        return SQUEUE_ENDED;
    line += strlen(start);
    TEXT_FORMAT(state, " %.*s ", (int)strcspn(line, "\n"), line);
    return strstr(ENDED_STATES, state) ? SQUEUE_ENDED : SQUEUE_RUNS;
}

enum squeue_answer squeue_take_answer(struct squeue *squeue, const struct allocation *allocation)
{
    char piece[4096];
    ssize_t size;

    while ((size = read(squeue->output, piece, sizeof piece)) > 0)
        buffer_add(&squeue->text, piece, (size_t)size);
    if (size < 0 && errno == EAGAIN)
        return SQUEUE_WAITING;
    enum squeue_answer answer = interpret(buffer_text(&squeue->text), allocation->job);
    squeue_free(squeue);
    return answer;
}
