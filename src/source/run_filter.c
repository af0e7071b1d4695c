#include "source/run_filter.h"

#include "base/text.h"
#include "model/device.h"
#include "model/job.h"
#include "source/replay.h"

enum { ANY_RUN = INT32_MAX };

static struct run_device *find_device(const struct run_filter *filter, int id)
{
    return (size_t)id < filter->devices.count ? &filter->devices.at[id] : NULL;
}

static struct run_device *define_device(struct run_filter *filter, const struct device *device)
{
    char identity[sizeof device->uuid + sizeof device->host];

    ARRAY_EXTEND(filter->devices, device->id);
    struct run_device *known = &filter->devices.at[device->id];
    *known = (struct run_device){.parent = device->parent, .is_gpu = device->kind == DEVICE_GPU};
    if (*device->uuid)
        TEXT_COPY(identity, device->uuid);
    else
        TEXT_FORMAT(identity, "%s %s", device->host,
                    *device->pci ? device->pci : device_label(device).text);
    known->gpu = known->is_gpu ? names_add(&filter->gpus->identities, identity) : 0;
    return known;
}

static void add_pair(struct run_filter *filter, const struct run_device *device)
{
    if (!device || !device->is_gpu)
        return;
    map_get_or_add(&filter->gpus->pairs, map_key(filter->run, (int32_t)device->gpu));
    map_get_or_add(&filter->gpus->pairs, map_key(ANY_RUN, (int32_t)device->gpu));
}

/* The parent counts too, because a second die's power is reported by the first. */
static void note_use(struct run_filter *filter, int id)
{
    const struct run_device *device = find_device(filter, id);

    add_pair(filter, device);
    add_pair(filter, device ? find_device(filter, device->parent) : NULL);
}

static void gather_fact(struct sink *sink, const struct fact *fact)
{
    struct run_filter *filter = (struct run_filter *)sink;

    if (fact->kind == FACT_DEVICE)
        define_device(filter, &fact->device);
    if (fact->kind == FACT_DEVICE && fact->device.given)
        note_use(filter, fact->device.id);
    if (fact->kind == FACT_PROCESS && fact->process.owner == OWNER_JOB)
        note_use(filter, fact->process.device);
}

static void gather_events(struct sink *sink, const struct events *events)
{
    int last = -1;

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event->device >= 0 && event->device != last)
            note_use((struct run_filter *)sink, last = event->device);
    }
}

static bool holds_events(void *context, const struct store_block *block)
{
    (void)context;
    return block->label.kind == BLOCK_EVENTS;
}

static bool gather(struct run_gpus *gpus, const struct job_file *file, struct error *error)
{
    struct run_filter gatherer = {.filter.sink = {.fact = gather_fact, .events = gather_events},
                                  .gpus = gpus,
                                  .run = file->run};
    bool read = replay_file(file, &(struct store_scope){.wants = holds_events},
                            &gatherer.filter.sink, error);

    run_filter_free(&gatherer);
    return read;
}

bool run_gpus_find(struct run_gpus *gpus, const struct job_files *files, struct error *error)
{
    const struct job_file *first = NULL;
    bool several_runs = false;

    FOR_EACH(file, files->list) {
        if (!job_has_command(&file->job))
            continue;
        first = first ? first : file;
        several_runs |= file->run != first->run;
    }
    FOR_EACH(file, files->list) {
        if (several_runs && job_has_command(&file->job) && !gather(gpus, file, error))
            return false;
    }
    return true;
}

void run_gpus_free(struct run_gpus *gpus)
{
    names_free(&gpus->identities);
    map_free(&gpus->pairs);
}

static bool is_hidden(const struct run_filter *filter, int id)
{
    const struct run_device *device = find_device(filter, id);
    return device && device->hidden;
}

static bool is_only_other_runs(const struct run_filter *filter, int32_t gpu)
{
    return map_find(&filter->gpus->pairs, map_key(ANY_RUN, gpu)) &&
           !map_find(&filter->gpus->pairs, map_key(filter->run, gpu));
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct run_filter *filter = (struct run_filter *)sink;
    int about = fact->kind == FACT_NOTE ? fact->note.device : -1;

    if (fact->kind == FACT_DEVICE) {
        struct run_device *device = define_device(filter, &fact->device);
        device->hidden = device->is_gpu ? is_only_other_runs(filter, (int32_t)device->gpu)
                                        : is_hidden(filter, device->parent);
        about = fact->device.id;
    }
    if (!is_hidden(filter, about))
        sink_fact(filter->filter.out, fact);
}

struct sink *run_filter_init(struct run_filter *filter, struct run_gpus *gpus,
                             const struct job_file *file, struct sink *out)
{
    *filter = (struct run_filter){.filter = filter_new((struct sink){.fact = take_fact}, out),
                                  .gpus = gpus,
                                  .run = file->run};
    return gpus->pairs.count > 0 && job_has_command(&file->job) ? &filter->filter.sink : out;
}

void run_filter_free(struct run_filter *filter)
{
    free(filter->devices.at);
}
