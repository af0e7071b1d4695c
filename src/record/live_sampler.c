#include "record/live_sampler.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/text.h"
#include "model/ranks.h"
#include "model/redact.h"
#include "model/validator.h"
#include "place/visible_devices.h"
#include "record/launch.h"
#include "record/proc.h"
#include "record/sampler.h"

#define FIRST_READING_TIMEOUT (3 * SECOND)

/* A process on a GPU, and what /proc says about it. */
struct gpu_process {
    struct process process;
    ARRAY(int) given; /* the ids of the GPUs that it was given */
};

struct live_sampler {
    struct sink sink;
    struct redactor redactor;
    struct sink *out; /* the validator, which feeds the redactor */
    struct job job;
    struct sampler *sampler;
    int wake;
    ARRAY(struct device) devices;
    ARRAY(struct gpu_process) processes;
    bool given_changed;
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
static void find_given_gpus(struct live_sampler *live, const struct buffer *environment,
                            struct gpu_process *known)
{
    visible_devices_mark(live->devices.at, live->devices.count, environment);
    FOR_EACH(device, live->devices) {
        if (device->given && live->devices.at[known->process.device].given)
            ARRAY_PUSH(known->given, device->id);
    }
}

/* A process that has set its own title has only one word, which needs no quoting. */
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

static void inspect(struct live_sampler *live, struct gpu_process *known)
{
    struct process *process = &known->process;
    struct buffer text = {0};

    if (process->uid == (int)getuid())
        read_command(process);
    proc_read(process->pid, "environ", &text);
    find_executor(process->pid, process);
    find_rank(&text, process);
    process->batch_job = proc_slurm_job(process->pid);

    if (!process->service)
        find_given_gpus(live, &text, known);
    buffer_free(&text);
}

static struct gpu_process *find_or_add(struct live_sampler *live, const struct process *process)
{
    FOR_EACH(known, live->processes) {
        if (known->process.pid == process->pid && known->process.device == process->device)
            return known;
    }
    ARRAY_PUSH(live->processes, (struct gpu_process){.process = *process});
    inspect(live, &live->processes.at[live->processes.count - 1]);
    live->given_changed = true;
    return &live->processes.at[live->processes.count - 1];
}

static void describe(struct live_sampler *live, struct process *process)
{
    struct gpu_process *known = find_or_add(live, process);

    TEXT_COPY(process->command, known->process.command);
    TEXT_COPY(process->part, known->process.part);
    process->batch_job = known->process.batch_job;
    process->local = true;
    if (!process->gone)
        return;
    free(known->given.at);
    *known = live->processes.at[--live->processes.count];
    live->given_changed = true;
}

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct live_sampler *live = (struct live_sampler *)sink;
    struct fact fact = *original;

    if (fact.kind == FACT_DEVICE) {
        ARRAY_EXTEND(live->devices, fact.device.id);
        live->devices.at[fact.device.id] = fact.device;
        live->given_changed = true;
    }
    if (fact.kind == FACT_PROCESS && fact.process.pid > 0 && !fact.process.foreign)
        describe(live, &fact.process);
    sink_fact(live->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    sink_samples(((struct live_sampler *)sink)->out, samples);
}

static void announce_given_gpus(struct live_sampler *live)
{
    FOR_EACH(device, live->devices)
        device->given = false;
    FOR_EACH(known, live->processes) {
        FOR_EACH(id, known->given)
            live->devices.at[*id].given = true;
    }
    FOR_EACH(device, live->devices)
        sink_device(live->out, device);
    live->given_changed = false;
}

void live_sampler_drain(struct live_sampler *live)
{
    sampler_pool_watchdog(sampler_pool_of(live->sampler));
    sampler_pool_settled(sampler_pool_of(live->sampler));
    sampler_drain(live->sampler, &live->sink);
    if (live->given_changed)
        announce_given_gpus(live);
}

static void settle(struct live_sampler *live, bool (*settled)(struct sampler_pool *), int64_t least,
                   int64_t most)
{
    struct sampler_pool *pool = sampler_pool_of(live->sampler);

    for (int64_t began = clock_now(); clock_now() < began + (settled(pool) ? least : most);) {
        poll(&(struct pollfd){live->wake, POLLIN, 0}, 1,
             clock_poll_timeout(MIN(sampler_pool_watchdog(pool), clock_now() + 20 * MILLISECOND)));
        eventfd_read(live->wake, &(eventfd_t){0});
    }
    live_sampler_drain(live);
}

struct live_sampler *live_sampler_start(int64_t interval, int64_t at_least, struct sink *sink)
{
    struct live_sampler *live = memory_new(sizeof *live);
    struct error error;
    bool explained;

    live->sink = (struct sink){.fact = take_fact, .samples = take_samples};
    live->redactor = redactor_new(sink);
    live->out = validator_new(&live->redactor.sink);
    live->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    live->job = launch_describe(JOB_MONITOR, NULL);
    live->job.interval = interval;
    live->job.rank = live->job.ranks = -1;
    sink_job(sink, &live->job);
    live->sampler =
        sampler_start(&(struct sampler_options){.interval = interval, .live_view = true},
                      live->job.host, NULL, live->wake);
    settle(live, at_least ? sampler_pool_all_read : sampler_pool_settled, at_least,
           at_least + FIRST_READING_TIMEOUT);
    if (!sampler_check(live->sampler, &explained, &error) && !explained)
        sink_note(sink, "sensor-failed", "%s", error.message);
    return live;
}

void live_sampler_stop(struct live_sampler *live)
{
    struct fact end = fact_new(FACT_END);

    sampler_pool_stop(sampler_pool_of(live->sampler));
    settle(live, sampler_pool_settled, 0, SECOND);
    sink_fact(live->out, &end);
}
