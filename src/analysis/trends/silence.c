#include "analysis/trends/silence.h"

#include "base/text.h"
#include "model/job.h"

/* How long a host must be silent. A file that may still be growing lags by its writer's buffer and
 * by a shared file system's cache. Loggers are started and ended one by one. */
#define AFTER_ORDERLY_END (5 * SECOND)
#define FILE_DELAY (30 * SECOND)
#define LOG_SHARE 20 /* one part in so many of the log, up to: */
#define LOG_DELAY (5 * MINUTE)

/* A live view whose newest reading is older than this is still reading the files' past. */
#define CAUGHT_UP (2 * MINUTE)

/* One host in one run, or in the logs of one format. */
struct host {
    uint64_t kind; /* only hosts of one kind are compared */
    const struct job *file;
    struct silent_host report;
    struct presence presence;
    int64_t orderly_end; /* the latest end of one of its files; or 0 */
    bool has_worked, is_in_use;
};

struct hosts {
    const struct result *result;
    const struct trend_log *log;
    ARRAY(struct host) list;
    struct map places; /* in the list, plus 1 */
};

static uint64_t key_of_recording(const struct job *file)
{
    return map_mix(text_hash(0, file->host), job_has_command(file) ? (uint64_t)file->run + 1 : 0);
}

/* A log that names no host is taken for one, unless its GPUs' indices repeat. */
static uint64_t key_of_log(const struct job *file, const struct device_result *gpu)
{
    uint64_t host = *gpu->device.host ? text_hash(1, gpu->device.host)
                                      : map_key(gpu->source, MAX(gpu->duplicate_number, 1));
    return map_mix(text_hash(1, file->format), host);
}

static struct host *add_presence(struct hosts *hosts, uint64_t key, const struct job *file,
                                 const struct presence *presence)
{
    int64_t *place = map_get_or_add(&hosts->places, key);

    if (!*place) {
        ARRAY_PUSH(hosts->list,
                   (struct host){.kind = job_is_recording(file) ? 0 : text_hash(1, file->format),
                                 .file = file,
                                 .report.name = "",
                                 .presence = *presence});
        *place = (int64_t)hosts->list.count;
    }
    struct host *host = &hosts->list.at[*place - 1];
    struct presence *all = &host->presence;
    host->file = presence->span.end > all->span.end ? file : host->file;
    *all = (struct presence){
        {MIN(all->span.start, presence->span.start), MAX(all->span.end, presence->span.end)},
        MAX(all->newest_then, presence->newest_then)};
    return host;
}

static void add_recording(struct hosts *hosts, size_t source)
{
    const struct job *file = &hosts->result->telemetry.jobs.at[source];
    const struct file_trend *trend = &hosts->log->files.at[source];

    if (!job_is_recording(file) || !trend->presence.span.end)
        return;
    struct host *host = add_presence(hosts, key_of_recording(file), file, &trend->presence);
    host->report.name = file->host;
    if (trend->is_closed)
        host->orderly_end = MAX(host->orderly_end, trend->presence.span.end);
    else if (file->exit_code >= 0)
        host->orderly_end = MAX(host->orderly_end, file->command_end);
    else if (file->rank >= 0)
        ARRAY_PUSH(host->report.ranks, file->rank);
}

static void add_gpu(struct hosts *hosts, const struct device_result *device)
{
    const struct job *file = &hosts->result->telemetry.jobs.at[device->source];
    const struct gpu_trend *gpu = trend_log_gpu(hosts->log, device->device.id);

    if (!gpu || !device->in_job)
        return;
    const struct presence *presence = &hosts->log->devices.at[device->device.id].presence;
    const int64_t *place = map_find(&hosts->places, key_of_recording(file));
    if (job_is_recording(file) && place && hosts->list.at)
        ARRAY_PUSH(hosts->list.at[*place - 1].report.gpus, device->device.id);
    /* Logs with no dates are only laid side by side, and a trace ends with its process. */
    if (job_is_recording(file) || file->clock != JOB_CLOCK_WALL || !presence->span.end ||
        hosts->result->events.count > 0)
        return;
    struct host *host = add_presence(hosts, key_of_log(file, device), file, presence);
    host->report.name = device->device.host;
    host->has_worked |= gpu->last_work > 0;
    host->is_in_use |= gpu->job.work.end > 0 &&
                       (gpu->job.workload.memory > 0 || gpu->job.pauses.current.samples == 0);
    ARRAY_PUSH(host->report.gpus, device->device.id);
}

static int64_t length_of(const struct host *host)
{
    return host->presence.span.end - host->presence.span.start;
}

static int64_t longest_wait(const struct host *host)
{
    return gap_detector_new(host->file->interval, METRIC_CPU).limit;
}

