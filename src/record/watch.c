#include "record/watch.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/text.h"
#include "model/ranks.h"
#include "model/redact.h"
#include "model/validator.h"
#include "place/given.h"
#include "record/launch.h"
#include "record/proc.h"
#include "record/sampler.h"

#define SETTLING_PATIENCE (3 * SECOND)

/* A process on a GPU, and what a closer look at it showed. */
struct tenant {
    struct process process;
    ARRAY(int) claims; /* the ids of the GPUs that it was given */
};

struct watch {
    struct sink sink;
    struct redactor redactor;
    struct sink *out; /* the validator, which feeds the redactor */
    struct job job;
    struct sampler *sampler;
    int wake;
    ARRAY(struct device) devices;
    ARRAY(struct tenant) tenants;
    bool claims_changed;
};

/* A Python worker is the child or the grandchild of its executor. */
static void find_executor(int pid, struct process *process)
{
    struct buffer words = {0};
    struct proc_status status;

    for (int generation = 0; generation < 3 && !*process->part && proc_status(pid, &status);
         generation++, pid = status.parent) {
        proc_read(pid, "cmdline", &words);
        const char *flag =
            memmem(words.data, words.size, "\0--executor-id", sizeof "\0--executor-id");
        int64_t number;
        if (flag && text_to_integer(flag + sizeof "\0--executor-id", &number))
            TEXT_FORMAT(process->part, "executor %" PRId64, number);
    }
    buffer_free(&words);
}

static void find_rank(const struct buffer *environment, struct process *process)
{
    for (int i = text_variable(environment, "LOCAL_RANK") ? 0 : 1; i < LAUNCHERS && !*process->part;
         i++) {
        const struct rank_variables *names = &rank_variables[i];
        const char *rank = text_variable(environment, names->rank);
        if (rank && (!names->ranks || text_variable(environment, names->ranks)))
            TEXT_FORMAT(process->part, "rank %s", rank);
    }
}

/* A list that leaves out a GPU that the process is on was meant for other numbers, as in a
 * container. */
static void find_claims(struct watch *watch, const struct buffer *environment,
                        struct tenant *tenant)
{
    given_mark(watch->devices.at, watch->devices.count, environment);
    FOR_EACH(device, watch->devices) {
        if (device->given && watch->devices.at[tenant->process.device].given)
            ARRAY_PUSH(tenant->claims, device->id);
    }
}

/* A process that has set its own title has only one word, which is no shell's. */
static void read_command(struct process *process)
{
    struct buffer words = {0}, line = {0};

    proc_read(process->pid, "cmdline", &words);
    while (words.size > 0 && !words.data[words.size - 1])
        words.size--;
    for (const char *word = words.data; word < words.data + words.size; word += strlen(word) + 1) {
        buffer_add_text(&line, word > words.data ? " " : "");
        text_add_shell_word(&line, word);
    }
    TEXT_COPY(process->command, strlen(words.data) == words.size ? words.data : buffer_text(&line));
    buffer_free(&words);
    buffer_free(&line);
}

static void look_closer(struct watch *watch, struct tenant *tenant)
{
    struct process *process = &tenant->process;
    struct buffer text = {0};

    if (process->uid == (int)getuid())
        read_command(process);
    proc_read(process->pid, "environ", &text);
    find_executor(process->pid, process);
    find_rank(&text, process);
    process->batch_job = proc_slurm_job(process->pid);

    if (!process->service)
        find_claims(watch, &text, tenant);
    buffer_free(&text);
}

static struct tenant *find_tenant(struct watch *watch, const struct process *process)
{
    FOR_EACH(tenant, watch->tenants) {
        if (tenant->process.pid == process->pid && tenant->process.device == process->device)
            return tenant;
    }
    ARRAY_PUSH(watch->tenants, (struct tenant){.process = *process});
    look_closer(watch, &watch->tenants.at[watch->tenants.count - 1]);
    watch->claims_changed = true;
    return &watch->tenants.at[watch->tenants.count - 1];
}

static void describe(struct watch *watch, struct process *process)
{
    struct tenant *tenant = find_tenant(watch, process);

    TEXT_COPY(process->command, tenant->process.command);
    TEXT_COPY(process->part, tenant->process.part);
    process->batch_job = tenant->process.batch_job;
    process->local = true;
    if (!process->gone)
        return;
    free(tenant->claims.at);
    *tenant = watch->tenants.at[--watch->tenants.count];
    watch->claims_changed = true;
}

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct watch *watch = (struct watch *)sink;
    struct fact fact = *original;

    if (fact.kind == FACT_DEVICE) {
        ARRAY_REACH(watch->devices, fact.device.id);
        watch->devices.at[fact.device.id] = fact.device;
        watch->claims_changed = true;
    }
    if (fact.kind == FACT_PROCESS && fact.process.pid > 0 && !fact.process.foreign)
        describe(watch, &fact.process);
    sink_fact(watch->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    sink_samples(((struct watch *)sink)->out, samples);
}

static void announce_claims(struct watch *watch)
{
    FOR_EACH(device, watch->devices)
        device->given = false;
    FOR_EACH(tenant, watch->tenants) {
        FOR_EACH(id, tenant->claims)
            watch->devices.at[*id].given = true;
    }
    FOR_EACH(device, watch->devices)
        sink_device(watch->out, device);
    watch->claims_changed = false;
}

void watch_drain(struct watch *watch)
{
    lanes_watch(sampler_lanes(watch->sampler));
    lanes_settled(sampler_lanes(watch->sampler));
    sampler_drain(watch->sampler, &watch->sink);
    if (watch->claims_changed)
        announce_claims(watch);
}

static void settle(struct watch *watch, bool (*settled)(struct lanes *), int64_t least,
                   int64_t most)
{
    struct lanes *lanes = sampler_lanes(watch->sampler);

    for (int64_t began = clock_now(); clock_now() < began + (settled(lanes) ? least : most);) {
        poll(&(struct pollfd){watch->wake, POLLIN, 0}, 1,
             clock_poll_timeout(MIN(lanes_watch(lanes), clock_now() + 20 * MILLISECOND)));
        eventfd_read(watch->wake, &(eventfd_t){0});
    }
    watch_drain(watch);
}

struct watch *watch_start(int64_t interval, int64_t at_least, struct sink *sink)
{
    struct watch *watch = memory_new(sizeof *watch);
    struct error error;
    bool explained;

    watch->sink = (struct sink){.fact = take_fact, .samples = take_samples};
    watch->redactor = redactor_new(sink);
    watch->out = validator_new(&watch->redactor.sink);
    watch->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    watch->job = launch_describe(JOB_MONITOR, NULL);
    watch->job.interval = interval;
    watch->job.rank = watch->job.ranks = -1;
    sink_job(sink, &watch->job);
    watch->sampler = sampler_start(&(struct sampler_options){.interval = interval, .brisk = true},
                                   watch->job.host, NULL, watch->wake);
    settle(watch, at_least ? lanes_all_read : lanes_settled, at_least,
           at_least + SETTLING_PATIENCE);
    if (!sampler_check(watch->sampler, &explained, &error) && !explained)
        sink_note(sink, "sensor-failed", "%s", error.message);
    return watch;
}

void watch_stop(struct watch *watch)
{
    struct fact end = fact_new(FACT_END);

    lanes_stop(sampler_lanes(watch->sampler));
    settle(watch, lanes_settled, 0, SECOND);
    sink_fact(watch->out, &end);
}
