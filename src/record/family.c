#include "record/family.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "record/job_memory.h"
#include "record/opencl_loader.h"
#include "record/proc.h"
#include "sensors/rate.h"

enum { GENERATIONS_MAX = 256 };

enum reach { BY_NOTHING, BY_SLURM_JOB, BY_CONTAINER };

static const struct launcher {
    const char *name;
    enum reach reach;
} launchers[] = {
    {"", BY_NOTHING},          {"srun", BY_SLURM_JOB},
    {"docker", BY_CONTAINER},  {"podman", BY_CONTAINER},
    {"nerdctl", BY_CONTAINER}, {"docker-compose", BY_CONTAINER},
    {"sbatch", BY_NOTHING},    {"salloc", BY_NOTHING},
    {"ssh", BY_NOTHING},       {"kubectl", BY_NOTHING},
    {"aprun", BY_NOTHING},     {"jsrun", BY_NOTHING},
    {"flux", BY_NOTHING},      {"qsub", BY_NOTHING},
    {"bsub", BY_NOTHING},      {"systemd-run", BY_NOTHING},
};

struct known {
    int pid;
    bool ours;
};

struct known_list {
    ARRAY(struct known) list;
};

struct family {
    int supervisor;
    int64_t slurm_job;
    atomic_bool begun;
    /* The job's first process. Until that is known, this is the recorder, which is older. */
    atomic_int first;
    _Atomic int64_t started; /* in clock ticks since boot */
    atomic_size_t launcher;

    pthread_mutex_t mutex;
    struct container_id container; /* the first that began after the job did */

    pthread_mutex_t scan_mutex;
    int loadavg;
    long last_pid;
    struct known_list known;

    /* Each of these is one reader's. */
    struct registry *registry;
    bool checks_opencl;
    struct map sightings; /* by pid */
    struct rate cpu;
    struct job_memory memory;
};

struct pids {
    ARRAY(int) list;
};

static void notice_launcher(struct family *family, const char *name)
{
    for (size_t i = 1; i < LENGTH(launchers); i++) {
        if (text_equal(launchers[i].name, name) && launchers[family->launcher].reach == BY_NOTHING)
            family->launcher = i;
    }
}

static void set_first(struct family *family, int pid)
{
    struct proc_status status;

    if (proc_status(pid, &status))
        family->started = status.started;
    family->first = pid;
}

struct family *family_new(int supervisor, const char *program, bool traces_opencl)
{
    struct family *family = memory_new(sizeof *family);
    const char *slurm_job = getenv("SLURM_JOB_ID");

    family->supervisor = supervisor;
    family->checks_opencl = traces_opencl;
    family->slurm_job = -1;
    if (slurm_job)
        text_to_integer(slurm_job, &family->slurm_job);
    family->loadavg = file_open("/proc/loadavg");
    pthread_mutex_init(&family->mutex, NULL);
    pthread_mutex_init(&family->scan_mutex, NULL);
    set_first(family, getpid());
    notice_launcher(family, text_basename(program));
    return family;
}

void family_begin(struct family *family, int job)
{
    set_first(family, job);
    family->begun = true;
}

const char *family_launcher(struct family *family)
{
    return launchers[family->launcher].name;
}

/* The supervisor's older children are its helpers, or came with it through an exec. */
static bool is_younger(const struct family *family, int pid, const struct proc_status *status)
{
    return status->started > family->started ||
           (status->started == family->started && pid >= family->first);
}

static bool is_descendant(const struct family *family, int pid, struct proc_status status)
{
    for (int generation = 0; generation < GENERATIONS_MAX; generation++) {
        if (status.parent == family->supervisor)
            return pid == family->first || is_younger(family, pid, &status);
        pid = status.parent;
        if (status.started < family->started || pid <= 1 || !proc_status(pid, &status))
            break;
    }
    return false;
}

/* A container that began after the job did is taken for the job's. A second may be anyone's. */
static enum owner container_owner(struct family *family, int pid)
{
    struct container_id id = proc_container(pid);
    if (!*id.text)
        return OWNER_UNKNOWN;

    pthread_mutex_lock(&family->mutex);
    if (!*family->container.text)
        family->container = id;
    bool same = text_equal(family->container.text, id.text);
    pthread_mutex_unlock(&family->mutex);
    return same ? OWNER_JOB : OWNER_UNKNOWN;
}

bool family_can_tell(struct family *family, int pid)
{
    struct proc_status status;

    return family->begun || !proc_status(pid, &status) || !is_younger(family, pid, &status) ||
           is_descendant(family, pid, status);
}

enum owner family_owner(struct family *family, int pid)
{
    struct proc_status status;

    if (!proc_status(pid, &status))
        return OWNER_UNKNOWN; /* in another pid namespace, hidden from us, or gone */
    if (is_descendant(family, pid, status))
        return OWNER_JOB;
    if (!family->launcher || !is_younger(family, pid, &status))
        return OWNER_OTHER;

