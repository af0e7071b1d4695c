#include "analysis/diff.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

static int compare_changes(const void *a, const void *b)
{
    const struct change *x = a, *y = b;

    return llabs(x->time) != llabs(y->time) ? (llabs(x->time) < llabs(y->time) ? 1 : -1)
                                            : strcmp(x->name, y->name);
}

struct changes diff_tables(const struct stats_table *before, const struct stats_table *after)
{
    struct changes changes = {0};
    struct names names = {0};
    ARRAY(size_t) places = {0}; /* by name */

    ARRAY_RESERVE(changes.list, before->rows.count);
    FOR_EACH(row, before->rows) {
        uint32_t name = names_add(&names, (*row)->name);
        ARRAY_EXTEND(places, name);
        places.at[name] = changes.list.count;
        ARRAY_PUSH(changes.list, (struct change){(*row)->name, *row, NULL, -(*row)->time.total});
    }
    FOR_EACH(row, after->rows) {
        uint32_t name = names_find(&names, (*row)->name);
        struct change *known = name < places.count ? &changes.list.at[places.at[name]] : NULL;
        if (known && !known->after)
            *known =
                (struct change){known->name, known->before, *row, known->time + (*row)->time.total};
        else
            ARRAY_PUSH(changes.list, (struct change){(*row)->name, NULL, *row, (*row)->time.total});
    }
    qsort(changes.list.at, changes.list.count, sizeof *changes.list.at, compare_changes);
    names_free(&names);
    free(places.at);
    return changes;
}

const struct finding *diff_find(const struct result *result, const char *id)
{
    FOR_EACH(finding, result->findings.list) {
        if (text_equal(finding->id, id))
            return finding;
    }
    return NULL;
}

int diff_exit_code(const struct result *result)
{
    const struct job *failed = result_first_failure(result);
    const struct runs *runs = &result->telemetry.runs;

    return failed             ? failed->exit_code
           : runs->list.count ? runs->list.at[runs->list.count - 1].exit_code
                              : -1;
}

int diff_count_gpus(const struct result *result)
{
    int count = 0;

    FOR_EACH(gpu, result->telemetry.devices)
        count += (*gpu)->in_job;
    return count;
}

/* Each of these describes one aspect of a job, or appends nothing if that is unknown. */

static void describe_ending(const struct result *result, struct buffer *out)
{
    int code = diff_exit_code(result);

    if (code > 0)
        buffer_printf(out, "failed with exit status %d", code);
    else
        buffer_add_text(out, code == 0 ? "ended well" : "");
}

static void describe_gpu_count(const struct result *result, struct buffer *out)
{
    int count = diff_count_gpus(result);
    buffer_printf(out, "had %d GPU%s", count, count == 1 ? "" : "s");
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void describe_models(const struct result *result, struct buffer *out)
{
    ARRAY(const char *) models = {0};

    ARRAY_RESERVE(models, result->telemetry.devices.count);
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job && *(*gpu)->device.name)
            ARRAY_PUSH(models, (*gpu)->device.name);
    }
    qsort((void *)models.at, models.count, sizeof *models.at, compare_texts);
    FOR_EACH(model, models) {
        if (model == models.at || !text_equal(*model, model[-1]))
            buffer_printf(out, "%s%s", out->size ? " and " : "ran on ", *model);
    }
    free((void *)models.at);
}

static void describe_ranks(const struct result *result, struct buffer *out)
{
    size_t count = result->ranks.list.count;

    if (count)
        buffer_printf(out, "had %zu rank%s", count, count == 1 ? "" : "s");
}

static void describe_sharing(const struct result *result, struct buffer *out)
{
    if (result->telemetry.runs.list.count && !isnan(result->telemetry.energy.gpu))
        buffer_add_text(out, !isnan(result->telemetry.energy.gpu_shared)
                                 ? "shared its GPUs with other work"
                             : result->telemetry.energy.of_host ? "counts the host's GPUs"
                                                                : "had its GPUs to itself");
}

static void describe_coverage(const struct result *result, struct buffer *out)
{
    const struct energy_totals *energy = &result->telemetry.energy;

    if (!result->telemetry.complete)
        buffer_add_text(out, "was cut short");
    else if (energy->gpus_with_gaps)
        buffer_printf(out, "leaves out up to %s of a GPU's energy",
                      units_duration(energy->longest_gaps).text);
    else if (energy->gpus_unknown && !isnan(energy->gpu))
        buffer_add_text(out, "leaves out a GPU's energy");
    else
        buffer_add_text(out, "was recorded whole");
}

struct mismatches diff_find_mismatches(const struct result *before, const struct result *after)
{
    static const struct {
        const char *code;
        void (*describe)(const struct result *result, struct buffer *out);
    } aspects[] = {
        {"exit-status", describe_ending}, {"gpu-count", describe_gpu_count},
        {"gpu-model", describe_models},   {"rank-count", describe_ranks},
        {"sharing", describe_sharing},    {"coverage", describe_coverage},
    };
    struct mismatches mismatches = {0};

    for (size_t i = 0; i < LENGTH(aspects); i++) {
        struct buffer first = {0}, second = {0};
        struct mismatch mismatch = {.code = aspects[i].code};
        aspects[i].describe(before, &first);
        aspects[i].describe(after, &second);
        TEXT_FORMAT(mismatch.text, "The first job %s, and the second %s.", buffer_text(&first),
                    buffer_text(&second));
        if (first.size && second.size && !text_equal(first.data, second.data))
            ARRAY_PUSH(mismatches.list, mismatch);
        buffer_free(&first);
        buffer_free(&second);
    }
    return mismatches;
}
