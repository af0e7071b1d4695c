#include "record/proc.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
    STATE,
    PARENT,
    FLAGS = 6,
    USER_TIME = 11,
    CHILDREN_SYSTEM_TIME = 14,
    THREADS = 17,
    STARTED = 19,
    CODE_START = 23,
    STACK_START = 25,
};

enum { STAT_SIZE = 1024, PF_FORKNOEXEC = 0x40, GENERATIONS_MAX = 256 };

static bool parse_stat(char *text, struct proc_status *status)
{
    char *words[STACK_START + 1];
    char *open = strchr(text, '('), *close = strrchr(text, ')');

    if (!open || !close || text_split_words(close + 1, words, LENGTH(words)) < LENGTH(words))
        return false;

    *close = '\0';
    *status = (struct proc_status){
        .state = *words[STATE],
        .parent = (int)strtol(words[PARENT], NULL, 10),
        .threads = (int)strtol(words[THREADS], NULL, 10),
        .started = strtoll(words[STARTED], NULL, 10),
        .forked = strtoul(words[FLAGS], NULL, 10) & PF_FORKNOEXEC,
    };
    TEXT_COPY(status->name, open + 1);
    for (int i = USER_TIME; i <= CHILDREN_SYSTEM_TIME; i++)
        status->cpu_ticks += strtoll(words[i], NULL, 10);
    for (int i = CODE_START; i <= STACK_START; i++)
        status->image = map_mix(status->image, strtoull(words[i], NULL, 10));
    return true;
}

bool proc_status(int pid, struct proc_status *status)
{
    char text[STAT_SIZE];

    file_read(text, sizeof text, "/proc/%d/stat", pid);
    return parse_stat(text, status);
}

bool proc_thread_status(int pid, int thread, struct proc_status *status)
{
    char text[STAT_SIZE];

    file_read(text, sizeof text, "/proc/%d/task/%d/stat", pid, thread);
    return parse_stat(text, status);
}

/* A process whose main thread has ended is a zombie while its other threads go on. */
int64_t proc_running_since(int pid)
{
    struct proc_status status;
    return proc_status(pid, &status) && (status.state != 'Z' || status.threads > 1) ? status.started
                                                                                    : -1;
}

/* statm begins with the pages that are mapped, resident, and resident but not anonymous. */
bool proc_memory(int pid, struct proc_memory *memory)
{
    char text[160], *words[3];
    int64_t resident, shareable, page = sysconf(_SC_PAGESIZE);

    file_read(text, sizeof text, "/proc/%d/statm", pid);
    if (text_split_words(text, words, LENGTH(words)) < LENGTH(words) ||
        !text_to_integer(words[1], &resident) || !text_to_integer(words[2], &shareable))
        return false;
    *memory = (struct proc_memory){resident * page, (resident - shareable) * page};
    return resident > 0;
}

int64_t proc_proportional_size(int pid)
{
    char text[512];

    file_read(text, sizeof text, "/proc/%d/smaps_rollup", pid);
    const char *field = strstr(text, "\nPss:");
    return field ? strtoll(field + strlen("\nPss:"), NULL, 10) * 1024 : -1;
}

void proc_name(int pid, char *name, size_t size)
{
    char text[64];
    file_read(text, sizeof text, "/proc/%d/comm", pid);
    text_copy(name, size, text_trim(text));
}

void proc_read(int pid, const char *file, struct buffer *out)
{
    int fd = file_open("/proc/%d/%s", pid, file);

    if (fd < 0 || !file_reread_all(fd, out))
        out->size = 0;
    if (fd >= 0)
        close(fd);
    buffer_text(out);
}

static bool has_a_gpu_open(int pid)
{
    char path[32], target[64];
    bool found = false;

    TEXT_FORMAT(path, "/proc/%d/fd", pid);
    DIR *files = opendir(path);
    for (struct dirent *entry; files && !found && (entry = readdir(files));) {
        ssize_t size = readlinkat(dirfd(files), entry->d_name, target, sizeof target - 1);
        target[MAX(size, 0)] = '\0';
        found = text_after(target, "/dev/nvidia") || text_after(target, "/dev/kfd") ||
                text_after(target, "/dev/dri/");
    }
    if (files)
        closedir(files);
    return found;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static struct pids list_ids(const char *path)
{
    DIR *folder = opendir(path);
    struct pids ids = {0};

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int id = (int)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            ARRAY_PUSH(ids.list, id);
    }
    if (folder)
        closedir(folder);
    return ids;
}

struct pids proc_list(void)
{
    return list_ids("/proc");
}

/* The kernel lists them as they were made. */
struct pids proc_list_threads(int pid)
{
    char path[32];

