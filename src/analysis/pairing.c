#include "analysis/pairing.h"

#include "base/text.h"

static bool conflict(const char *a, const char *b)
{
    return *a && *b && !text_equal(a, b);
}

static bool may_be(const struct device_summary *sampled, const struct device_summary *traced)
{
    const struct device *a = &sampled->device, *b = &traced->device;

    return a->kind == DEVICE_GPU && sampled->ticks > 0 && sampled->source != traced->source &&
           !conflict(a->uuid, b->uuid) && !conflict(a->pci, b->pci);
}

static void absorb(struct summary *summary, struct device_summary *sampled,
                   struct device_summary *traced)
{
    struct activity *activity = summary->activity;
    int from = traced->device.id, to = sampled->device.id;

    ARRAY_REACH(activity->gpus, to);
    activity->gpus.at[to] = activity->gpus.at[from];
    activity->gpus.at[from] = (struct gpu_activity){0};
    specimens_move_work(&summary->apportion.specimens, from, to);
    if (!*sampled->device.name)
        TEXT_COPY(sampled->device.name, traced->device.name);
    traced->absorbed = true;
    traced->device.index = sampled->device.index;
}

void pairing_join(struct summary *summary)
{
    struct device_summary *traced = NULL, *any = NULL, *claimed = NULL;
    size_t traces = 0, candidates = 0, claims = 0;

    FOR_EACH(gpu, summary->by_id) {
        if (*gpu && activity_busy(summary->activity, (*gpu)->device.id) && traces++ == 0)
            traced = *gpu;
    }
    if (!traced || traced->ticks > 0)
        return;
    FOR_EACH(gpu, summary->by_id) {
        if (!*gpu || !may_be(*gpu, traced))
            continue;
        bool is_claimed = (*gpu)->used || (*gpu)->given;
        any = *gpu;
        claimed = is_claimed ? *gpu : claimed;
        candidates++;
        claims += is_claimed;
    }
    if (traces == 1 && (candidates == 1 || claims == 1))
        absorb(summary, claims == 1 ? claimed : any, traced);
    else if (candidates > 0)
        sink_note(
            &summary->sink, "gpus-unmatched",
            "Which of the log's GPUs are the trace's cannot be told, so kernels have no energy. "
            "Give one GPU's log and trace, or record both with gpuwhy profile.");
}
