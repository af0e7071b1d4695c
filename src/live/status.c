#include "live/status.h"

#include "base/text.h"
#include "live/headline.h"
#include "report/answer.h"
#include "report/json.h"
#include "report/json_put.h"
#include "report/process_table.h"

enum { PROCESSES_SHOWN_MAX = 2000 };

static void put_process(json_object *list, const struct process *process)
{
    json_object *entry = put(list, NULL, json_object_new_object());

    put_count(entry, "gpu", process->device);
    put_count(entry, "pid", process->pid);
    put_text(entry, "user", process->uid >= 0 ? process_user(process).text : "");
    put_text(entry, "part", process->part);
    put_text(entry, "command", process_description(process));
    put_text(entry, "cpus", process->cpus);
    put_count(entry, "memory_bytes", process->memory);
}

static void put_processes(json_object *root, const struct result *result)
{
    json_object *list = put(root, "processes", json_object_new_array());

    FOR_EACH(gpu, result->telemetry.devices) {
        FOR_EACH(process, (*gpu)->processes) {
            if (json_object_array_length(list) < PROCESSES_SHOWN_MAX)
                put_process(list, process);
        }
    }
}

static void put_state(json_object *root, const struct window *window)
{
    static const char *const states[] = {"sampling", "following", "finished"};

    put_text(root, "state", window->progress.stage ? "reading" : states[window->state]);
    put_count(root, "generation", window->generation);
    if (!window->progress.stage)
        return;
    json_object *progress = put(root, "progress", json_object_new_object());
    put_text(progress, "stage", window->progress.stage);
    put_count(progress, "records", window->progress.records);
    put_count(progress, "pct", (int64_t)(100 * window->progress.fraction));
}

static void put_headline(json_object *root, const struct window *window)
{
    static const char *const tones[] = {"quiet", "good", "warning", "error"};
    struct alerts alerts = alerts_find(window);
    json_object *list = put(root, "alerts", json_object_new_array());
    struct buffer text = {0};

    FOR_EACH(alert, alerts.list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "tone", tones[alert->tone]);
        put_text(entry, "text", buffer_text(&alert->text));
    }
    headline_add_subject(window, &text);
    put(root, "subject", json_object_new_string(buffer_text(&text)));
    text.size = 0;
    put_text(root, "tone", tones[headline_add_verdict(window, &alerts, &text)]);
    put_text(root, "verdict", buffer_text(&text));
    text.size = 0;
    if (window->state == WINDOW_FINISHED)
        answer_add_caveats(window->result, &text);
    put_text(root, "caveats", buffer_text(&text));
    alerts_free(&alerts);
    buffer_free(&text);
}

static void add_line(json_object *root, struct buffer *out)
{
    text_add_json(out, json_object_to_json_string_ext(root, JSON_C_TO_STRING_PLAIN));
    json_object_put(root);
}

void status_add_progress(const struct window *window, struct buffer *out)
{
    json_object *root = memory_checked(json_object_new_object());

    put_state(root, window);
    add_line(root, out);
}

void status_add(const struct window *window, struct buffer *out)
{
    const struct result *result = window->result;
    json_object *root = memory_checked(json_object_new_object());

    put_state(root, window);
    put_seconds(root, "interval_s", window->interval);
    put_flag(root, "dated", result->telemetry.jobs.at[0].clock == JOB_CLOCK_WALL);
    put_headline(root, window);
    report_json_device_labels(root, result);
    put_processes(root, result);
    report_json_findings(root, result);
    add_line(root, out);
}
