#include "record/sampler.h"

#include <pthread.h>

#include "base/text.h"
#include "place/visible_devices.h"
#include "record/allocation_gpus.h"
#include "record/device_filter.h"
#include "record/proc.h"
#include "record/process_tracker.h"
#include "sensors/backends.h"

enum { FACTS_MAX = 4096 }; /* kept while the disk stalls */

struct sampler {
    struct registry registry;
    struct sampler_pool *pool;
    struct process_tree *tree;
    const char *host;
    const struct buffer *environment;
    bool of_allocation, finds_gpus, live_view, low_overhead;
    struct machine machine;

    pthread_mutex_t mutex; /* guards the rest */
    struct device_filter device_filter;
    struct allocation_gpus allocation; /* in place of that filter, if `of_allocation` */
    ARRAY(struct device) devices;
    size_t announced;
    struct process_tracker tracker;
    struct fact_queue facts;
    bool sensor_failed;
};

static struct device *find_gpu(struct sampler *sampler, const struct device *gpu)
{
    FOR_EACH(known, sampler->devices) {
        if (known->kind != DEVICE_GPU || gpu->kind != DEVICE_GPU)
            continue;
        bool has_address = *gpu->uuid || *gpu->pci;
        if ((*gpu->uuid && text_equal(known->uuid, gpu->uuid)) ||
            (*gpu->pci && text_equal(known->pci, gpu->pci)) ||
            (!has_address && !*known->uuid && !*known->pci && known->vendor == gpu->vendor &&
             known->index == gpu->index))
            return known;
    }
    return NULL;
}

/* A probe may have described a GPU before its sensor had started. A GPU that is slow to open is
 * added twice, in either order: once as lost, and once as itself. */
static struct device *find_earlier_entry(struct sampler *sampler, const struct device *gpu)
{
    struct device *earlier = *gpu->uuid ? find_gpu(sampler, gpu) : NULL;

    if (earlier && !*earlier->pci)
        return earlier;
    FOR_EACH(known, sampler->devices) {
        if ((known->lost || (gpu->lost && *known->driver)) && known->kind == gpu->kind &&
            known->vendor == gpu->vendor && known->index == gpu->index)
            return known;
    }
    return NULL;
}

static bool admits(struct sampler *sampler, struct device *device)
{
    if (!sampler->of_allocation)
        return device_filter_admits(&sampler->device_filter, device);
    bool admitted = allocation_gpus_admit(&sampler->allocation, device);
    /* A second die's power is in that of the first. */
    if (!admitted && device->kind == DEVICE_GPU && device->parent >= 0) {
        sampler->devices.at[device->parent].given_in_part = true;
        sampler->announced = 0;
    }
    return admitted;
}

static void preview(struct registry *registry, const struct device *device)
{
    struct sampler *sampler = (struct sampler *)registry;

    pthread_mutex_lock(&sampler->mutex);
    allocation_gpus_preview(&sampler->allocation, device);
    pthread_mutex_unlock(&sampler->mutex);
}

static int add_device(struct registry *registry, const struct device *found)
{
    struct sampler *sampler = (struct sampler *)registry;
    struct device device = *found;

    TEXT_COPY(device.host, sampler->host);
    pthread_mutex_lock(&sampler->mutex);
    struct device *earlier = find_earlier_entry(sampler, &device);
    if (earlier && device.lost) {
        pthread_mutex_unlock(&sampler->mutex);
        return -1;
    }
    device.id = !admits(sampler, &device) ? -1
                : earlier                 ? earlier->id
                                          : (int)sampler->devices.count;
    if (device.id >= 0) {
        ARRAY_EXTEND(sampler->devices, device.id);
        sampler->devices.at[device.id] = device;
        sampler->announced = 0;
    }
    pthread_mutex_unlock(&sampler->mutex);
    return device.id;
}

static struct reader adjust_period(const struct sampler *sampler, struct reader reader)
{
    if (sampler->low_overhead && !reader.period &&
        metric_set_overlaps(reader.metrics, METRIC_SET(METRIC_SM_CLOCK, METRIC_MEM_CLOCK)) &&
        !metric_set_has(reader.metrics, METRIC_POWER))
        reader.period = 100 * MILLISECOND;
    if (!sampler->live_view)
        return reader;
    if (metric_set_overlaps(reader.metrics, METRIC_SET(METRIC_CPU, METRIC_RAM_USED,
                                                       METRIC_DISK_READ, METRIC_NET_RX)))
        reader.period = 200 * MILLISECOND;
    if (metric_set_overlaps(reader.metrics, METRIC_SET(METRIC_PCIE_RX, METRIC_NVLINK_RX)))
        reader.period = SECOND;
    return reader;
}

