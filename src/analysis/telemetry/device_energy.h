/* One device's energy over all of a job's files. It is measured for each *period* throughout which
 * at least one file was sampling the device's host. Between two periods, as between a batch job's
 * steps or attempts, the device may be anyone's, so nothing is counted. */
#pragma once

#include "analysis/telemetry/energy_meter.h"

struct device_energy {
    struct energy_meter *meter; /* of the present period; NULL until a file begins one */
    int64_t until;              /* the end of the period's last file so far */
    struct energy earlier;      /* the sum of the earlier periods */
};

struct device_energy device_energy_new(void);

/* Files must come in the order of their starts. */
void device_energy_begin_file(struct device_energy *energy, const struct job *job);

/* Returns the sum of all periods, and frees the meter. */
struct energy device_energy_finish(struct device_energy *energy);
