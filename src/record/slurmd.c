#include "record/slurmd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/slurm_conf.h"

#define TIMEOUT (10 * SECOND)

/* Of a path with %n or %h in it, this gives the folder above that part. */
static bool find_spool(char spool[PATH_MAX], struct error *error)
{
    text_copy(spool, PATH_MAX, "/var/spool/slurmd");
    if (!slurm_conf_get("SlurmdSpoolDir", spool, error))
        return false;
    char *pattern = strchr(spool, '%');
    if (pattern) {
        *pattern = '\0';
        spool[text_basename(spool) - spool] = '\0';
    }
    return true;
}

/* Even with -G, slurmd rewrites the topology in its spool folder, which the job's first step is
 * about to read. */
static bool make_read_only(const char *spool)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount(spool, spool, NULL, MS_BIND | MS_REC, NULL) == 0 &&
           mount(NULL, spool, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL) == 0;
}

static _Noreturn void run(const char *node, const char *spool, int output)
{
    const char *failed = spool;
    sigset_t none;

    file_close_inherited(&output, 1);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (make_read_only(spool)) {
        execlp("slurmd", "slurmd", "-G", "-L", "/dev/null", node ? "-N" : NULL, node, (char *)NULL);
        failed = "slurmd";
    }
    dprintf(STDERR_FILENO, "%s: %s\n", failed, strerror(errno));
    _exit(1);
}

static bool read_to_end(int fd, struct buffer *out)
{
    int64_t deadline = clock_now() + TIMEOUT;
    char piece[4096];

    while (clock_now() < deadline) {
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, clock_poll_timeout(deadline)) <= 0)
            continue;
        ssize_t size = read(fd, piece, sizeof piece);
        if (size <= 0)
            return true;
        buffer_add(out, piece, (size_t)size);
    }
    return false;
}

/* A slurmd that is stuck in a driver may outlive SIGKILL, so it is not waited for. */
static bool collect(pid_t child, int output, struct buffer *out, struct error *error)
{
    bool ended = read_to_end(output, out);

    kill(child, SIGKILL);
    waitpid(child, NULL, ended ? 0 : WNOHANG);
    return ended || FAIL(error, "slurmd -G did not end within %.0f s", clock_seconds(TIMEOUT));
}

bool slurmd_print_gres(const char *node, struct buffer *out, struct error *error)
{
    char spool[PATH_MAX];
    int ends[2];

    if (!find_spool(spool, error))
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, "slurmd -G cannot start: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0)
        run(node, spool, ends[1]);
    if (child < 0)
        error_set(error, "slurmd -G cannot start: %s", strerror(errno));
    close(ends[1]);
    bool ended = child > 0 && collect(child, ends[0], out, error);
    close(ends[0]);
    return ended;
}
