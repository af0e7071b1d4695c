#include "live/alerts.h"

#include "base/text.h"
#include "base/units.h"
#include "model/job.h"

#define SAME_ARRIVAL (SECOND / 2)

enum { NAMED_MAX = 4, NAME_SIZE = 80 };

/* Devices or hosts that an alert is about. */
struct subjects {
    char names[NAMED_MAX][NAME_SIZE];
    size_t count;
    int64_t age; /* the least of their last readings'; 0 if none has had one */
};

static struct buffer *add_alert(struct alerts *alerts, enum tone tone)
{
    ARRAY_PUSH(alerts->list, (struct alert){.tone = tone});
    return &alerts->list.at[alerts->list.count - 1].text;
}

static void add_subject(struct subjects *subjects, const char *name, int64_t age)
{
    subjects->age = subjects->age && (!age || subjects->age < age) ? subjects->age : age;
    if (subjects->count < NAMED_MAX)
        TEXT_COPY(subjects->names[subjects->count], name);
    subjects->count++;
}

/* Adds an alert that begins with `lead` and the names. Returns its text, to be ended. */
static struct buffer *name_subjects(struct alerts *alerts, enum tone tone, const char *lead,
                                    const struct subjects *subjects)
{
    struct buffer *text = add_alert(alerts, tone);

    buffer_add_text(text, lead);
    for (size_t i = 0; i < MIN(subjects->count, NAMED_MAX); i++) {
        buffer_add_text(text, i == 0 ? "" : i + 1 == subjects->count ? " and " : ", ");
        text_add_printable(text, subjects->names[i], NAME_SIZE);
    }
    if (subjects->count > NAMED_MAX)
        buffer_printf(text, " and %zu more", subjects->count - NAMED_MAX);
    return text;
}

static struct quantity whole_seconds(int64_t age)
{
    struct quantity text = units_duration(age);

    if (age < 10 * MINUTE)
        TEXT_FORMAT(text.text, "%d s", (int)(age / SECOND));
    return text;
}

static void add_fate(const struct window *window, struct alerts *alerts)
{
    const struct result *result = window->result;
    const struct job *job = result_subject(result);

    if (findings_tell_of_death(&result->findings))
        text_add_printable(add_alert(alerts, result->findings.list.at[0].severity == SEVERITY_ERROR
                                                 ? TONE_ERROR
                                                 : TONE_WARNING),
                           result->findings.verdict, SIZE_MAX);
    else if (window->state != WINDOW_FINISHED || !job_is_recording(job))
        return;
    else if (result->telemetry.ends < result->telemetry.jobs.count)
        buffer_add_text(add_alert(alerts, TONE_WARNING),
                        "The recording stops with no end, as when a job is killed.");
    else if (result_failure(result).kind == FAILURE_INTERRUPTED)
        buffer_add_text(add_alert(alerts, TONE_QUIET), "The job was interrupted.");
    else
        buffer_printf(add_alert(alerts, TONE_QUIET), "The %s has ended.",
                      job_has_command(job) ? "job" : "recording");
}

static bool is_of_silence(const struct findings *findings)
{
    FOR_EACH(finding, findings->list) {
        if (finding->headline.size)
            return text_equal(finding->id, "silent-host");
    }
    return false;
}

/* Whether the GPU may be the job's, and has failed. */
static bool is_faulty(const struct result *result, const struct device_result *gpu)
{
    FOR_EACH(finding, result->findings.list) {
        for (size_t i = 0; text_equal(finding->id, "hardware-error") && i < finding->gpus.count;
             i++) {
            if (finding->gpus.at[i] == gpu)
                return true;
        }
    }
    return false;
}

static bool is_lost(const struct window *window, const struct device_result *gpu)
{
    int id = gpu->device.id;
    bool was_lost = gpu->device.lost;

    FOR_EACH(note, window->result->notes)
        was_lost |= note->device == id && text_equal(note->code, "gpu-lost");
    bool is_back =
        window->state != WINDOW_FINISHED && window_arrival(window, id) && !window_age(window, id);
    return was_lost && !is_back && is_faulty(window->result, gpu);
}

