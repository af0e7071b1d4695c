#include "analysis/result/collectives.h"

#include <math.h>

#include "base/clock.h"

/* The part of a call's bytes that crosses each rank's link. */
static double bus_factor(const struct collective_row *row)
{
    double of_others = row->ranks ? (row->ranks - 1.0) / row->ranks : NAN;

    switch (row->operation) {
    case COMMUNICATION_ALL_REDUCE:
        return 2 * of_others;
    case COMMUNICATION_ALL_GATHER:
    case COMMUNICATION_REDUCE_SCATTER:
    case COMMUNICATION_ALL_TO_ALL:
        return of_others;
    case COMMUNICATION_GATHER: /* the root's link carries more than the others' */
    case COMMUNICATION_SCATTER:
        return NAN;
    default:
        return 1;
    }
}

double collective_bus_rate(const struct collective_row *row, double bytes, double time)
{
    return time > 0 && row->ranks != 1 ? bus_factor(row) * bytes * SECOND / time : NAN;
}

void collective_rows_free(struct collective_rows *collectives)
{
    FOR_EACH(gpu, collectives->by_device)
        free(gpu->spans.at);
    free(collectives->by_device.at);
    free(collectives->rows.at);
    free(collectives->slowest.ranks.at);
}
