#include "record/glimpse.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/text.h"
#include "model/ranks.h"
#include "place/given.h"
#include "record/launch.h"
#include "record/proc.h"
#include "record/sampler.h"

#define SETTLING_PATIENCE (3 * SECOND)

struct glimpse {
    struct sink sink;
    struct sink *out;
    ARRAY(struct device) devices;
    ARRAY(bool) claimed;
};

static const char *find_variable(const struct buffer *environment, const char *name)
{
    for (const char *at = environment->data; at && at < environment->data + environment->size;
         at += strlen(at) + 1) {
        const char *value = text_after(at, name);
        if (value && *value == '=')
            return value + 1;
    }
    return NULL;
}

/* A Python worker is the child or the grandchild of its executor. */
static bool find_executor(int pid, struct process *process)
{
    struct buffer words = {0};
    struct proc_status status;

    for (int generation = 0; generation < 3 && !*process->part && proc_status(pid, &status);
         generation++, pid = status.parent) {
        proc_read(pid, "cmdline", &words);
        const char *flag =
            memmem(words.data, words.size, "\0--executor-id", sizeof "\0--executor-id");
        if (flag)
            TEXT_FORMAT(process->part, "executor %s", flag + sizeof "\0--executor-id");
    }
    buffer_free(&words);
    return *process->part;
}

/* Which GPUs a process was given is worked out as for ourselves, with its variables in place of
 * ours. */
static void add_claims(struct glimpse *glimpse, const struct buffer *environment)
{
    static const char *const names[] = {
        "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
        "ZE_AFFINITY_MASK",     "SLURM_STEP_GPUS",   "SLURM_JOB_GPUS"};
    const char *slurm_gpus = find_variable(environment, "SLURM_STEP_GPUS");

    for (size_t i = 0; i < LENGTH(names); i++) {
        /* Inside a job's cgroup, CUDA's indices count only the job's GPUs. Slurm's count the
         * node's. */
        const char *value = slurm_gpus && i == 0 ? NULL : find_variable(environment, names[i]);
        if (value)
            setenv(names[i], value, 1);
        else
            unsetenv(names[i]);
    }
    given_mark(glimpse->devices.at, glimpse->devices.count);
}

static void look_closer(struct glimpse *glimpse, struct process *process)
{
    struct buffer text = {0};

    proc_read(process->pid, "cmdline", &text);
    for (size_t i = 0; i + 1 < text.size; i++)
        text.data[i] = (char)(text.data[i] ? text.data[i] : ' ');
    TEXT_COPY(process->command, text.data);
    proc_read(process->pid, "environ", &text);
    for (int i = find_variable(&text, "LOCAL_RANK") ? 0 : 1; i < LAUNCHERS && !*process->part;
         i++) {
        const char *rank = find_variable(&text, rank_variables[i].rank);
        if (rank && (!rank_variables[i].ranks || find_variable(&text, rank_variables[i].ranks)))
            TEXT_FORMAT(process->part, "rank %s", rank);
    }
    find_executor(process->pid, process);
    add_claims(glimpse, &text);
    /* A list that leaves out a GPU that the process is on was meant for other numbers, as in a
     * container. */
    FOR_EACH(device, glimpse->devices)
        glimpse->claimed.at[device->id] |=
            device->given && glimpse->devices.at[process->device].given && !process->service;
    buffer_free(&text);
}

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct glimpse *glimpse = (struct glimpse *)sink;
    struct fact fact = *original;

    if (fact.kind == FACT_DEVICE) {
        ARRAY_REACH(glimpse->devices, fact.device.id);
        ARRAY_REACH(glimpse->claimed, fact.device.id);
        glimpse->devices.at[fact.device.id] = fact.device;
    }
    if (fact.kind == FACT_PROCESS && fact.process.pid > 0 && !fact.process.foreign)
        look_closer(glimpse, &fact.process);
    sink_fact(glimpse->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    sink_samples(((struct glimpse *)sink)->out, samples);
}

static void wait_for(struct lanes *lanes, int wake, int64_t least, int64_t most)
{
    for (int64_t began = clock_now();
         clock_now() < began + (lanes_settled(lanes) ? least : most);) {
        poll(&(struct pollfd){wake, POLLIN, 0}, 1,
             clock_poll_timeout(MIN(lanes_watch(lanes), clock_now() + 20 * MILLISECOND)));
        eventfd_read(wake, &(eventfd_t){0});
    }
}

void glimpse_play(int64_t duration, struct sink *sink)
{
    static struct job job;
    struct glimpse glimpse = {{take_fact, take_samples, NULL, NULL}, .out = sink};
    struct fact end = fact_new(FACT_END);
    struct error error;
    bool explained;
    int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    job = launch_describe(JOB_MONITOR, NULL);
    job.interval = 100 * MILLISECOND;
    job.rank = job.ranks = -1;
    sink_job(sink, &job);
    struct sampler *sampler =
        sampler_start(&(struct sampler_options){.interval = job.interval}, job.host, NULL, wake);
    wait_for(sampler_lanes(sampler), wake, duration, duration + SETTLING_PATIENCE);
    lanes_stop(sampler_lanes(sampler));
    wait_for(sampler_lanes(sampler), wake, 0, SECOND);
    sampler_drain(sampler, &glimpse.sink);
    FOR_EACH(device, glimpse.devices) {
        device->given = glimpse.claimed.at[device->id];
        sink_device(sink, device);
    }
    if (!sampler_check(sampler, &explained, &error) && !explained)
        sink_note(sink, "sensor-failed", "%s", error.message);
    sink_fact(sink, &end);
    free(glimpse.devices.at);
    free(glimpse.claimed.at);
}
