#include "record/process_tree.h"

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
#include "record/slurm_steps.h"
#include "sensors/rate.h"

enum { DEPTH_MAX = 256 };

/* How the workers that a launcher starts outside the tree can be recognised. */
enum traced_by { BY_NOTHING, BY_SLURM_JOB, BY_CONTAINER };

static const struct launcher {
    const char *name;
    enum traced_by traced_by;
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

struct process_tree {
    const struct allocation *allocation; /* that is the job, or NULL */

    int supervisor; /* -1 if the job is not its child */
    struct {
        int supervisor, waiter;
        int64_t started; /* the recorder's; a later process may have the waiter's pid */
    } own;               /* if the job is not the supervisor's child */
    bool leaves_out_recorded;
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
    bool last_pid_was_new;
    struct known_list known;

    /* Each of these is used by one reader only, and needs no lock. */
    struct registry *registry;
    bool checks_opencl;
    struct map times_seen; /* by pid */
    struct rate cpu;
    struct job_memory memory;
};

static void notice_launcher(struct process_tree *tree, const char *name)
{
    for (size_t i = 1; !tree->allocation && i < LENGTH(launchers); i++) {
        if (text_equal(launchers[i].name, name) &&
            launchers[tree->launcher].traced_by == BY_NOTHING)
            tree->launcher = i;
    }
}

static void set_first(struct process_tree *tree, int pid)
{
    struct proc_status status;

    if (proc_status(pid, &status))
        tree->started = status.started;
    tree->first = pid;
}

struct process_tree *process_tree_new(int supervisor, const char *program, bool traces_opencl)
{
    struct process_tree *tree = memory_new(sizeof *tree);
    const char *slurm_job = getenv("SLURM_JOB_ID");

    tree->supervisor = supervisor;
    tree->checks_opencl = traces_opencl;
    tree->slurm_job = -1;
    if (slurm_job)
        text_to_integer(slurm_job, &tree->slurm_job);
    tree->loadavg = file_open("/proc/loadavg");
    pthread_mutex_init(&tree->mutex, NULL);
    pthread_mutex_init(&tree->scan_mutex, NULL);
    set_first(tree, getpid());
    notice_launcher(tree, text_basename(program));
    return tree;
}

void process_tree_begin(struct process_tree *tree, int job)
{
    set_first(tree, job);
    tree->begun = true;
}

struct process_tree *process_tree_attach(int pid, int supervisor, int waiter)
{
    struct process_tree *tree = process_tree_new(-1, "", false);

    tree->own.supervisor = supervisor;
    tree->own.waiter = waiter;
    tree->own.started = proc_running_since(getpid());
    process_tree_begin(tree, pid);
    return tree;
}

struct process_tree *process_tree_of_allocation(const struct allocation *allocation)
{
    struct process_tree *tree = process_tree_new(-1, "", false);

    tree->allocation = allocation;
    tree->begun = true;
    return tree;
}

void process_tree_leave_out_recorded(struct process_tree *tree)
{
    tree->leaves_out_recorded = true;
}

bool process_tree_is_attached(const struct process_tree *tree)
{
    return tree->supervisor < 0;
}

const char *process_tree_launcher(struct process_tree *tree)
{
    return launchers[tree->launcher].name;
}

/* The supervisor's older children are its helpers, or came with it through an exec. */
static bool started_after_job(const struct process_tree *tree, int pid,
                              const struct proc_status *status)
{
    return status->started > tree->started ||
           (status->started == tree->started && pid >= tree->first);
}

static bool is_descendant(const struct process_tree *tree, int pid, struct proc_status status)
{
    for (int depth = 0; depth < DEPTH_MAX; depth++) {
        if (tree->leaves_out_recorded && text_equal(status.name, "gpuwhy"))
            return false;
        if ((pid == tree->own.supervisor || pid == tree->own.waiter) &&
            status.started <= tree->own.started)
            return false;
        if (pid == tree->first &&
            (process_tree_is_attached(tree) || status.parent == tree->supervisor))
            return true;
        if (status.parent == tree->supervisor)
            return started_after_job(tree, pid, &status);
        int parent = status.parent;
        if (status.started < tree->started || parent < 1 || (parent == 1 && tree->first != 1))
            break;
        /* If the parent has just ended, the process has a new one, and is looked at again. */
        if (proc_status(parent, &status))
            pid = parent;
        else if (!proc_status(pid, &status) || status.parent == parent)
            break;
    }
    return false;
}

static bool is_member(const struct process_tree *tree, int pid)
{
    struct proc_status status;

    if (tree->allocation)
        return slurm_steps_job_of(pid) == tree->allocation->job;
    return proc_status(pid, &status) && is_descendant(tree, pid, status);
}

static enum owner allocation_owner(const struct allocation *allocation, int pid)
{
    int64_t job = slurm_steps_job_of(pid);
    int uid = proc_uid(pid);

    if (job == allocation->job || (job < 0 && uid == allocation->uid))
        return OWNER_JOB;
    return job < 0 && uid < 0 ? OWNER_UNKNOWN : OWNER_OTHER;
}

/* A container that began after the job did is taken for the job's. A second may be anyone's. */
static enum owner container_owner(struct process_tree *tree, int pid)
{
    struct container_id id = proc_container(pid);
    if (!*id.text)
        return OWNER_UNKNOWN;

    pthread_mutex_lock(&tree->mutex);
    if (!*tree->container.text)
        tree->container = id;
    bool same = text_equal(tree->container.text, id.text);
    pthread_mutex_unlock(&tree->mutex);
    return same ? OWNER_JOB : OWNER_UNKNOWN;
}

bool process_tree_can_classify(struct process_tree *tree, int pid)
{
    struct proc_status status;

    return tree->begun || !proc_status(pid, &status) || !started_after_job(tree, pid, &status) ||
           is_descendant(tree, pid, status);
}

enum owner process_tree_owner(struct process_tree *tree, int pid)
{
    struct proc_status status;

    if (!proc_status(pid, &status))
        return OWNER_UNKNOWN; /* in another pid namespace, hidden from us, or gone */
    if (tree->allocation)
        return allocation_owner(tree->allocation, pid);
    if (is_descendant(tree, pid, status))
        return OWNER_JOB;
    if (!tree->launcher || !started_after_job(tree, pid, &status))
        return OWNER_OTHER;

    enum traced_by traced_by = launchers[tree->launcher].traced_by;
    if (traced_by == BY_CONTAINER)
        return container_owner(tree, pid);
    int64_t slurm_job =
        traced_by == BY_SLURM_JOB && tree->slurm_job >= 0 ? proc_slurm_job(pid) : -1;
    if (slurm_job < 0)
        return OWNER_UNKNOWN;
    return slurm_job == tree->slurm_job ? OWNER_JOB : OWNER_OTHER;
}

/* The last field of /proc/loadavg is the newest pid. It is there a moment before its process is in
 * /proc, so a new one counts twice. */
static bool anything_started(struct process_tree *tree)
{
    char text[128];

    file_reread(tree->loadavg, text, sizeof text);
    const char *field = strrchr(text, ' ');
    long last_pid = field ? strtol(field, NULL, 10) : 0;
    bool was_new = tree->last_pid_was_new;
    tree->last_pid_was_new = last_pid == 0 || last_pid != tree->last_pid;
    tree->last_pid = last_pid;
    return was_new || tree->last_pid_was_new;
}

/* /proc lists pids in order, so one pass beside the last list finds the new ones. */
static void rescan(struct process_tree *tree)
{
    struct known_list now = {0};
    size_t old = 0;
    struct pids pids = proc_list();

    if (pids.list.count == 0)
        return;
    FOR_EACH(pid, pids.list) {
        struct known known = {.pid = *pid};
        while (old < tree->known.list.count && tree->known.list.at[old].pid < known.pid)
            old++;
        if (old < tree->known.list.count && tree->known.list.at[old].pid == known.pid)
            known = tree->known.list.at[old];
        else
            known.ours = is_member(tree, known.pid);
        ARRAY_PUSH(now.list, known);
    }
    free(pids.list.at);
    free(tree->known.list.at);
    tree->known = now;
}

struct pids process_tree_members(struct process_tree *tree)
{
    struct pids pids = {0};

    pthread_mutex_lock(&tree->scan_mutex);
    if (tree->begun && anything_started(tree))
        rescan(tree);
    FOR_EACH(known, tree->known.list) {
        if (known->ours)
            ARRAY_PUSH(pids.list, known->pid);
    }
    pthread_mutex_unlock(&tree->scan_mutex);
    return pids;
}

void process_tree_look_for_launcher(struct process_tree *tree)
{
    struct pids pids = process_tree_members(tree);

    FOR_EACH(pid, pids.list) {
        struct proc_status status;
        if (proc_status(*pid, &status))
            notice_launcher(tree, status.name);
    }
    free(pids.list.at);
}

/* Reading a process's maps holds up its own changes to them, so it is done ever more rarely. */
static void check_opencl(struct process_tree *tree, int pid, int64_t times_seen)
{
    char path[PATH_MAX];

    if (!tree->checks_opencl || __builtin_popcountll((uint64_t)times_seen) > 1 ||
        !opencl_loader_of(pid, path) || !opencl_loader_lacks_layers(path))
        return;
    sensor_note(
        tree->registry, -1, "probe-opencl-loader",
        "OpenCL is not traced: the job's loader, %.300s, has no layers. " OPENCL_LOADER_ADVICE,
        path);
    tree->checks_opencl = false;
}

static bool read_cpu(void *state, struct reading *out)
{
    struct process_tree *tree = state;
    struct pids pids = process_tree_members(tree);
    struct map times_seen = {0};
    int64_t ticks = 0;
    bool running = false;

    FOR_EACH(pid, pids.list) {
        struct proc_status status;
        if (!proc_status(*pid, &status))
            continue;
        ticks += status.cpu_ticks;
        running |= status.state != 'Z';
        notice_launcher(tree, status.name);
        int64_t seen = *map_get_or_add(&tree->times_seen, (uint64_t)*pid) + 1;
        *map_get_or_add(&times_seen, (uint64_t)*pid) = seen;
        check_opencl(tree, *pid, seen);
    }
    if (running)
        reading_put(
            out, METRIC_JOB_CPU,
            rate_update(&tree->cpu, (double)ticks / (double)sysconf(_SC_CLK_TCK), clock_now()));
    map_free(&tree->times_seen);
    tree->times_seen = times_seen;
    free(pids.list.at);
    return true;
}

static bool read_memory(void *state, struct reading *out)
{
    struct process_tree *tree = state;
    struct pids pids = process_tree_members(tree);
    bool noted = tree->memory.estimated;

    reading_set(out, METRIC_JOB_RAM, job_memory_read(&tree->memory, pids.list.at, pids.list.count));
    if (tree->memory.estimated && !noted)
        sensor_note(tree->registry, -1, "job-memory-estimated",
                    "The job's host memory is an estimate: what some of its processes share could "
                    "not be measured without slowing them.");
    free(pids.list.at);
    return true;
}

void process_tree_add_readers(struct process_tree *tree, struct registry *registry)
{
    const struct reader readers[] = {
        {"Reading the job's processes", read_cpu, METRIC_SET(METRIC_JOB_CPU),
         .cost = 2 * MILLISECOND},
        {"Reading the job's memory", read_memory, METRIC_SET(METRIC_JOB_RAM),
         .cost = 200 * MILLISECOND},
    };
    struct device device = device_new(DEVICE_JOB, VENDOR_NONE, -1);
    int id = registry->add_device(registry, &device);

    tree->registry = registry;
    if (id >= 0)
        registry->add_readers(registry, id, tree, readers, LENGTH(readers));
}
