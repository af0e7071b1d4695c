/* One device's energy over a job's files. A *stretch* is a time in which some file was always
 * sampling the device's host. Between two stretches, as between a batch job's steps or attempts,
 * the device may be anyone's, so nothing is counted. */
#pragma once

#include "analysis/energy.h"

struct coverage {
    struct energy_meter *meter; /* of the present stretch; NULL until a file begins one */
    int64_t until;              /* the end of its last file so far */
    struct energy energy;       /* of the earlier stretches */
};

struct coverage coverage_new(void);

/* Files come in the order of their starts. */
void coverage_begin_file(struct coverage *coverage, const struct job *job);

/* Frees the meter. */
struct energy coverage_finish(struct coverage *coverage);
