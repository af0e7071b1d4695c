#include "record/recorder.h"

#include <libgen.h>
#include <poll.h>
#include <pwd.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/names.h"
#include "base/path.h"
#include "base/text.h"
#include "model/job.h"
#include "model/redact.h"
#include "model/validator.h"
#include "record/channel.h"
#include "record/collector.h"
#include "record/election.h"
#include "record/launch.h"
#include "record/process_filter.h"
#include "record/stack_sampler.h"

#define LAST_ROUND_LIMIT SECOND
/* A rank that started earlier may take this much longer to be ready. */
#define ELECTION_PERIOD (10 * SECOND)

enum { ROWS_PER_FLUSH_MAX = 20000 };

struct recorder {
    struct sink filter; /* passes everything on, and warns of what cannot wait for the summary */
    struct redactor redactor;
    struct sink *sink; /* the validator, which feeds the redactor */
    struct process_filter other_processes;
    const struct recording *recording;
    struct job job;
    bool job_changed;
    int channel, access, link;
    struct destination *destination;
    struct buffer warnings; /* the destination's */
    int wake;
    struct process_tree *tree;
    struct sampler *sampler;
    struct sampler_pool *pool;
    struct collector *collector;
    struct stack_sampler *stacks; /* or NULL */
    struct election election;
    bool ready, told_of_cuda;
    bool write_failed;
    struct names warned; /* the codes of notes */
};

static void warn(struct recorder *recorder, const char *text)
{
    struct message message = {.kind = MESSAGE_WARNING};
    TEXT_COPY(message.text, text);
    channel_send(recorder->channel, &message);
}

static void filter_fact(struct sink *sink, const struct fact *fact)
{
    struct recorder *recorder = (struct recorder *)sink;
    const char *code = fact->kind == FACT_NOTE ? fact->note.code : "";
    bool urgent = (text_equal(code, "sensor-failed") && recorder->job.local_rank <= 0) ||
                  text_after(code, "cupti-") || text_after(code, "probe-");

    /* An allocation's warnings go to syslog, where no summary follows them. */
    if (urgent &&
        (recorder->job.allocation || names_find(&recorder->warned, code) == NAME_ABSENT)) {
        warn(recorder, fact->note.text);
        names_add(&recorder->warned, code);
    }
    process_filter_apply(&recorder->other_processes, fact, recorder->sink);
}

static void filter_samples(struct sink *sink, const struct samples *samples)
{
    sink_samples(((struct recorder *)sink)->sink, samples);
}

static void filter_events(struct sink *sink, const struct events *events)
{
    sink_events(((struct recorder *)sink)->sink, events);
}

static void check_output(struct recorder *recorder)
{
    struct error error;
    bool written = destination_check(recorder->destination, &error);

    for (char *rest = buffer_text(&recorder->warnings); *rest;)
        warn(recorder, strsep(&rest, "\n"));
    recorder->warnings.size = 0;
    if (!written && !recorder->write_failed) {
        recorder->write_failed = true;
        election_leave(&recorder->election);
        sampler_set_standby(recorder->sampler, false);
        warn(recorder, error.message);
    }
}

/* Rank 0 always samples the host, since it prints a summary. */
static void hold_election(struct recorder *recorder)
{
    if (recorder->election.listener >= 0 && recorder->job.rank > 0)
        sampler_set_standby(recorder->sampler, !election_leads(&recorder->election));
}

/* Two jobs may be given one id, so ranks stand in for each other only if they share a folder too.
 */
static void join_election(struct recorder *recorder)
{
    const struct job *job = &recorder->job;
    char folder[PATH_MAX];

    if (!launch_is_one_of_several(job) || !*job->command || job->mode == JOB_POWER)
        return;
    path_resolve(recorder->recording->destination.path.data, folder);
    uint64_t run = text_hash(text_hash((uint64_t)job->interval, job->id), job->host);
    uint64_t group = sampler_hash_devices(recorder->sampler, text_hash(run, dirname(folder)));
    recorder->election = election_join(group, job->start);
    hold_election(recorder);
}

static void drain(struct recorder *recorder)
{
    const char *launcher = recorder->tree ? process_tree_launcher(recorder->tree) : "";

    if (recorder->job_changed || !text_equal(launcher, recorder->job.launcher)) {
        TEXT_COPY(recorder->job.launcher, launcher);
        sink_job(recorder->sink, &recorder->job);
        recorder->job_changed = false;
    }
    sampler_drain(recorder->sampler, &recorder->filter);
}

static void drain_stacks(struct recorder *recorder)
{
    if (recorder->stacks)
        stack_sampler_drain(recorder->stacks, collector_ranks(recorder->collector),
                            recorder->job.rank, &recorder->filter);
}

static void flush(struct recorder *recorder)
{
    drain(recorder);
    check_output(recorder);
    collector_flush(recorder->collector);
    drain_stacks(recorder);
    sink_flush(recorder->sink);
    check_output(recorder);
}

