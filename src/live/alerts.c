#include "live/alerts.h"

#include "base/text.h"
#include "base/units.h"
#include "model/job.h"

enum { NAMED_MAX = 4, NAME_WIDTH = 60 };

/* Devices or hosts that an alert is about. */
struct subjects {
    struct buffer names;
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
    if (subjects->count++ >= NAMED_MAX)
        return;
    buffer_add_text(&subjects->names, subjects->names.size ? ", " : "");
    text_add_printable(&subjects->names, name, NAME_WIDTH);
}

static const char *names_of(struct subjects *subjects)
{
    if (subjects->count > NAMED_MAX)
        buffer_printf(&subjects->names, " and %zu more", subjects->count - NAMED_MAX);
    return buffer_text(&subjects->names);
}

static struct quantity whole_seconds(int64_t age)
{
    struct quantity text = units_duration(age);

    if (age < MINUTE)
        TEXT_FORMAT(text.text, "%d s", (int)(age / SECOND));
    return text;
}

static void add_fate(const struct window *window, struct alerts *alerts)
{
    const struct result *result = window->result;
    const struct job *job = result_subject(result);
    struct quantity length = units_duration(result_duration(result));

    if (findings_tell_of_death(&result->findings))
        text_add_printable(add_alert(alerts, result->findings.list.at[0].severity == SEVERITY_ERROR
                                                 ? TONE_ERROR
                                                 : TONE_WARNING),
                           result->findings.verdict, SIZE_MAX);
    else if (window->state != WINDOW_FINISHED || !job_is_recording(job))
        return;
    else if (result->telemetry.ends < result->telemetry.jobs.count)
        buffer_printf(add_alert(alerts, TONE_WARNING),
                      "The recording stops after %s with no end, as when a job is killed.",
                      length.text);
    else if (result_failure(result).kind == FAILURE_INTERRUPTED)
        buffer_printf(add_alert(alerts, TONE_QUIET), "The job was interrupted after %s.",
                      length.text);
    else
        buffer_printf(add_alert(alerts, TONE_QUIET), "The %s ended after %s.",
                      job_has_command(job) ? "job" : "recording", length.text);
}

static bool is_reported_lost(const struct result *result, const struct device *gpu)
{
    FOR_EACH(note, result->notes) {
        if (note->device == gpu->id && text_equal(note->code, "gpu-lost"))
            return true;
    }
    return gpu->lost;
}

/* The age of the latest reading among a host's devices; 0 if that is not old. */
static int64_t silence_of(const struct window *window, size_t from, size_t to)
{
    int64_t silence = TIME_MAX;

    for (size_t i = from; i < to; i++) {
        int id = window->result->telemetry.devices.at[i]->device.id;
        if (window_has_readings(window, id))
            silence = MIN(silence, window_age(window, id));
    }
    return silence == TIME_MAX ? 0 : silence;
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
        const struct device *gpu = &result->telemetry.devices.at[i]->device;
        int64_t age = window_age(window, gpu->id);
        if (gpu->kind == DEVICE_GPU && is_reported_lost(result, gpu))
            add_subject(&out->lost, result_gpu_name(result, gpu).text, age);
        else if (gpu->kind == DEVICE_GPU && age && !silence)
            add_subject(&out->unread, result_gpu_name(result, gpu).text, age);
    }
}

static void add_absences(const struct window *window, struct alerts *alerts)
{
    const struct result *result = window->result;
    struct absences all = {0};

    for (size_t from = 0, to; from < result->telemetry.devices.count; from = to) {
        to = result_host_end(result, from);
        look_at_host(window, from, to, &all);
    }
    if (all.lost.count)
        buffer_printf(add_alert(alerts, TONE_ERROR),
                      all.lost.count > 1 ? "GPUs %s are lost." : "GPU %s is lost.",
                      names_of(&all.lost));
    if (all.silent_hosts.count && !window->progress.stage)
        buffer_printf(add_alert(alerts, TONE_WARNING), "No reading from %s for %s.",
                      names_of(&all.silent_hosts), whole_seconds(all.silent_hosts.age).text);
    if (all.unread.count && !window->progress.stage)
        buffer_printf(add_alert(alerts, TONE_WARNING), "No reading from GPU%s %s for %s.",
                      all.unread.count > 1 ? "s" : "", names_of(&all.unread),
                      whole_seconds(all.unread.age).text);
    if (all.ended_hosts.count && !window->progress.stage)
        buffer_printf(add_alert(alerts, TONE_QUIET), "Recording has ended on %s.",
                      names_of(&all.ended_hosts));
    buffer_free(&all.lost.names);
    buffer_free(&all.unread.names);
    buffer_free(&all.silent_hosts.names);
    buffer_free(&all.ended_hosts.names);
}

struct alerts alerts_find(const struct window *window)
{
    struct alerts alerts = {0};

    add_fate(window, &alerts);
    add_absences(window, &alerts);
    return alerts;
}

void alerts_free(struct alerts *alerts)
{
    FOR_EACH(alert, alerts->list)
        buffer_free(&alert->text);
    free(alerts->list.at);
}
