#include "analysis/telemetry/device_energy.h"

#include "model/job.h"

struct device_energy device_energy_new(void)
{
    return (struct device_energy){.earlier = energy_unknown()};
}

static void end_period(struct device_energy *energy)
{
    if (!energy->meter)
        return;
    struct energy period = energy_meter_finish(energy->meter);

    energy_add(&energy->earlier, &period);
    energy->meter = NULL;
}

void device_energy_begin_file(struct device_energy *energy, const struct job *job)
{
    if (job_has_command(job) && job->start > energy->until)
        end_period(energy);
    if (!energy->meter) {
        energy->meter = energy_meter_new(job);
        return;
    }
    energy_meter_next_file(energy->meter);
    if (*job->command)
        energy_meter_set_job(energy->meter, job);
}

struct energy device_energy_finish(struct device_energy *energy)
{
    end_period(energy);
    return energy->earlier;
}
