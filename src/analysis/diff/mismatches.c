#include "analysis/diff/mismatches.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

/* Each of these describes one aspect of a job, or appends nothing if that is unknown. */

static void describe_ending(const struct compared_job *job, struct buffer *out)
{
    int code = job->summary.exit_code;

    if (code > 0)
        buffer_printf(out, "failed with exit status %d", code);
    else
        buffer_add_text(out, code == 0 ? "ended well" : "");
}

static void describe_gpu_count(const struct compared_job *job, struct buffer *out)
{
    int count = job->summary.gpus;
    buffer_printf(out, "had %d GPU%s", count, count == 1 ? "" : "s");
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void describe_models(const struct compared_job *job, struct buffer *out)
{
    ARRAY(const char *) models = {0};

    ARRAY_RESERVE(models, 1);
    FOR_EACH(model, job->gpu_models.list)
        ARRAY_PUSH(models, *model);
    qsort((void *)models.at, models.count, sizeof *models.at, compare_texts);
    FOR_EACH(model, models)
        buffer_printf(out, "%s%s", out->size ? " and " : "ran on ", *model);
    free((void *)models.at);
}

static void describe_ranks(const struct compared_job *job, struct buffer *out)
{
    size_t recorded = job->result ? job->result->ranks.list.count : 0;
    size_t count = job->result ? MAX(recorded, (size_t)MAX(job->result->ranks.expected, 0)) : 0;

    if (count)
        buffer_printf(out, "had %zu rank%s", count, count == 1 ? "" : "s");
    if (recorded && recorded < count)
        buffer_printf(out, " (%zu recorded)", recorded);
}

static void describe_sharing(const struct compared_job *job, struct buffer *out)
{
    const struct result *result = job->result;

    if (result && result->telemetry.runs.list.count && !isnan(result->telemetry.energy.gpu))
        buffer_add_text(out, !isnan(result->telemetry.energy.gpu_shared)
                                 ? "shared its GPUs with other work"
                             : result->telemetry.energy.of_host ? "counts the host's GPUs"
                                                                : "had its GPUs to itself");
}

static void describe_coverage(const struct compared_job *job, struct buffer *out)
{
    const struct summary *summary = &job->summary;

    if (!summary->complete)
        buffer_add_text(out, "was cut short");
    else if (summary->energy_gaps >= GAP_WORTH_TELLING)
        buffer_printf(out, "leaves out up to %s of a GPU's energy",
                      units_duration(summary->energy_gaps).text);
    else if (summary->lacks_a_gpu && !isnan(summary->joules))
        buffer_add_text(out, "leaves out a GPU's energy");
    else
        buffer_add_text(out, "was recorded whole");
}

struct mismatches mismatches_find(const struct compared_job jobs[SIDES])
{
    static const struct {
        const char *code, *subject;
        void (*describe)(const struct compared_job *job, struct buffer *out);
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
        struct mismatch mismatch = {aspects[i].code, aspects[i].subject,
                                    .is_of_size = aspects[i].describe == describe_gpu_count ||
                                                  aspects[i].describe == describe_ranks};
        aspects[i].describe(&jobs[BEFORE], &first);
        aspects[i].describe(&jobs[AFTER], &second);
        TEXT_FORMAT(mismatch.text, "The first job %s, and the second %s.", buffer_text(&first),
                    buffer_text(&second));
        if (first.size && second.size && !text_equal(first.data, second.data))
            ARRAY_PUSH(mismatches.list, mismatch);
        buffer_free(&first);
        buffer_free(&second);
    }
    return mismatches;
}
