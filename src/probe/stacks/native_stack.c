#include "probe/stacks/native_stack.h"

#include <errno.h>
#include <pthread.h>
#include <unwind.h>

#include "probe/core/frame_tree.h"
#include "probe/core/objects.h"
#include "probe/core/shared_memory.h"
#include "probe/stacks/code_address.h"

enum {
    DEPTH_MAX = 96, /* the innermost are kept */
    /* About 25 us, which is too short to unload one library and load another in its place. */
    RECHECK_TICKS = 1 << 16,
};

/* In a trie's value, this marks a stack's number. Any other value is a distance in words. */
#define TRIE_LEAF (UINT64_C(1) << 63)

#ifdef __x86_64__
enum { KNOWS_SLOTS = true };
#else
enum { KNOWS_SLOTS = false };
#endif

struct unwinding {
    const uintptr_t *first_slot; /* the frames below it are the probe's */
    size_t depth;
    uintptr_t addresses[DEPTH_MAX];
    const uintptr_t *slots[DEPTH_MAX]; /* in which those were pushed */
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *opaque)
{
    struct unwinding *unwinding = opaque;
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(frame) - 1; /* NOLINT(*-to-ptr) */

    if (_Unwind_GetIP(frame) && (unwinding->depth > 0 || slot >= unwinding->first_slot)) {
        unwinding->addresses[unwinding->depth] = _Unwind_GetIP(frame);
        unwinding->slots[unwinding->depth++] = slot;
    }
    return unwinding->depth < DEPTH_MAX ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool is_tracer(const struct object *object)
{
    static const char in_probe = 0;

    return object_segment(object, PT_LOAD, &in_probe) || strstr(object->path, "libcupti.") ||
           strstr(object->path, "libcuda.");
}

static uint32_t add_frames(const struct unwinding *unwinding)
{
    uint32_t stack = 0;

    for (size_t i = unwinding->depth; i-- > 0;) {
        const void *address = (const void *)unwinding->addresses[i]; /* NOLINT(*-int-to-ptr) */
        struct object object;
        if (!object_at_address(address, &object) || is_tracer(&object))
            continue;
        stack = frame_tree_add(
            (struct probe_frame){stack, 0, code_address_describe(address, &object), ""});
        if (!stack)
            break;
    }
    return stack;
}

/* A signal handler's frames may be on another stack, and its caller's address was not pushed. */
__attribute__((no_sanitize("address"))) static bool fits_a_trie(const struct unwinding *unwinding)
{
    for (size_t i = 0; KNOWS_SLOTS && i < unwinding->depth; i++) {
        if ((i ? unwinding->slots[i] <= unwinding->slots[i - 1]
               : unwinding->slots[0] != unwinding->first_slot) ||
            *unwinding->slots[i] != unwinding->addresses[i])
            return false;
    }
    return KNOWS_SLOTS;
}

/* The unwinder crashes on whatever lies above a coroutine's first frame, if that is not zero. */
static bool is_on_own_stack(struct writer *writer, const void *address)
{
    pthread_attr_t attributes;
    void *lowest;

    if (!writer->own_stack.start && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        if (pthread_attr_getstack(&attributes, &lowest, &writer->own_stack.size) == 0)
            writer->own_stack.start = (uintptr_t)lowest;
        pthread_attr_destroy(&attributes);
    }
    writer->own_stack.start |=
        !writer->own_stack.start; /* If that failed, it is not tried again. */
    return address_range_holds(writer->own_stack, address);
}

__attribute__((noinline)) static uint32_t unwind(struct writer *writer, const uintptr_t *first_slot)
{
    struct unwinding unwinding = {.first_slot = first_slot};
    uint64_t key = cache_key(0, (uintptr_t)first_slot);
    int saved = errno;

    if (is_on_own_stack(writer, first_slot))
        _Unwind_Backtrace(add_frame, &unwinding);
    uint32_t stack = add_frames(&unwinding);
    for (size_t i = 0, depth = fits_a_trie(&unwinding) ? unwinding.depth : 0; i < depth; i++) {
        key = cache_key(key, unwinding.addresses[i]);
        writer_remember(writer, key,
                        i + 1 < depth ? (uint64_t)(unwinding.slots[i + 1] - unwinding.slots[i])
                                      : TRIE_LEAF | stack);
    }
    errno = saved;
    return stack;
}

/* The lock keeps a fork from catching the loader's own held. */
static void forget_unloaded(struct writer *writer, int64_t now)
{
    shared_memory_lock();
    unsigned long long unloads = objects_ever_unloaded();
    shared_memory_unlock();
    if (unloads != writer->unloads)
        cache_free(&writer->stacks);
    writer->unloads = unloads;
    writer->unloads_checked = now;
}

__attribute__((no_sanitize("address"))) uint32_t native_stack_take(struct writer *writer,
                                                                   const void *frame, int64_t now)
{
    const uintptr_t *first_slot = (const uintptr_t *)frame + 1;
    const uintptr_t *slot = first_slot;
    uint64_t key = cache_key(0, (uintptr_t)slot), value;

    if ((uint64_t)(now - writer->unloads_checked) > RECHECK_TICKS)
        forget_unloaded(writer, now);
    /* A frame with a variable-length array may have shrunk since its size was remembered. */
    while ((value = cache_get(&writer->stacks, key = cache_key(key, *slot))) && value < TRIE_LEAF &&
           address_range_holds(writer->own_stack, slot + value))
        slot += value;
    return value >= TRIE_LEAF ? (uint32_t)value : unwind(writer, first_slot);
}
