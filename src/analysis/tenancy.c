#include "analysis/tenancy.h"

#include "base/units.h"

/* A bare context takes from 70 MiB to about 1 GiB, by GPU and by what the program has loaded. */
#define LARGEST_CONTEXT (1280 * MIB)

static int compare_tenants(const void *a, const void *b)
{
    const struct tenant *x = a, *y = b;

    if (x->host != y->host)
        return x->host < y->host ? -1 : 1;
    return x->process->pid != y->process->pid ? x->process->pid - y->process->pid
                                              : x->gpu->device.index - y->gpu->device.index;
}

static void gather(const struct summary *summary, struct tenancy *tenancy)
{
    for (size_t from = 0, to; from < summary->devices.count; from = to) {
        to = summary_host_end(summary, from);
        for (size_t i = from; i < to; i++) {
            const struct device_summary *gpu = summary->devices.at[i];
            bool told_when_gone = summary->jobs.at[gpu->source].mode != JOB_LOG;
            FOR_EACH(process, gpu->processes) {
                if (gpu->device.kind == DEVICE_GPU && !process->service &&
                    (gpu->unconditional || process->owner == OWNER_JOB))
                    ARRAY_PUSH(tenancy->tenants,
                               (struct tenant){gpu, process, from, process->since,
                                               process->gone    ? MAX(process->time, 1) - 1
                                               : told_when_gone ? TIME_MAX
                                                                : process->time,
                                               false});
            }
        }
    }
    if (tenancy->tenants.count > 0)
        qsort(tenancy->tenants.at, tenancy->tenants.count, sizeof(struct tenant), compare_tenants);
}

/* One process's tenants are [first, end). A trace knows where it worked; otherwise memory tells. */
static void judge(const struct summary *summary, struct tenant *first, const struct tenant *end)
{
    int64_t most = 0;
    bool traced = false;

    for (const struct tenant *tenant = first; tenant < end; tenant++) {
        most = MAX(most, tenant->process->memory);
        traced |=
            activity_worked_on(summary->activity, tenant->process->pid, tenant->gpu->device.id);
    }
    for (struct tenant *tenant = first; tenant < end; tenant++) {
        int64_t memory = tenant->process->memory;
        bool small = memory >= 0 && memory <= LARGEST_CONTEXT && memory <= most / 2 && most > 0;
        tenant->stray =
            small && !(traced && activity_worked_on(summary->activity, tenant->process->pid,
                                                    tenant->gpu->device.id));
    }
}

/* A small share of a GPU that no other process works on may be real work, as in data parallelism.
 * It is stray if the GPU is another's, or is the first, which CUDA takes when it is not told. */
static void excuse(struct tenancy *tenancy, size_t device_count)
{
    bool *worked_on = memory_new(device_count + 1);

    FOR_EACH(tenant, tenancy->tenants)
        worked_on[tenant->gpu->device.id] |= !tenant->stray;
    FOR_EACH(tenant, tenancy->tenants)
        tenant->stray &= worked_on[tenant->gpu->device.id] || tenant->gpu->device.index == 0;
    free(worked_on);
}

struct tenancy tenancy_find(const struct summary *summary)
{
    struct tenancy tenancy = {0};

    gather(summary, &tenancy);
    for (size_t first = 0, end = 0; first < tenancy.tenants.count; first = end) {
        struct tenant *all = tenancy.tenants.at;
        while (end < tenancy.tenants.count && all[end].host == all[first].host &&
               all[end].process->pid == all[first].process->pid)
            end++;
        judge(summary, all + first, all + end);
    }
    excuse(&tenancy, summary->by_id.count);
    return tenancy;
}
