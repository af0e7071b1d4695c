#include "analysis/coverage.h"

#include "model/job.h"

struct coverage coverage_new(void)
{
    return (struct coverage){.energy = energy_unknown()};
}

static void end_stretch(struct coverage *coverage)
{
    if (!coverage->meter)
        return;
    struct energy energy = energy_meter_finish(coverage->meter);

    energy_add(&coverage->energy, &energy);
    coverage->meter = NULL;
}

void coverage_begin_file(struct coverage *coverage, const struct job *job)
{
    if (job_has_command(job) && job->start > coverage->until)
        end_stretch(coverage);
    if (!coverage->meter) {
        coverage->meter = energy_meter_new(job);
        return;
    }
    energy_meter_next_file(coverage->meter);
    if (*job->command)
        energy_meter_set_job(coverage->meter, job);
}

struct energy coverage_finish(struct coverage *coverage)
{
    end_stretch(coverage);
    return coverage->energy;
}
