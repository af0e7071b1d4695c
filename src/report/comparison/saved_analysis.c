#include "report/comparison/saved_analysis.h"

#include <json.h>
#include <math.h>

#include "base/text.h"

static json_object *member(json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

/* NaN if there is none, or it is negative or past any time. */
static double number(json_object *object, const char *key)
{
    json_object *value = member(object, key);
    bool is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    double found = is_number ? json_object_get_double(value) : NAN;

    return found >= 0 && found < (double)TIME_MAX ? found : NAN;
}

/* -1 if there is none. */
static int64_t whole(json_object *object, const char *key, double unit)
{
    double found = number(object, key) * unit;
    return found < (double)TIME_MAX ? llround(found) : -1;
}

static const char *text(json_object *object, const char *key)
{
    json_object *value = member(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

/* NULL past the end, or if there is no such list. */
static json_object *item(json_object *object, const char *key, size_t index)
{
    json_object *list = member(object, key);
    return json_object_is_type(list, json_type_array) ? json_object_array_get_idx(list, index)
                                                      : NULL;
}

static struct estimate read_estimate(json_object *steps, const char *key, const char *error_key)
{
    double value = number(steps, key), error = number(steps, error_key);

    if (isnan(value))
        return (struct estimate){0};
    return isnan(error) ? (struct estimate){value, 0, 1}
                        : (struct estimate){value, error, MAX(whole(steps, "steady_count", 1), 1)};
}

static void read_steps(json_object *steps, struct summary *summary)
{
    int64_t steady = whole(steps, "steady_count", 1);

    summary->step_count = steady < 0 ? MAX(whole(steps, "count", 1), 0)
                                     : steady + MAX(whole(steps, "warm_up_count", 1), 0);
    summary->step_time = read_estimate(steps, "median_ns", "median_error_ns");
    summary->step_joules = read_estimate(steps, "median_energy_j", "median_energy_error_j");
    summary->step_joules.count = MIN(summary->step_joules.count, STEPS_LISTED_MAX);
}

static void read_gpus(json_object *root, struct compared_job *job)
{
    json_object *gpu;

    for (size_t i = 0; (gpu = item(root, "gpus", i)); i++) {
        if (!json_object_get_boolean(member(gpu, "in_job")))
            continue;
        job->summary.gpus++;
        job->summary.lacks_a_gpu |= isnan(number(gpu, "energy_j"));
        if (*text(gpu, "name"))
            names_add(&job->gpu_models, text(gpu, "name"));
    }
}

static void read_findings(json_object *root, struct saved_analysis *saved)
{
    json_object *entry;

    for (size_t i = 0; (entry = item(root, "findings", i)); i++) {
        uint32_t id = names_add(&saved->ids, text(entry, "id"));
        struct finding finding = {saved->ids.list.at[id],
                                  .lost_time = MAX(whole(entry, "lost_gpu_s", SECOND), 0)};
        while (finding.severity < SEVERITY_ERROR &&
               !text_equal(severity_name(finding.severity), text(entry, "severity")))
            finding.severity++;
        for (enum cause cause = CAUSE_FIRST; cause < CAUSES; cause++)
            finding.cause =
                text_equal(cause_name(cause), text(entry, "cause")) ? cause : finding.cause;
        buffer_add_text(&finding.message, text(entry, "message"));
        buffer_text(&finding.message);
        ARRAY_PUSH(saved->findings.list, finding);
    }
}

static bool lacks_ranks(json_object *root)
{
    json_object *note;

    for (size_t i = 0; (note = item(root, "notes", i)); i++) {
        if (result_note_is_of_missing_ranks(text(note, "code")))
            return true;
    }
    return false;
}

static void read_job(json_object *root, struct saved_analysis *saved, struct compared_job *job)
{
    job->findings = &saved->findings;
    job->summary = (struct summary){
        .duration = whole(root, "duration_s", SECOND),
        .traced_time = whole(root, "traced_ns", 1),
        .exit_code = (int)MIN(whole(root, "exit_code", 1), INT32_MAX),
        .complete = json_object_get_boolean(member(root, "complete")),
        .lacks_ranks = lacks_ranks(root),
        .gpu_seconds = number(root, "gpu_s"),
        .idle_gpu_seconds = number(root, "idle_gpu_s"),
        .busy_percent = number(root, "util_pct"),
        .joules = number(root, "energy_j"),
        .shared_joules = number(member(root, "energy"), "gpu_shared_j"),
        .energy_gaps = MAX(whole(member(root, "energy"), "gaps_s", SECOND), 0),
    };
    TEXT_COPY(saved->selection, text(root, "selection"));
    read_steps(member(root, "steps"), &job->summary);
    read_gpus(root, job);
    read_findings(root, saved);
}

static size_t line_at(const char *json, size_t offset)
{
    size_t line = 1;

    for (size_t i = 0; i < offset && json[i]; i++)
        line += json[i] == '\n';
    return line;
}

bool saved_analysis_read(const char *path, const char *json, struct saved_analysis *saved,
                         struct compared_job *job, struct error *error)
{
    json_tokener *parser = memory_checked(json_tokener_new());
    json_object *root = json_tokener_parse_ex(parser, json, -1);
    bool is_analysis = whole(root, "schema", 1) == 1 && whole(root, "duration_s", SECOND) >= 0 &&
                       member(root, "gpus");

    if (is_analysis)
        read_job(root, saved, job);
    else if (root)
        error_set(error, "%s: this JSON is not what gpuwhy analyze --json prints", path);
    else
        error_set(error, "%s:%zu: this saved analysis is damaged: %s", path,
                  line_at(json, json_tokener_get_parse_end(parser)),
                  json_tokener_error_desc(json_tokener_get_error(parser)));
    json_object_put(root);
    json_tokener_free(parser);
    return is_analysis;
}

void saved_analysis_free(struct saved_analysis *saved)
{
    findings_free(&saved->findings);
    names_free(&saved->ids);
}