/* Warns if there is no GPU to read. That is a failure only for a power trace. */
static bool check_gpus(struct recorder *recorder)
{
    struct error error;
    bool explained;
    bool satisfied = sampler_check(recorder->sampler, &explained, &error);

    drain(recorder);
    if (!satisfied && !explained)
        sink_note(&recorder->filter, "sensor-failed", "%s",
                  recorder->ready ? error.message : "no GPU had answered by the end");
    return satisfied || !recorder->recording->sampling.devices;
}

static void become_ready(struct recorder *recorder)
{
    recorder->ready = true;
    if (!recorder->write_failed)
        join_election(recorder);
    bool found = check_gpus(recorder);
    flush(recorder);
    channel_send(recorder->channel, &(struct message){.kind = MESSAGE_READY,
                                                      .value = found && !recorder->write_failed});
}

static void sample_stacks(struct recorder *recorder, int64_t began)
{
    const struct recording *recording = recorder->recording;

    recorder->stacks = stack_sampler_start(&(struct stack_sampler_options){
        recorder->tree, recorder->access, recording->injection.parts,
        injection_from(&recording->injection, began),
        injection_until(&recording->injection, began)});
    if (!recorder->stacks)
        sink_note(recorder->sink, "stacks-refused",
                  "There are no stack samples: there was no thread to spare.");
}

static void take_message(struct recorder *recorder, const struct message *message)
{
    struct job *job = &recorder->job;

    if (message->kind == MESSAGE_STARTED) {
        job->pid = message->value;
        job->command_start = message->time;
        process_tree_begin(recorder->tree, job->pid);
        recorder->job_changed = true;
        drain(recorder);
        collector_begin(recorder->collector, message->time);
        if (job->stacks)
            sample_stacks(recorder, message->time);
    } else if (message->kind == MESSAGE_ENDED) {
        job->exit_code = message->value;
        job->command_end = message->time;
        job->cpu_time = message->cpu_time;
        recorder->job_changed = true;
    }
}

/* Waits for the deadline or a wake-up from the sampler, and, given a channel, for a message or a
 * probe. Returns whether there is a message. */
static bool await(struct recorder *recorder, int channel, int64_t deadline)
{
    int probes = channel < 0 ? -1 : collector_descriptor(recorder->collector);
    struct pollfd watched[] = {{channel, POLLIN, 0},
                               {recorder->wake, POLLIN, 0},
                               {probes, POLLIN, 0},
                               {recorder->election.predecessor, POLLIN, 0}};
    eventfd_t count;

    poll(watched, LENGTH(watched), clock_poll_timeout(deadline));
    if (watched[1].revents)
        eventfd_read(recorder->wake, &count);
    if (watched[3].revents)
        hold_election(recorder);
    return watched[0].revents != 0;
}

/* Returns false if the supervisor vanished instead of saying to stop. */
static bool record(struct recorder *recorder)
{
    const struct recording *recording = recorder->recording;
    int64_t period =
        MIN(recording->flush_period, ROWS_PER_FLUSH_MAX * MIN(recording->sampling.interval, HOUR));
    int64_t next_flush = clock_now() + period;

    for (struct message message;;) {
        int64_t next_drain = collector_work(recorder->collector);
        int64_t next_check = sampler_pool_watchdog(recorder->pool), now = clock_now();
        if (!recorder->ready && sampler_pool_settled(recorder->pool))
            become_ready(recorder);
        if (!recorder->told_of_cuda && collector_saw_cuda(recorder->collector)) {
            channel_send(recorder->channel, &(struct message){.kind = MESSAGE_CUDA});
            recorder->told_of_cuda = true;
        }
        if (now >= next_flush) {
            flush(recorder);
            if (now < recorder->job.start + ELECTION_PERIOD)
                hold_election(recorder);
            /* Unlike a full disk, a broken pipe does not mend. */
            if (recorder->write_failed && recording->destination.is_stream && !recording->command)
                return true;
            next_flush += ((now - next_flush) / period + 1) * period;
        }
        /* A flush waits for the next watchdog check, which saves a wake-up, unless they are far
         * apart. */
        bool share =
            period >= TRACE_FLUSH_PERIOD && recording->sampling.interval <= 100 * MILLISECOND;
        int64_t deadline = share ? next_check : MIN(next_check, next_flush);
        if (!await(recorder, recorder->channel, MIN(deadline, next_drain)))
            continue;
        if (!channel_receive(recorder->channel, &message))
            return false;
        if (message.kind == MESSAGE_STOP)
            return true;
        take_message(recorder, &message);
    }
}

static void read_once_more(struct recorder *recorder)
{
    int64_t limit = clock_now() + LAST_ROUND_LIMIT;

    sampler_pool_stop(recorder->pool);
    for (;;) {
        int64_t next_check = sampler_pool_watchdog(recorder->pool);
        if (sampler_pool_settled(recorder->pool) || clock_now() >= limit)
            return;
        await(recorder, -1, next_check);
    }
}

