#include "analysis/diff/mismatches.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

int mismatches_exit_code(const struct result *result)
{
    const struct job *failed = result_failure(result).first;
    const struct runs *runs = &result->telemetry.runs;

    return failed             ? failed->exit_code
           : runs->list.count ? runs->list.at[runs->list.count - 1].exit_code
                              : -1;
}

int mismatches_count_gpus(const struct result *result)
{
    int count = 0;

    FOR_EACH(gpu, result->telemetry.devices)
        count += (*gpu)->in_job;
    return count;
}

/* Each of these describes one aspect of a job, or appends nothing if that is unknown. */

static void describe_ending(const struct result *result, struct buffer *out)
{
    int code = mismatches_exit_code(result);

    if (code > 0)
        buffer_printf(out, "failed with exit status %d", code);
    else
        buffer_add_text(out, code == 0 ? "ended well" : "");
}

static void describe_gpu_count(const struct result *result, struct buffer *out)
{
    int count = mismatches_count_gpus(result);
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
    size_t recorded = result->ranks.list.count;
    size_t count = MAX(recorded, (size_t)MAX(result->ranks.expected, 0));

    if (count)
        buffer_printf(out, "had %zu rank%s", count, count == 1 ? "" : "s");
    if (recorded && recorded < count)
        buffer_printf(out, " (%zu recorded)", recorded);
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

struct mismatches mismatches_find(const struct result *before, const struct result *after)
{
    static const struct {
        const char *code, *subject;
        void (*describe)(const struct result *result, struct buffer *out);
    } aspects[] = {
        {"exit-status", "exit status", describe_ending},
        {"gpu-count", "number of GPUs", describe_gpu_count},
        {"gpu-model", "GPU model", describe_models},
        {"rank-count", "number of ranks", describe_ranks},
        {"sharing", "who else used the GPUs", describe_sharing},
        {"coverage", "how much was recorded", describe_coverage},
    };
    struct mismatches mismatches = {0};

    for (size_t i = 0; i < LENGTH(aspects); i++) {
        struct buffer first = {0}, second = {0};
        struct mismatch mismatch = {.code = aspects[i].code, .subject = aspects[i].subject};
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
