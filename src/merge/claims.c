#include "merge/claims.h"

#include "base/text.h"
#include "model/device.h"

enum { ANY_RUN = INT32_MAX };

static struct claimed_device *find_device(const struct claims *claims, int id)
{
    return (size_t)id < claims->devices.count ? &claims->devices.at[id] : NULL;
}

static struct claimed_device *define_device(struct claims *claims, const struct device *device)
{
    char identity[sizeof device->uuid + sizeof device->host];

    ARRAY_REACH(claims->devices, device->id);
    struct claimed_device *known = &claims->devices.at[device->id];
    *known =
        (struct claimed_device){.parent = device->parent, .is_gpu = device->kind == DEVICE_GPU};
    if (*device->uuid)
        TEXT_COPY(identity, device->uuid);
    else
        TEXT_FORMAT(identity, "%s %s", device->host,
                    *device->pci ? device->pci : device_label(device).text);
    known->gpu = known->is_gpu ? names_add(&claims->gpus, identity) : 0;
    return known;
}

static void claim_one(struct claims *claims, const struct claimed_device *device)
{
    if (!device || !device->is_gpu)
        return;
    map_reach(&claims->claimed, map_key(claims->run, (int32_t)device->gpu));
    map_reach(&claims->claimed, map_key(ANY_RUN, (int32_t)device->gpu));
}

/* A second die's power is on the first. */
static void claim(struct claims *claims, int id)
{
    const struct claimed_device *device = find_device(claims, id);

    claim_one(claims, device);
    claim_one(claims, device ? find_device(claims, device->parent) : NULL);
}

static void gather_fact(struct sink *sink, const struct fact *fact)
{
    struct claims *claims = (struct claims *)sink;

    if (fact->kind == FACT_DEVICE)
        define_device(claims, &fact->device);
    if (fact->kind == FACT_DEVICE && fact->device.given)
        claim(claims, fact->device.id);
    if (fact->kind == FACT_PROCESS && fact->process.owner == OWNER_JOB)
        claim(claims, fact->process.device);
}

static void gather_events(struct sink *sink, const struct events *events)
{
    int last = -1;

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event->device >= 0 && event->device != last)
            claim((struct claims *)sink, last = event->device);
    }
}

static bool is_hidden(const struct claims *claims, int id)
{
    const struct claimed_device *device = find_device(claims, id);
    return device && device->hidden;
}

/* The merge drops what refers to a device that was never defined. */
static void filter_fact(struct sink *sink, const struct fact *fact)
{
    struct claims *claims = (struct claims *)sink;
    int about = fact->kind == FACT_NOTE ? fact->note.device : -1;

    if (fact->kind == FACT_DEVICE) {
        struct claimed_device *device = define_device(claims, &fact->device);
        int32_t gpu = (int32_t)device->gpu;
        device->hidden = device->is_gpu ? map_find(&claims->claimed, map_key(ANY_RUN, gpu)) &&
                                              !map_find(&claims->claimed, map_key(claims->run, gpu))
                                        : is_hidden(claims, device->parent);
        about = fact->device.id;
    }
    if (!is_hidden(claims, about))
        sink_fact(claims->out, fact);
}

static void pass_samples(struct sink *sink, const struct samples *samples)
{
    sink_samples(((struct claims *)sink)->out, samples);
}

static void pass_events(struct sink *sink, const struct events *events)
{
    sink_events(((struct claims *)sink)->out, events);
}

static void pass_flush(struct sink *sink)
{
    sink_flush(((struct claims *)sink)->out);
}

static struct sink *begin_file(struct claims *claims, int run, struct sink sink)
{
    FOR_EACH(device, claims->devices)
        *device = (struct claimed_device){0};
    claims->run = run;
    claims->sink = sink;
    return &claims->sink;
}

struct sink *claims_gather(struct claims *claims, int run)
{
    return begin_file(claims, run, (struct sink){.fact = gather_fact, .events = gather_events});
}

struct sink *claims_filter(struct claims *claims, int run, struct sink *out)
{
    claims->out = out;
    return claims->claimed.count == 0
               ? out
               : begin_file(claims, run,
                            (struct sink){filter_fact, pass_samples, pass_events, pass_flush});
}

void claims_free(struct claims *claims)
{
    names_free(&claims->gpus);
    map_free(&claims->claimed);
    free(claims->devices.at);
}