    TEXT_FORMAT(path, "/proc/%d/task", pid);
    struct pids ids = list_ids(path);
    if (ids.list.at)
        qsort(ids.list.at, ids.list.count, sizeof *ids.list.at, compare_ids);
    return ids;
}

bool proc_has_other_child(int except)
{
    struct pids pids = proc_list();
    struct proc_status status;
    bool found = false;

    for (size_t i = 0; !found && i < pids.list.count; i++) {
        int pid = pids.list.at[i];
        found = pid != except && proc_status(pid, &status) && status.parent == getpid();
    }
    free(pids.list.at);
    return found;
}

int proc_thread_group(int thread)
{
    char text[512];

    file_read(text, sizeof text, "/proc/%d/status", thread);
    const char *field = strstr(text, "\nTgid:");
    return field ? (int)strtol(field + strlen("\nTgid:"), NULL, 10) : 0;
}

/* The line lists its id in each namespace, from ours inwards. */
int proc_inner_id(int pid, int thread)
{
    char text[4096];

    file_read(text, sizeof text, "/proc/%d/task/%d/status", pid, thread);
    char *at = strstr(text, "\nNSpid:");
    for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
        thread = (int)strtol(at + 1, &at, 10);
    return thread;
}

bool proc_runs_this_program(int pid)
{
    char link[32], theirs[PATH_MAX] = "", ours[PATH_MAX] = "";

    TEXT_FORMAT(link, "/proc/%d/exe", pid);
    return readlink(link, theirs, sizeof theirs - 1) > 0 &&
           readlink("/proc/self/exe", ours, sizeof ours - 1) > 0 && text_equal(theirs, ours);
}

uint64_t proc_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

bool proc_is_foreign(int pid)
{
    static const uint64_t hosts_namespace = 0xeffffffc;
    uint64_t namespace = proc_pid_namespace();

    if (proc_uid(pid) < 0)
        return true;
    bool contained = namespace && namespace != hosts_namespace;
    return contained && (access("/dev/nvidiactl", F_OK) == 0 || access("/dev/kfd", F_OK) == 0) &&
           !has_a_gpu_open(pid);
}

int proc_uid(int pid)
{
    char path[32];
    struct stat status;

    TEXT_FORMAT(path, "/proc/%d", pid);
    return stat(path, &status) == 0 && status.st_uid < INT32_MAX ? (int)status.st_uid : -1;
}

/* The positive number that follows `prefix` in `text` and ends at one of `ends`, or -1. */
static int64_t number_after(const char *text, const char *prefix, const char *ends)
{
    const char *at = strstr(text, prefix);
    char *end = NULL;
    int64_t number = at ? strtoll(at + strlen(prefix), &end, 10) : 0;

    return number > 0 && *end && strchr(ends, *end) ? number : -1;
}

/* A step's daemon is titled "slurmstepd: [JOB.STEP]", which every user can read. */
static int64_t slurm_job_of_ancestor(int pid)
{
    struct proc_status status;
    char title[128];

    for (int generation = 0; generation < GENERATIONS_MAX && proc_status(pid, &status);
         generation++, pid = status.parent) {
        if (text_equal(status.name, "slurmstepd")) {
            file_read(title, sizeof title, "/proc/%d/cmdline", pid);
            return number_after(title, "slurmstepd: [", ".");
        }
    }
    return -1;
}

static int64_t slurm_job_in_environment(int pid)
{
    struct buffer environment = {0};
    int64_t job = -1;

    proc_read(pid, "environ", &environment);
    const char *value = text_variable(&environment, "SLURM_JOB_ID");
    if (value)
        text_to_integer(value, &job);
    buffer_free(&environment);
    return job;
}

/* From Slurm 26.05, a job's cgroup is by default named by its SLUID, which does not hold its id. */
int64_t proc_slurm_job_of_cgroup(int pid)
{
    char cgroups[4096];

    file_read(cgroups, sizeof cgroups, "/proc/%d/cgroup", pid);
    /* Below user@UID.service, systemd lets a user make cgroups of any name. */
    for (char *at = cgroups; (at = strstr(at, "/user@"));)
        memset(at, ' ', strcspn(at, "\n"));
    return number_after(cgroups, "/job_", "/\n");
}

int64_t proc_slurm_job(int pid)
{
    int64_t job = proc_slurm_job_of_cgroup(pid);

    if (job < 0)
        job = slurm_job_of_ancestor(pid);
    return job < 0 ? slurm_job_in_environment(pid) : job;
}

struct container_id proc_container(int pid)
{
    struct container_id id = {""};
    char cgroups[4096];

    file_read(cgroups, sizeof cgroups, "/proc/%d/cgroup", pid);
    for (const char *at = cgroups; *at && !*id.text; at++) {
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits == sizeof id.text - 1)
            TEXT_COPY(id.text, at);
        at += digits ? digits - 1 : 0;
    }
    return id;
}
