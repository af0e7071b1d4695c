#include "probe/cuda/cupti_records.h"

#include <stdio.h>
#include <stdlib.h>

#include "probe/core/shared_memory.h"
#include "probe/core/writer.h"
#include "probe/cuda/cupti_stacks.h"

#define X(domain, name, id) {CUPTI_##domain, id},
const struct cupti_query cupti_queries[] = {CUPTI_QUERY_CALLS(X){0, 0}};
#undef X

/* The recorder judges the times. */
static void send(const struct event *event, const char *name)
{
    writer_event(OP_TIMED_EVENT, event, name);
}

static struct event on_gpu(enum event_kind kind, uint64_t start, uint64_t end, uint32_t device,
                           uint32_t stream)
{
    struct event event = event_make(kind, (int64_t)start, (int64_t)end);

    event.device = (int32_t)(device % PROBE_CUDA_GPUS);
    event.track = (int32_t)(stream & INT32_MAX);
    return event;
}

static int32_t graph_or_none(uint32_t graph)
{
    return graph ? (int32_t)(graph & INT32_MAX) : -1;
}

static void read_kernel(const struct cupti_kernel *record)
{
    struct event event =
        on_gpu(EVENT_KERNEL, record->start, record->end, record->device, record->stream);

    event.correlation = record->correlation;
    event.kernel.graph = graph_or_none(record->graph);
    memcpy(event.kernel.grid, record->grid, sizeof record->grid);
    memcpy(event.kernel.block, record->block, sizeof record->block);
    event.kernel.registers = record->registers;
    event.kernel.shared_bytes = record->static_shared + record->dynamic_shared;
    send(&event, record->name ? record->name : "(unnamed)");
}

static void read_copy(const struct cupti_copy *record)
{
    struct event event =
        on_gpu(EVENT_TRANSFER, record->start, record->end, record->device, record->stream);

    event.bytes = (int64_t)record->bytes;
    if (record->kind == CUPTI_PEER_COPY) {
        const struct cupti_peer_copy *peer = (const void *)record;
        event.correlation = peer->correlation;
        event.transfer.graph = graph_or_none(peer->graph);
        send(&event, event_copy_name(COPY_TO_PEER));
        return;
    }
    event.correlation = record->correlation;
    event.transfer.graph = graph_or_none(record->graph);
    if (record->kind == CUPTI_MEMSET) {
        send(&event, "memset");
        return;
    }
    if (record->runtime_correlation)
        event.correlation = record->runtime_correlation;
    if (record->from == CUPTI_PAGEABLE || record->to == CUPTI_PAGEABLE)
        event.flags = EVENT_PAGEABLE;
    else if (record->from == CUPTI_PINNED || record->to == CUPTI_PINNED)
        event.flags = EVENT_PINNED;
    send(&event, event_copy_name(record->direction <= COPY_TO_PEER ? record->direction : 0));
}

/* CUPTI gives no valid stream for these, so they share stream 0. */
static void read_migration(const struct cupti_migration *record)
{
    bool to_host = record->direction == CUPTI_MIGRATED_TO_HOST;
    bool to_device = record->direction == CUPTI_MIGRATED_TO_DEVICE;
    struct event event =
        on_gpu(EVENT_TRANSFER, record->start, record->end, to_host ? record->from : record->to, 0);

    event.bytes = (int64_t)record->bytes;
    event.flags = event_migration_flags(record->cause);
    if (to_host || to_device || record->direction == CUPTI_MIGRATED_TO_PEER)
        send(&event, event_copy_name(to_host     ? MIGRATION_TO_HOST
                                     : to_device ? MIGRATION_TO_DEVICE
                                                 : MIGRATION_TO_PEER));
}

/* Before 12.5, CUPTI cannot be told not to record these. */
static bool is_query(uint32_t domain, uint32_t id)
{
    const struct cupti_query *query = cupti_queries;

    while (query->id && (query->id != id || query->domain != domain))
        query++;
    return query->id != 0;
}

static void read_call(const struct cupti *cupti, const struct cupti_call *record)
{
    struct event event = event_make(EVENT_API, (int64_t)record->start, (int64_t)record->end);
    uint32_t domain = record->kind == CUPTI_DRIVER_CALL ? CUPTI_DRIVER : CUPTI_RUNTIME;
    const char *name = NULL;
    char numbered[48];

    if (!(probe_settings.parts & PROBE_ALL_CALLS) && is_query(domain, record->id))
        return;
    event.track = (int32_t)(record->thread & INT32_MAX);
    event.correlation = record->correlation;
    event.stack = cupti_stacks_find(record->correlation);
    /* A runtime that is newer than CUPTI makes calls for which it has no name. */
    if (cupti->cuptiGetCallbackName(domain, record->id, &name) != CUPTI_OK || !name) {
        snprintf(numbered, sizeof numbered, "CUDA %s call %u",
                 domain == CUPTI_DRIVER ? "driver" : "runtime", record->id);
        name = numbered;
    }
    send(&event, name);
}

static void read_device(const struct cupti *cupti, const struct cupti_device *record)
{
    if (record->visible && record->id < PROBE_CUDA_GPUS)
        shared_memory_describe_gpu((int)record->id, record->uuid, "",
                                   record->name ? record->name : "");
    if (cupti->version >= CUPTI_13_0)
        free((void *)record->name);
}

void cupti_records_read(const struct cupti *cupti, uint8_t *buffer, size_t used,
                        uint32_t own_thread)
{
    void *record = NULL;

    while (used > 0 && cupti->cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_OK) {
        switch (*(const uint32_t *)record) {
        case CUPTI_KERNEL:
            read_kernel(record);
            break;
        case CUPTI_COPY:
        case CUPTI_PEER_COPY:
        case CUPTI_MEMSET:
            read_copy(record);
            break;
        case CUPTI_MIGRATION:
            read_migration(record);
            break;
        case CUPTI_DRIVER_CALL:
        case CUPTI_RUNTIME_CALL:
            if (((const struct cupti_call *)record)->thread != own_thread)
                read_call(cupti, record);
            break;
        case CUPTI_DEVICE:
            read_device(cupti, record);
            break;
        default:
            break;
        }
    }
}