static void add_readers(struct registry *registry, int device, void *state,
                        const struct reader *readers, size_t count)
{
    struct sampler *sampler = (struct sampler *)registry;
    struct reader wanted[METRIC_COUNT];
    size_t kept = 0;

    for (size_t i = 0; i < count && kept < LENGTH(wanted); i++) {
        if (device_filter_wants(&sampler->device_filter, &readers[i]))
            wanted[kept++] = adjust_period(sampler, readers[i]);
    }
    sampler_pool_add(sampler->pool, device, state, wanted, kept);
}

static void discover(struct registry *registry, const char *name, void (*find)(void *state),
                     void *state)
{
    sampler_pool_discover(((struct sampler *)registry)->pool, name, find, state);
}

static void take_processes(struct registry *registry, int device, enum process_list list,
                           const struct process_entry *seen, size_t count)
{
    struct sampler *sampler = (struct sampler *)registry;

    pthread_mutex_lock(&sampler->mutex);
    if (sampler->facts.list.count < FACTS_MAX)
        process_tracker_update(&sampler->tracker, device, list, seen, count, &sampler->facts);
    pthread_mutex_unlock(&sampler->mutex);
}

static void take_note(struct registry *registry, const struct note *note)
{
    struct sampler *sampler = (struct sampler *)registry;
    struct fact fact = {.kind = FACT_NOTE, .note = *note};

    fact.note.time = clock_now();
    pthread_mutex_lock(&sampler->mutex);
    sampler->sensor_failed |= text_equal(note->code, "sensor-failed");
    ARRAY_PUSH(sampler->facts.list, fact);
    pthread_mutex_unlock(&sampler->mutex);
}

static void load_machine(void *state)
{
    struct sampler *sampler = state;
    struct error ignored;

    if (!machine_load(&sampler->machine, NULL, 0, &ignored))
        return;
    pthread_mutex_lock(&sampler->mutex);
    sampler->tracker.machine = &sampler->machine;
    sampler->announced = 0;
    pthread_mutex_unlock(&sampler->mutex);
}

static int64_t sockets_near(const struct machine *machine, const struct device *device)
{
    for (size_t i = 0; machine && *device->pci && i < machine->gpus.count; i++) {
        if (text_equal(machine->gpus.at[i].device.pci, device->pci))
            return machine_sockets(machine, machine->gpus.at[i].cpus);
    }
    return 0;
}

struct sampler *sampler_start(const struct sampler_options *options, const char *host,
                              struct process_tree *tree, int wake)
{
    struct sampler *sampler = memory_new(sizeof *sampler);

    sampler->registry = (struct registry){add_device, add_readers, discover, take_processes,
                                          take_note,  NULL,        false};
    sampler->tree = sampler->tracker.tree = tree;
    sampler->host = host;
    sampler->environment = options->environment;
    sampler->finds_gpus = options->finds_gpus;
    sampler->live_view = options->live_view;
    sampler->low_overhead = options->low_overhead;
    device_filter_init(&sampler->device_filter, options->devices, options->vendor);
    sampler->of_allocation = options->allocation;
    if (options->allocation) {
        allocation_gpus_init(&sampler->allocation, options->allocation);
        sampler->registry.preview = preview;
    }
    pthread_mutex_init(&sampler->mutex, NULL);

    /* Choosing "the first vendor" means waiting for each in turn, however slowly it starts. */
    int64_t timeout = options->devices || options->allocation ? 10 * SECOND : 200 * MILLISECOND;
    sampler->pool = sampler_pool_new(options->interval, options->low_overhead, timeout, wake);
    if (tree)
        process_tree_add_readers(tree, &sampler->registry);
    backends_start(&sampler->registry);
    if (!options->devices && machine_may_have_several_numa_nodes())
        sampler_pool_discover(sampler->pool, "Reading the topology", load_machine, sampler);
    return sampler;
}

struct sampler_pool *sampler_pool_of(struct sampler *sampler)
{
    return sampler->pool;
}

bool sampler_check(struct sampler *sampler, bool *explained, struct error *error)
{
    pthread_mutex_lock(&sampler->mutex);
    bool satisfied = sampler->of_allocation ? allocation_gpus_check(&sampler->allocation, error)
                                            : device_filter_check(&sampler->device_filter, error);
    /* The GPU that failed may be another job's. */
    *explained = sampler->sensor_failed && !sampler->of_allocation;
    pthread_mutex_unlock(&sampler->mutex);
    return satisfied;
}

