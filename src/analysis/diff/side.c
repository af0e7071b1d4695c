#include "analysis/diff/side.h"

#include "base/text.h"

struct compared_job side_of_result(const struct result *result)
{
    struct compared_job job = {result, summary_of(result), .findings = &result->findings};

    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job && *(*gpu)->device.name)
            names_add(&job.gpu_models, (*gpu)->device.name);
    }
    return job;
}

const struct finding *side_find(const struct compared_job *job, const char *id)
{
    FOR_EACH(finding, job->findings->list) {
        if (text_equal(finding->id, id))
            return finding;
    }
    return NULL;
}
