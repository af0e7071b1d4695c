/* Writes a thread's records into its chain of chunks (probe/core/layout.h). A record that fits in
 * the current chunk takes no lock and no system call. */
#pragma once

#include <string.h>

#include "probe/core/cache.h"
#include "probe/core/objects.h"
#include "probe/core/settings.h"

/* NVTX's state. It is stored with the writer so that each call reads thread-local storage only
 * once. */
struct nesting {
    int depth[PROBE_DOMAINS];
    int *trigger;      /* the `depth` entry of the range that opened the capture, or NULL */
    int trigger_depth; /* that entry's value outside the range */
};

struct writer {
    uint64_t *at, *end;
    struct probe_chunk *chunk;
    struct probe_header *header; /* of that chunk */
    uint64_t *names;             /* the hash of what each of PROBE_NAME_SLOTS holds; or NULL */
    bool dropping;               /* records have been dropped since the last chunk */
    unsigned domain;             /* the NVTX domain that was last sent */
    struct nesting nesting;
    void (*before_exit)(void);

    struct cache stacks;      /* those that the thread has taken, and the frames that it has sent */
    uint32_t sent_stacks[64]; /* some of those, by their low bits */
    unsigned long long unloads; /* of libraries, when `stacks` was last checked against them... */
    int64_t unloads_checked;    /* ...and when that was, in ticks */
    struct address_range own_stack; /* the thread's, once it has been asked for */
};

extern _Thread_local struct writer writer_of_thread;

/* This thread's writer. In a shared library each use of a thread-local variable is a function call;
 * the empty asm makes GCC reuse the first result. */
static inline struct writer *writer_current(void)
{
    struct writer *writer = &writer_of_thread;
    __asm__("" : "+r"(writer));
    return writer;
}

/* Called once. False if the process has no thread-specific key to spare. */
bool writer_start(void);

/* Drops the parent's chain, in the child of a fork. */
void writer_reset_after_fork(void);

/* The slow paths of writer_reserve() and writer_name(). */
uint64_t *writer_next_chunk(struct writer *writer);
int writer_send_name(struct writer *writer, uint64_t hash, const char *prefix, const char *text,
                     size_t length);

/* Has `flush` called when this thread ends, while it can still write. A thread has one such hook.
 */
void writer_before_exit(void (*flush)(void));

/* Adds to `stacks`, which is freed when the thread ends. It may change errno. */
void writer_remember(struct writer *writer, uint64_t key, uint64_t value);

/* Room for `words` words, or NULL if all chunks are in use. */
static inline uint64_t *writer_reserve(struct writer *writer, size_t words)
{
    return (size_t)(writer->end - writer->at) >= words ? writer->at : writer_next_chunk(writer);
}

/* Publishes the records up to `end`. */
static inline void writer_commit(struct writer *writer, uint64_t *end)
{
    writer->at = end;
    atomic_store_explicit(&writer->chunk->used, (uint32_t)(end - writer->chunk->words),
                          memory_order_release);
}

/* Writes a record of one word. False if there was no room. */
static inline bool writer_put(struct writer *writer, enum probe_operation operation, unsigned slot,
                              uint64_t value)
{
    uint64_t *at = writer_reserve(writer, 1);

    if (!at)
        return false;
    *at = probe_word(operation, slot, value);
    writer_commit(writer, at + 1);
    return true;
}

static inline uint64_t writer_mix(uint64_t hash, uint64_t bytes)
{
    __uint128_t product = (__uint128_t)(hash ^ bytes) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A job may write each name into one buffer, so only the text tells names apart. Never 0. */
static inline uint64_t writer_hash(const char *prefix, const char *text, size_t length)
{
    uint64_t hash = writer_mix((uintptr_t)prefix, length << 48), bytes = 0;

    for (size_t at = 0; at + sizeof bytes < length; at += sizeof bytes) {
        memcpy(&bytes, text + at, sizeof bytes);
        hash = writer_mix(hash, bytes);
    }
    if (length >= sizeof bytes)
        memcpy(&bytes, text + length - sizeof bytes, sizeof bytes);
    for (size_t at = 0; length < sizeof bytes && at < length; at++)
        bytes = bytes << 8 | (uint8_t)text[at];
    return writer_mix(hash, bytes) | 1;
}

/* A name has a choice of two slots, so that a few hundred names seldom displace each other. */
static inline unsigned writer_slot_for(uint64_t hash, bool second)
{
    return (unsigned)(hash >> (second ? 48 : 32)) % PROBE_NAME_SLOTS;
}

/* The slot that holds the name with this hash, or -1. The recorder keeps a copy of each slot, so a
 * repeated name is sent only once. */
static inline int writer_find_slot(const struct writer *writer, uint64_t hash)
{
    if (!writer->names)
        return -1;
    unsigned slot = writer_slot_for(hash, writer->names[writer_slot_for(hash, false)] != hash);
    return writer->names[slot] == hash ? (int)slot : -1;
}

/* A name that is sent often, and never changes. */
struct hashed_name {
    const char *text;
    uint64_t hash;
};

static inline struct hashed_name writer_hash_name(const char *text)
{
    return (struct hashed_name){text, writer_hash(NULL, text, strlen(text))};
}

/* As writer_name(), for such a name. */
static inline int writer_known_name(struct writer *writer, const struct hashed_name *name)
{
    int slot = writer_find_slot(writer, name->hash);

    return slot >= 0 ? slot
                     : writer_send_name(writer, name->hash, NULL, name->text, strlen(name->text));
}

/* Returns the slot that holds "PREFIX:TEXT", or TEXT if `prefix` is NULL, sending the name if need
 * be; -1 if there is no room. A prefix must never change. */
static inline int writer_name(struct writer *writer, const char *prefix, const char *text)
{
    size_t length = strlen(text);
    uint64_t hash = writer_hash(prefix, text, length);
    int slot = writer_find_slot(writer, hash);

    return slot >= 0 ? slot : writer_send_name(writer, hash, prefix, text, length);
}

static inline int64_t writer_now(void)
{
    return probe_ticks(probe_settings.cycles);
}

/* Sends an event. A track of -1 means this thread, `device` is an index into the header's GPUs, and
 * `stack` is of probe/core/frame_tree.h. `operation` is OP_EVENT or OP_TIMED_EVENT, by the clock of
 * the event's times. */
void writer_event(enum probe_operation operation, const struct event *event, const char *name);

/* The slow path of writer_send_stack(). */
bool writer_send_frames(struct writer *writer, uint32_t stack);

/* Sends the frames of a stack that the thread has not sent yet. False if there was no room. */
static inline bool writer_send_stack(struct writer *writer, uint32_t stack)
{
    return writer->sent_stacks[stack % LENGTH(writer->sent_stacks)] == stack ||
           writer_send_frames(writer, stack);
}

/* Sends an OP_EVENT whose name is a call site's, followed by `suffix`. `site` is a description
 * (stacks/symbolizer.h) that never changes. */
void writer_site_event(const struct event *event, const char *site, const char *suffix);

/* Sends a note for the user. `code` has no spaces. */
__attribute__((format(printf, 2, 3))) void writer_note(const char *code, const char *format, ...);

/* The same, for a note that the recorder prefixes with its time, as in "2.5 s into the job, ". */
__attribute__((format(printf, 2, 3))) void writer_timed_note(const char *code, const char *format,
                                                             ...);