    enum reach reach = launchers[family->launcher].reach;
    if (reach == BY_CONTAINER)
        return container_owner(family, pid);
    int64_t slurm_job = reach == BY_SLURM_JOB && family->slurm_job >= 0 ? proc_slurm_job(pid) : -1;
    if (slurm_job < 0)
        return OWNER_UNKNOWN;
    return slurm_job == family->slurm_job ? OWNER_JOB : OWNER_OTHER;
}

/* The last field of /proc/loadavg is the newest pid. */
static bool anything_started(struct family *family)
{
    char text[128];

    file_reread(family->loadavg, text, sizeof text);
    const char *field = strrchr(text, ' ');
    long last_pid = field ? strtol(field, NULL, 10) : 0;
    bool changed = last_pid == 0 || last_pid != family->last_pid;
    family->last_pid = last_pid;
    return changed;
}

/* /proc lists pids in order, so one pass beside the last list finds the new ones. */
static void rescan(struct family *family)
{
    struct known_list now = {0};
    size_t old = 0;
    DIR *processes = opendir("/proc");

    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        struct known known = {.pid = (int)strtol(entry->d_name, NULL, 10)};
        struct proc_status status;
        if (known.pid <= 0)
            continue;
        while (old < family->known.list.count && family->known.list.at[old].pid < known.pid)
            old++;
        if (old < family->known.list.count && family->known.list.at[old].pid == known.pid)
            known = family->known.list.at[old];
        else
            known.ours =
                proc_status(known.pid, &status) && is_descendant(family, known.pid, status);
        ARRAY_PUSH(now.list, known);
    }
    closedir(processes);
    free(family->known.list.at);
    family->known = now;
}

/* The caller frees list.at. */
static struct pids list_members(struct family *family)
{
    struct pids pids = {0};

    pthread_mutex_lock(&family->scan_mutex);
    if (family->begun && anything_started(family))
        rescan(family);
    FOR_EACH(known, family->known.list) {
        if (known->ours)
            ARRAY_PUSH(pids.list, known->pid);
    }
    pthread_mutex_unlock(&family->scan_mutex);
    return pids;
}

void family_look_for_launcher(struct family *family)
{
    struct pids pids = list_members(family);

    FOR_EACH(pid, pids.list) {
        struct proc_status status;
        if (proc_status(*pid, &status))
            notice_launcher(family, status.name);
    }
    free(pids.list.at);
}

/* Reading a process's maps holds up its own changes to them, so it is done ever more rarely. */
static void check_opencl(struct family *family, int pid, int64_t sightings)
{
    char path[PATH_MAX];

    if (!family->checks_opencl || __builtin_popcountll((uint64_t)sightings) > 1 ||
        !opencl_loader_of(pid, path) || !opencl_loader_lacks_layers(path))
        return;
    sensor_note(
        family->registry, -1, "probe-opencl-loader",
        "OpenCL is not traced: the job's loader, %.300s, has no layers. " OPENCL_LOADER_ADVICE,
        path);
    family->checks_opencl = false;
}

static bool read_cpu(void *state, struct reading *out)
{
    struct family *family = state;
    struct pids pids = list_members(family);
    struct map sightings = {0};
    int64_t ticks = 0;
    bool running = false;

    FOR_EACH(pid, pids.list) {
        struct proc_status status;
        if (!proc_status(*pid, &status))
            continue;
        ticks += status.cpu_ticks;
        running |= status.state != 'Z';
        notice_launcher(family, status.name);
        int64_t seen = *map_reach(&family->sightings, (uint64_t)*pid) + 1;
        *map_reach(&sightings, (uint64_t)*pid) = seen;
        check_opencl(family, *pid, seen);
    }
    if (running)
        reading_put(
            out, METRIC_JOB_CPU,
            rate_update(&family->cpu, (double)ticks / (double)sysconf(_SC_CLK_TCK), clock_now()));
    map_free(&family->sightings);
    family->sightings = sightings;
    free(pids.list.at);
    return true;
}

static bool read_memory(void *state, struct reading *out)
{
    struct family *family = state;
    struct pids pids = list_members(family);
    bool noted = family->memory.estimated;

    reading_set(out, METRIC_JOB_RAM,
                job_memory_read(&family->memory, pids.list.at, pids.list.count));
    if (family->memory.estimated && !noted)
        sensor_note(family->registry, -1, "job-memory-estimated",
                    "The job's host memory is an estimate: what some of its processes share could "
                    "not be measured without slowing them.");
    free(pids.list.at);
    return true;
}

void family_add_readers(struct family *family, struct registry *registry)
{
    const struct reader readers[] = {
        {"Reading the job's processes", read_cpu, METRIC_SET(METRIC_JOB_CPU),
         .cost = 2 * MILLISECOND},
        {"Reading the job's memory", read_memory, METRIC_SET(METRIC_JOB_RAM),
         .cost = 200 * MILLISECOND},
    };
    struct device device = device_new(DEVICE_JOB, VENDOR_NONE, -1);
    int id = registry->add_device(registry, &device);

    family->registry = registry;
    if (id >= 0)
        registry->add_readers(registry, id, family, readers, LENGTH(readers));
}