static bool is_index_taken(const struct sampler *sampler, const struct device *gpu)
{
    FOR_EACH(other, sampler->devices) {
        if (other->kind == DEVICE_GPU && other->vendor == gpu->vendor && other->index == gpu->index)
            return true;
    }
    return false;
}

int sampler_find_gpu(struct sampler *sampler, const struct device *gpu)
{
    struct device device = *gpu;

    pthread_mutex_lock(&sampler->mutex);
    const struct device *known = find_gpu(sampler, gpu);
    device.id = known ? known->id : (int)sampler->devices.count;
    TEXT_COPY(device.host, sampler->host);
    while (!known && (*gpu->uuid || *gpu->pci) && is_index_taken(sampler, &device))
        device.index++;
    if (!known)
        ARRAY_PUSH(sampler->devices, device);
    pthread_mutex_unlock(&sampler->mutex);
    return device.id;
}

uint64_t sampler_hash_devices(struct sampler *sampler, uint64_t seed)
{
    uint64_t sum = 0;

    pthread_mutex_lock(&sampler->mutex);
    FOR_EACH(device, sampler->devices) {
        uint64_t hash = text_hash(text_hash(seed, device->uuid), device->pci);
        sum += text_hash(hash, device_label(device).text);
    }
    pthread_mutex_unlock(&sampler->mutex);
    return sum;
}

/* GPUs that are asked for by name are the job's. An allocation's were marked as they were admitted.
 */
static void mark_given(struct sampler *sampler)
{
    bool named = sampler->device_filter.words.count > 0;

    if (sampler->of_allocation)
        return;
    if (!named)
        visible_devices_mark(sampler->devices.at, sampler->devices.count, sampler->environment);
    FOR_EACH(device, sampler->devices)
        device->given = device->kind == DEVICE_GPU && sampler->tree &&
                        (named ? !sampler->finds_gpus : device->given);
}

void sampler_set_standby(struct sampler *sampler, bool standby)
{
    pthread_mutex_lock(&sampler->mutex);
    mark_given(sampler);
    FOR_EACH(device, sampler->devices) {
        if (device->kind != DEVICE_JOB && device->kind != DEVICE_MIG)
            sampler_pool_set_standby(sampler->pool, device->id, standby && !device->given);
    }
    pthread_mutex_unlock(&sampler->mutex);
}

void sampler_note_survivors(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->mutex);
    FOR_EACH(tracked, sampler->tracker.processes) {
        const struct process *process = &tracked->process;
        struct proc_status status;
        if (process->owner != OWNER_JOB || !proc_status(process->pid, &status) ||
            status.state == 'Z')
            continue;
        struct fact fact = fact_new(FACT_NOTE);
        fact.note.device = process->device;
        TEXT_COPY(fact.note.code, "process-left");
        TEXT_FORMAT(
            fact.note.text,
            "Process %d (%s) was still on GPU %d when the command ended. What it used after "
            "that is not counted. Have the command wait for it, or end it.",
            process->pid, process->name, sampler->devices.at[process->device].index);
        ARRAY_PUSH(sampler->facts.list, fact);
    }
    pthread_mutex_unlock(&sampler->mutex);
}

/* A new device can change what an index in CUDA_VISIBLE_DEVICES means, so all are announced again.
 */
static void announce_devices(struct sampler *sampler, struct fact_queue *facts)
{
    if (sampler->announced == sampler->devices.count)
        return;
    sampler->announced = sampler->devices.count;
    mark_given(sampler);
    FOR_EACH(device, sampler->devices) {
        device->sockets = sockets_near(sampler->tracker.machine, device);
        ARRAY_PUSH(facts->list, (struct fact){.kind = FACT_DEVICE, .device = *device});
    }
}

void sampler_drain(struct sampler *sampler, struct sink *sink)
{
    struct fact_queue facts = {0};

    /* Rows are taken first, so that every device in them is known by the next step. */
    sampler_pool_collect(sampler->pool);
    pthread_mutex_lock(&sampler->mutex);
    announce_devices(sampler, &facts);
    FOR_EACH(fact, sampler->facts.list)
        ARRAY_PUSH(facts.list, *fact);
    sampler->facts.list.count = 0;
    pthread_mutex_unlock(&sampler->mutex);

    FOR_EACH(fact, facts.list)
        sink_fact(sink, fact);
    free(facts.list.at);
    sampler_pool_deliver(sampler->pool, sink);
}