/* The age of a reading that is overdue, if nothing much later has come from its host; otherwise 0.
 */
static int64_t silence_of(const struct window *window, size_t from, size_t to)
{
    int64_t latest = 0, latest_overdue = 0;

    for (size_t i = from; i < to; i++) {
        int id = window->result->telemetry.devices.at[i]->device.id;
        latest = MAX(latest, window_arrival(window, id));
        latest_overdue = window_age(window, id) ? MAX(latest_overdue, window_arrival(window, id))
                                                : latest_overdue;
    }
    return latest_overdue && latest - latest_overdue < SAME_ARRIVAL ? clock_now() - latest : 0;
}

struct absences {
    struct subjects lost, unread, silent_hosts, ended_hosts;
};

static void look_at_host(const struct window *window, size_t from, size_t to, struct absences *out)
{
    const struct result *result = window->result;
    const struct device *first = &result->telemetry.devices.at[from]->device;
    int64_t silence = silence_of(window, from, to);

    if (silence)
        add_subject(window_host_has_ended(window, first->host) ? &out->ended_hosts
                                                               : &out->silent_hosts,
                    *first->host ? first->host : "the log", silence);
    for (size_t i = from; i < to; i++) {
        const struct device_result *gpu = result->telemetry.devices.at[i];
        int64_t age = window_age(window, gpu->device.id);
        if (gpu->device.kind != DEVICE_GPU)
            continue;
        if (is_lost(window, gpu))
            add_subject(&out->lost, result_gpu_name(result, &gpu->device).text, age);
        else if (age && !silence && (gpu->in_job || is_faulty(result, gpu)))
            add_subject(&out->unread, result_gpu_name(result, &gpu->device).text, age);
    }
}

static struct absences find_absences(const struct window *window)
{
    struct absences all = {0};

    for (size_t from = 0, to; from < window->result->telemetry.devices.count; from = to) {
        to = result_host_end(window->result, from);
        look_at_host(window, from, to, &all);
    }
    /* While a finished job is analysed, no reading is due. */
    return window->progress.stage ? (struct absences){.lost = all.lost} : all;
}

struct alerts alerts_find(const struct window *window)
{
    struct absences all = find_absences(window);
    struct alerts alerts = {0};

    if (window->is_catching_up && all.silent_hosts.count) {
        buffer_add_text(add_alert(&alerts, TONE_QUIET),
                        "The files' past is still being read, so these readings are old.");
        return alerts;
    }
    /* The finding about silent hosts would name fewer of them, and later. */
    if (!all.silent_hosts.count || !is_of_silence(&window->result->findings))
        add_fate(window, &alerts);
    if (all.lost.count)
        buffer_add_text(
            name_subjects(&alerts, TONE_ERROR, all.lost.count > 1 ? "GPUs " : "GPU ", &all.lost),
            all.lost.count > 1 ? " are lost." : " is lost.");
    if (all.silent_hosts.count)
        buffer_printf(name_subjects(&alerts, TONE_WARNING, "No reading from ", &all.silent_hosts),
                      " for %s.", whole_seconds(all.silent_hosts.age).text);
    if (all.unread.count)
        buffer_printf(
            name_subjects(&alerts, TONE_WARNING,
                          all.unread.count > 1 ? "No reading from GPUs " : "No reading from GPU ",
                          &all.unread),
            " for %s.", whole_seconds(all.unread.age).text);
    if (all.ended_hosts.count)
        buffer_add_char(
            name_subjects(&alerts, TONE_QUIET, "Recording has ended on ", &all.ended_hosts), '.');
    return alerts;
}

void alerts_free(struct alerts *alerts)
{
    FOR_EACH(alert, alerts->list)
        buffer_free(&alert->text);
    free(alerts->list.at);
}
