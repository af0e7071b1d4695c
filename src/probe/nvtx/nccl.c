#include "probe/nvtx/nccl.h"

#include <errno.h>

#include "probe/core/capture_range.h"
#include "probe/core/shared_memory.h"
#include "probe/core/writer.h"
#include "probe/stacks/call_stack.h"

enum { FIRST_SCHEMA = 1 << 24, NO_FLAGS = 0 };

/* From NCCL 2.25, a payload is the communicator's hash, then one more word (the bytes, or a split's
 * parent) unless it is an init's, and then ints. Earlier versions have no hash. */
static const struct schema {
    const char *name;
    unsigned flags; /* NO_FLAGS for a call that makes a communicator */
    bool has_word;
    int ints;
    bool has_peer; /* or root; it is the first int */
    int ids[3];    /* of its forms, each plus one */
} schemas[] = {
    {"ncclAllGather", EVENT_COLLECTIVE, true, 0, false, {1 + 4, 1 + 28}},
    {"ncclAllReduce", EVENT_COLLECTIVE, true, 1, false, {1 + 5, 1 + 25}},
    {"ncclBroadcast", EVENT_COLLECTIVE, true, 1, true, {1 + 6, 1 + 26}},
    {"ncclReduceScatter", EVENT_COLLECTIVE, true, 1, false, {1 + 7, 1 + 29}},
    {"ncclReduce", EVENT_COLLECTIVE, true, 2, true, {1 + 8, 1 + 27}},
    {"ncclAlltoAll", EVENT_COLLECTIVE, true, 0, false, {1 + 16, 1 + 30}},
    {"ncclGather", EVENT_COLLECTIVE, true, 1, true, {1 + 17, 1 + 31}},
    {"ncclScatter", EVENT_COLLECTIVE, true, 1, true, {1 + 18, 1 + 32}},
    {"ncclSend", EVENT_SENDS, true, 1, true, {1 + 9}},
    {"ncclRecv", EVENT_RECEIVES, true, 1, true, {1 + 10}},
    {"ncclCommInitRank", NO_FLAGS, false, 3, false, {1 + 0, 1 + 11, 1 + 12}},
    {"ncclCommSplit", NO_FLAGS, true, 3, false, {1 + 13}},
    {"ncclCommShrink", NO_FLAGS, false, 3, false, {1 + 15}},
};

struct arguments {
    bool has_hash;
    uint64_t hash, word;
    int32_t ints[3];
};

/* What is kept for each communicator, in `communicators`. Each value is plus one. */
enum counter { SIZE, OWN_RANK, HANDLES, COLLECTIVES, SENDS, RECEIVES };

static struct cache communicators; /* under shared_memory_lock() */

static const struct schema *find_schema(uint64_t number)
{
    uint64_t id = number - FIRST_SCHEMA + 1;

    for (const struct schema *schema = schemas; id && schema < schemas + LENGTH(schemas);
         schema++) {
        for (size_t form = 0; form < LENGTH(schema->ids); form++) {
            if ((uint64_t)schema->ids[form] == id)
                return schema;
        }
    }
    return NULL;
}

static bool read_arguments(const struct schema *schema, const struct nvtx_payload *payload,
                           struct arguments *arguments)
{
    size_t ints = (size_t)schema->ints * sizeof(int32_t);
    size_t size = (schema->has_word ? sizeof(uint64_t) : 0) + ints;
    const char *at = payload->data;

    *arguments = (struct arguments){.has_hash = payload->size >= sizeof(uint64_t) + size};
    if (!at || payload->size < size || (schema->flags == NO_FLAGS && !arguments->has_hash))
        return false;
    if (arguments->has_hash) {
        memcpy(&arguments->hash, at, sizeof(uint64_t));
        at += sizeof(uint64_t);
    }
    if (schema->has_word) {
        memcpy(&arguments->word, at, sizeof(uint64_t));
        at += sizeof(uint64_t);
    }
    memcpy(arguments->ints, at, ints);
    return true;
}

static uint64_t key_of(uint64_t hash, enum counter counter, int32_t peer)
{
    return cache_key(cache_key(counter + 1, hash), (uint32_t)peer);
}

static int32_t get(uint64_t key)
{
    return (int32_t)((int64_t)cache_get(&communicators, key) - 1);
}

static int32_t set(uint64_t key, int32_t value)
{
    cache_put(&communicators, key, (uint64_t)MAX(value, 0) + 1);
    return value;
}

static int32_t count(uint64_t key)
{
    return set(key, MAX(get(key), 0) % INT32_MAX + 1);
}

/* A process that drives several GPUs of one communicator makes its calls in an order of its own. */
static void number_call(struct event *event, const struct arguments *arguments)
{
    uint64_t hash = arguments->hash;
    enum counter counter = event->flags == EVENT_SENDS      ? SENDS
                           : event->flags == EVENT_RECEIVES ? RECEIVES
                                                            : COLLECTIVES;

    if (event->flags == NO_FLAGS) {
        set(key_of(hash, SIZE, 0), arguments->ints[0]);
        set(key_of(hash, OWN_RANK, 0), arguments->ints[1]);
        count(key_of(hash, HANDLES, 0));
    }
    event->mpi.communicator = (int32_t)((hash ^ hash >> 32) & INT32_MAX);
    event->mpi.ranks = get(key_of(hash, SIZE, 0));
    if (get(key_of(hash, HANDLES, 0)) > 1)
        return;
    event->mpi.tag = get(key_of(hash, OWN_RANK, 0));
    if (event->flags != NO_FLAGS)
        event->mpi.sequence =
            count(key_of(hash, counter, counter == COLLECTIVES ? 0 : event->mpi.peer));
}

/* Calls are counted even outside a capture range, so that their numbers agree between ranks. */
static void take_call(const struct schema *schema, const struct arguments *arguments)
{
    int64_t now = writer_now();
    struct event event = event_make(EVENT_NCCL, now, now);

    event.flags = (uint16_t)schema->flags;
    event.bytes = schema->flags == NO_FLAGS ? -1 : (int64_t)MIN(arguments->word, INT64_MAX);
    event.mpi.peer = schema->has_peer ? MAX(arguments->ints[0], -1) : -1;
    if (arguments->has_hash) {
        shared_memory_lock();
        number_call(&event, arguments);
        shared_memory_unlock();
    }
    if (!capture_range_is_open())
        return;
    call_stack_start();
    event.stack = call_stack_take(__builtin_frame_address(0), now);
    writer_event(OP_EVENT, &event, schema->name);
}

void nccl_take_payloads(const struct nvtx_payload *payloads, size_t count)
{
    const struct schema *schema = payloads && count > 0 ? find_schema(payloads->schema) : NULL;
    struct arguments arguments;
    int saved = errno;

    if (schema && read_arguments(schema, payloads, &arguments))
        take_call(schema, &arguments);
    errno = saved;
}
