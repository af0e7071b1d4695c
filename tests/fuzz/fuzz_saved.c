/* Two saved analyses, which diff compares. The second follows the word AFTER. */
#include <string.h>

#include "fuzz.h"
#include "report/comparison/comparison.h"
#include "report/comparison/saved_analysis.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *first = memory_checked(strndup((const char *)bytes, size)),
         *second = strstr(first, "AFTER");
    struct saved_analysis saved[SIDES] = {0};
    struct compared_job jobs[SIDES] = {0};
    struct buffer out = {0};
    struct gate gate = {0};
    struct error error;

    if (saved_analysis_read("first", first, &saved[BEFORE], &jobs[BEFORE], &error) &&
        saved_analysis_read("second", second ? second + strlen("AFTER") : first, &saved[AFTER],
                            &jobs[AFTER], &error)) {
        gate_parse(&gate, "step.time>5%,step.energy>0%,time>5%,energy>5%", &error);
        gate_judge(&gate, jobs);
        comparison_add_text(jobs, &gate, &(struct table_options){.width = 80}, &out);
        comparison_add_json(jobs, &gate, 0, &out);
    }
    for (enum side side = BEFORE; side < SIDES; side++) {
        names_free(&jobs[side].gpu_models);
        saved_analysis_free(&saved[side]);
    }
    buffer_free(&out);
    free(gate.checks.at);
    free(first);
    return 0;
}
