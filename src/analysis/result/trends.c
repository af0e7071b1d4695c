#include "analysis/result/trends.h"

bool trends_has_downtime(const struct trends *trends, int device)
{
    return (size_t)device < trends->downtimes.count && trends->downtimes.at[device].count > 0;
}

struct downtime trends_downtime(const struct trends *trends, int device, struct interval span)
{
    struct downtime sum = {.when = span};

    if (!trends_has_downtime(trends, device))
        return sum;
    FOR_EACH(lost, trends->downtimes.at[device]) {
        int64_t overlap = MIN(lost->when.end, span.end) - MAX(lost->when.start, span.start);
        if (overlap <= 0)
            continue;
        double share = (double)overlap / (double)(lost->when.end - lost->when.start);
        sum.seconds += share * lost->seconds;
        sum.busy_seconds += share * lost->busy_seconds;
        sum.joules += share * lost->joules;
    }
    return sum;
}

const struct stall *trends_fatal_stall(const struct trends *trends)
{
    return trends->incidents.count > 0 && stall_is_fatal(&trends->incidents.at[0].main)
               ? &trends->incidents.at[0].main
               : NULL;
}

void trends_free(struct trends *trends)
{
    FOR_EACH(incident, trends->incidents) {
        free(incident->stalls.at);
        free(incident->left.at);
    }
    FOR_EACH(host, trends->silent_hosts) {
        free(host->gpus.at);
        free(host->ranks.at);
    }
    FOR_EACH(downtimes, trends->downtimes)
        free(downtimes->at);
    free(trends->incidents.at);
    free(trends->periodic.at);
    free(trends->growths.at);
    free(trends->silent_hosts.at);
    free(trends->downtimes.at);
}