static void close_destination(struct recorder *recorder)
{
    struct message closed = {.kind = MESSAGE_CLOSED};
    struct buffer names = {0};
    struct error error;

    closed.value = destination_close(recorder->destination, &error);
    if (!closed.value)
        TEXT_COPY(closed.text, error.message);
    check_output(recorder);
    channel_send(recorder->channel, &closed);
    destination_hand_over(recorder->destination, recorder->link);
    check_output(recorder);
    if (destination_check(recorder->destination, &error))
        destination_add_names(recorder->destination, &names);
    channel_send_text(recorder->channel, MESSAGE_SAVED, &names);
    buffer_free(&names);
}

static void finish(struct recorder *recorder, bool complete)
{
    struct fact end = fact_new(FACT_END);

    /* First, so that the next rank begins before this one stops. */
    election_leave(&recorder->election);
    if (recorder->stacks)
        stack_sampler_stop(recorder->stacks);
    read_once_more(recorder);
    check_output(recorder); /* The next write would hide that the file was emptied. */
    if (recorder->job.command_end != UNKNOWN && recorder->recording->command)
        sampler_note_survivors(recorder->sampler);
    bool found = recorder->ready || check_gpus(recorder);
    drain(recorder);
    collector_finish(recorder->collector);
    drain_stacks(recorder);
    end.end = (struct end){clock_now(), clock_read(CLOCK_PROCESS_CPUTIME_ID)};
    if (complete)
        sink_fact(recorder->sink, &end);
    sink_flush(recorder->sink);
    close_destination(recorder);
    channel_send(recorder->channel, &(struct message){.kind = MESSAGE_DONE,
                                                      .value = found && !recorder->write_failed});
}

/* A rank that is bound to its cores should have them to itself. Where Slurm has given part of a
 * node and set no cpuset, the other cores may be someone else's. */
static void leave_the_ranks_cores(void)
{
    cpu_set_t rank, others;
    int64_t allocated;

    memset(&others, 0xff, sizeof others);
    if (sched_getaffinity(0, sizeof rank, &rank) != 0 ||
        sched_setaffinity(0, sizeof others, &others) != 0)
        return;
    sched_getaffinity(0, sizeof others, &others);
    const char *slurm_cpus = getenv("SLURM_CPUS_ON_NODE");
    bool ours =
        !slurm_cpus || (text_to_integer(slurm_cpus, &allocated) && allocated >= CPU_COUNT(&others));
    CPU_XOR(&others, &others, &rank);
    sched_setaffinity(0, sizeof others, ours && CPU_COUNT(&others) > 0 ? &others : &rank);
}

/* Not in the supervisor: a directory server that is down would hold up the job. */
static void name_the_user(struct job *job, uid_t uid)
{
    const struct passwd *entry = getpwuid(uid);

    if (entry)
        TEXT_COPY(job->user, entry->pw_name);
    else
        TEXT_FORMAT(job->user, "%u", uid);
}

/* Signals stay blocked, as the supervisor had them: only it can end a recording in good order. */
void recorder_main(const struct recording *recording, int supervisor,
                   struct recorder_channels channels)
{
    static struct recorder recorder;
    const struct allocation *allocation = recording->sampling.allocation;

    /* First, since opening the output can block, and the launcher may be waiting on its pipes. */
    int keep[] = {channels.control, channels.access, channels.link, recording->destination.held,
                  recording->injection.listener};
    file_close_inherited(keep, LENGTH(keep));
    prctl(PR_SET_NAME, "gpuwhy-recorder");
    if (recording->job.rank >= 0)
        leave_the_ranks_cores();
    recorder = (struct recorder){
        .filter = {.fact = filter_fact, .samples = filter_samples, .events = filter_events},
        .other_processes.names_only_the_job = allocation,
        .recording = recording,
        .job = recording->job,
        .job_changed = true,
        .channel = channels.control,
        .access = channels.access,
        .link = channels.link,
        .election = {.listener = -1, .predecessor = -1},
    };
    recorder.destination = destination_open(&recording->destination, &recording->job,
                                            &recording->sampling, &recorder.warnings);
    recorder.redactor = redactor_new(destination_sink(recorder.destination));
    recorder.sink = validator_new(&recorder.redactor.sink);
    setsid(); /* only now, or /dev/tty could not be the output */

    recorder.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (recording->command)
        recorder.tree = process_tree_new(supervisor, recording->command[0],
                                         recording->injection.parts & PROBE_OPENCL);
    else if (recording->attached)
        recorder.tree =
            process_tree_attach(recording->attached, supervisor, recording->detachment.waiter);
    else if (allocation)
        recorder.tree = process_tree_of_allocation(allocation);
    if (recorder.tree && job_is_driver(&recording->job))
        process_tree_leave_out_recorded(recorder.tree);
    recorder.sampler =
        sampler_start(&recording->sampling, recording->job.host, recorder.tree, recorder.wake);
    if (!*recorder.job.user)
        name_the_user(&recorder.job, allocation ? (uid_t)allocation->uid : getuid());
    recorder.pool = sampler_pool_of(recorder.sampler);
    recorder.collector = collector_new(&recording->injection, recording->job.rank, recorder.sampler,
                                       &recorder.filter);
    finish(&recorder, record(&recorder));

    /* Not exit(): a vendor library's destructor could wait for a thread that has hung. */
    _exit(0);
}