static bool ended_in_order(const struct host *host)
{
    int64_t last = host->presence.span.end;

    if (!job_is_recording(host->file))
        return host->has_worked && !host->is_in_use;
    return host->orderly_end >= last - longest_wait(host);
}

static int64_t shortest_silence(const struct hosts *hosts, const struct host *host,
                                const struct host *peer)
{
    if (!job_is_recording(host->file))
        return MAX(MAX(MIN(length_of(peer) / LOG_SHARE, LOG_DELAY), FILE_DELAY),
                   longest_wait(host));
    return !hosts->result->is_live && ended_in_order(peer)
               ? MAX(AFTER_ORDERLY_END, longest_wait(host))
               : FILE_DELAY + longest_wait(host);
}

/* Clocks differ, and time zones do. So a live view also goes by when readings arrive, and elsewhere
 * two files of one length are taken to have ended together. */
static bool is_silent(const struct hosts *hosts, const struct host *host, const struct host *peer)
{
    struct interval own = host->presence.span, other = peer->presence.span;
    int64_t shortest = shortest_silence(hosts, host, peer);
    int64_t overlap = own.end - MAX(own.start, other.start);

    if (other.end - own.end < shortest || ended_in_order(host))
        return false;
    if (hosts->result->is_live)
        return other.end - host->presence.newest_then >= shortest &&
               clock_now() - other.end <= CAUGHT_UP + longest_wait(host);
    return llabs(length_of(peer) - length_of(host)) >= shortest &&
           (job_is_recording(host->file) || overlap > MIN(length_of(host), length_of(peer)) / 2);
}

static int compare_kinds_and_starts(const void *a, const void *b)
{
    const struct host *x = a, *y = b;
    int starts = clock_compare(&x->presence.span.start, &y->presence.span.start);

    if (x->kind != y->kind)
        return x->kind < y->kind ? -1 : 1;
    return starts ? starts : (x->file > y->file) - (x->file < y->file);
}

/* The last of the sorted hosts that is of this one's kind, and had begun when this one stopped. */
static size_t last_begun(const struct hosts *hosts, size_t place)
{
    const struct host *host = &hosts->list.at[place];

    for (size_t beyond = hosts->list.count; beyond - place > 1;) {
        size_t middle = place + (beyond - place) / 2;
        const struct host *other = &hosts->list.at[middle];
        if (other->kind == host->kind && other->presence.span.start <= host->presence.span.end)
            place = middle;
        else
            beyond = middle;
    }
    return place;
}

static int compare_silences(const void *a, const void *b)
{
    const struct silent_host *x = a, *y = b;
    int starts = clock_compare(&x->silence.start, &y->silence.start);

    return starts ? starts : x->source - y->source;
}

/* Each host is compared with the one that went on longest, of those that were there with it. */
static void compare_hosts(struct hosts *hosts, struct trends *out)
{
    struct host *list = hosts->list.at;
    size_t *longest = memory_new(hosts->list.count * sizeof *longest); /* up to each place */

    qsort(list, hosts->list.count, sizeof *list, compare_kinds_and_starts);
    for (size_t i = 1; i < hosts->list.count; i++) {
        const struct host *best = &list[longest[i - 1]];
        bool stays =
            best->kind == list[i].kind && best->presence.span.end >= list[i].presence.span.end;
        longest[i] = stays ? longest[i - 1] : i;
    }
    for (size_t i = 0; i < hosts->list.count; i++) {
        const struct host *peer = &list[longest[last_begun(hosts, i)]];
        struct silent_host *report = &list[i].report;
        bool is_same_host = *report->name && text_equal(report->name, peer->report.name);
        if (is_same_host || !is_silent(hosts, &list[i], peer))
            continue;
        report->source = (int)(list[i].file - hosts->result->telemetry.jobs.at);
        report->silence = (struct interval){list[i].presence.span.end, peer->presence.span.end};
        ARRAY_PUSH(out->silent_hosts, *report);
        *report = (struct silent_host){.name = report->name};
    }
    free(longest);
}

void silence_find(const struct result *result, const struct trend_log *log, struct trends *out)
{
    struct hosts hosts = {.result = result, .log = log};

    for (size_t i = 0; i < MIN(result->telemetry.jobs.count, log->files.count); i++)
        add_recording(&hosts, i);
    FOR_EACH(device, result->telemetry.devices)
        add_gpu(&hosts, *device);
    if (hosts.list.count > 1)
        compare_hosts(&hosts, out);
    if (out->silent_hosts.count > 1)
        qsort(out->silent_hosts.at, out->silent_hosts.count, sizeof *out->silent_hosts.at,
              compare_silences);
    FOR_EACH(host, hosts.list) {
        free(host->report.gpus.at);
        free(host->report.ranks.at);
    }
    free(hosts.list.at);
    map_free(&hosts.places);
}
