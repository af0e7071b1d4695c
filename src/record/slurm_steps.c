#include "record/slurm_steps.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/proc.h"

enum { GENERATIONS_MAX = 256 };

/* The first of the ids is the real one. A link to a set-user-ID program can have any name. */
static bool is_roots_slurmstepd(int pid)
{
    char status[1024], link[32], program[PATH_MAX] = "";

    file_read(status, sizeof status, "/proc/%d/status", pid);
    TEXT_FORMAT(link, "/proc/%d/exe", pid);
    return strstr(status, "\nUid:\t0\t") && readlink(link, program, sizeof program - 1) > 0 &&
           text_after(text_basename(program), "slurmstepd");
}

/* A step's daemon is titled "slurmstepd: [JOB.STEP]". Returns the job, or -1. */
static int64_t job_of_daemon(int pid, const struct proc_status *status, bool *spans_job)
{
    char title[128], *step = NULL;

    if (!text_equal(status->name, "slurmstepd") || !is_roots_slurmstepd(pid))
        return -1;
    file_read(title, sizeof title, "/proc/%d/cmdline", pid);
    const char *number = text_after(title, "slurmstepd: [");
    int64_t job = number ? strtoll(number, &step, 10) : 0;
    if (job <= 0 || *step != '.')
        return -1;
    *spans_job = text_after(step, ".extern]") || text_after(step, ".batch]");
    return job;
}

struct slurm_step slurm_steps_find(int64_t job)
{
    struct pids pids = proc_list();
    struct slurm_step found = {0};

    for (size_t i = 0; i < pids.list.count && !found.spans_job; i++) {
        struct proc_status status;
        int pid = pids.list.at[i];
        bool spans_job = false;
        if (proc_status(pid, &status) && job_of_daemon(pid, &status, &spans_job) == job)
            found = (struct slurm_step){pid, status.started, spans_job};
    }
    free(pids.list.at);
    return found;
}

int64_t slurm_steps_job_of(int pid)
{
    int64_t job = proc_slurm_job_of_cgroup(pid);
    struct proc_status status;
    bool spans_job;

    for (int generation = 0; job < 0 && generation < GENERATIONS_MAX && proc_status(pid, &status);
         generation++, pid = status.parent)
        job = job_of_daemon(pid, &status, &spans_job);
    return job;
}
