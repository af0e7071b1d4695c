#include "merge/braid.h"

#include "model/device.h"

struct strand {
    struct sink sink;
    struct braid *braid;
    struct job job;
    ARRAY(int) ids; /* from this file's, plus one */
};

struct braid {
    struct sink *out;
    ARRAY(struct strand *) strands;
    ARRAY(struct device) devices;
};

static int braided_id(const struct strand *strand, int id)
{
    return (size_t)id < strand->ids.count ? strand->ids.at[id] - 1 : -1;
}

static int find_or_add(struct braid *braid, const struct device *device)
{
    FOR_EACH(known, braid->devices) {
        if (device->kind != DEVICE_JOB && device_same(known, device))
            return known->id;
    }
    ARRAY_PUSH(braid->devices, *device);
    return (int)braid->devices.count - 1;
}

/* The job is said again, since a device belongs to the one that spoke last. */
static void map_device(struct strand *strand, struct device *device)
{
    ARRAY_REACH(strand->ids, device->id);
    if (strand->ids.at[device->id] == 0)
        strand->ids.at[device->id] = find_or_add(strand->braid, device) + 1;
    device->id = braided_id(strand, device->id);
    device->parent = braided_id(strand, device->parent);
    device->given |= strand->braid->devices.at[device->id].given;
    strand->braid->devices.at[device->id] = *device;
    sink_job(strand->braid->out, &strand->job);
}

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct strand *strand = (struct strand *)sink;
    struct fact fact = *original;

    if (fact.kind == FACT_JOB) {
        fact.job.source = strand->job.source;
        strand->job = fact.job;
    } else if (fact.kind == FACT_DEVICE) {
        map_device(strand, &fact.device);
    } else if (fact.kind == FACT_PROCESS) {
        fact.process.device = braided_id(strand, fact.process.device);
    } else if (fact.kind == FACT_NOTE) {
        fact.note.device = braided_id(strand, fact.note.device);
    }
    if (fact.kind != FACT_PROCESS || fact.process.device >= 0)
        sink_fact(strand->braid->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *original)
{
    struct strand *strand = (struct strand *)sink;
    struct samples samples = *original;

    samples.device = braided_id(strand, samples.device);
    if (samples.device >= 0)
        sink_samples(strand->braid->out, &samples);
}

struct braid *braid_new(struct sink *out)
{
    struct braid *braid = memory_new(sizeof *braid);

    braid->out = out;
    return braid;
}

struct sink *braid_add(struct braid *braid)
{
    struct strand *strand = memory_new(sizeof *strand);

    strand->sink = (struct sink){.fact = take_fact, .samples = take_samples};
    strand->braid = braid;
    strand->job.source = (int)braid->strands.count;
    ARRAY_PUSH(braid->strands, strand);
    return &strand->sink;
}

void braid_free(struct braid *braid)
{
    FOR_EACH(strand, braid->strands) {
        free((*strand)->ids.at);
        free(*strand);
    }
    free((void *)braid->strands.at);
    free(braid->devices.at);
    free(braid);
}
