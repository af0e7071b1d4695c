#include "probe/core/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/core/frame_tree.h"
#include "probe/core/shared_memory.h"

enum {
    PREFIX_MAX = 255,
    SITE_MAX = 8192,
    WORDS_PER_CHUNK = sizeof((struct probe_chunk *)0)->words / 8 - 1, /* and one for OP_EXIT */
};

_Thread_local struct writer writer_of_thread;

static pthread_key_t exit_key;

static void free_caches(struct writer *writer)
{
    free(writer->names);
    cache_free(&writer->stacks);
}

static void end_thread(void *opaque)
{
    struct writer *writer = opaque;

    if (writer->before_exit)
        writer->before_exit();
    if (writer->chunk) {
        *writer->at = probe_word(OP_EXIT, 0, (uint64_t)writer_now());
        writer_commit(writer, writer->at + 1);
        writer->header->threads--;
    }
    free_caches(writer);
    *writer = (struct writer){.nesting = writer_of_thread.nesting};
}

bool writer_start(void)
{
    return pthread_key_create(&exit_key, end_thread) == 0;
}

void writer_reset_after_fork(void)
{
    free_caches(&writer_of_thread);
    writer_of_thread = (struct writer){.nesting = writer_of_thread.nesting};
}

static void register_thread(struct writer *writer, struct probe_header *header, uint32_t number)
{
    struct probe_chunk *chunk = shared_memory_chunk(number);
    uint32_t others = header->new_threads;

    writer->header = header;
    header->threads++;
    chunk->thread = (int32_t)syscall(SYS_gettid);
    do
        chunk->next_in_list = others;
    while (!atomic_compare_exchange_weak(&header->new_threads, &others, number));
    pthread_setspecific(exit_key, writer);
}

uint64_t *writer_next_chunk(struct writer *writer)
{
    struct probe_header *header = shared_memory_header();
    /* A thread's first chunk may stay nearly empty, so only later ones are prefaulted. */
    uint32_t number = header ? shared_memory_take_chunk(header, writer->chunk != NULL) : 0;

    if (number == 0) {
        writer->end = writer->at; /* or a smaller record would slip in ahead of OP_GAP */
        writer->dropping = true;
        return NULL;
    }
    struct probe_chunk *chunk = shared_memory_chunk(number);
    /* Exchanges, so that ThreadSanitizer sees the last owner's writes come first. It cannot see
     * the recorder, through which the chunk came. */
    atomic_exchange(&chunk->used, 0);
    atomic_exchange(&chunk->next, 0);
    memcpy(&chunk->call, writer->chunk ? &writer->chunk->call : &(struct probe_open_call){0},
           sizeof chunk->call);
    if (writer->chunk)
        writer->chunk->next = number;
    else
        register_thread(writer, header, number);
    writer->chunk = chunk;
    writer->at = chunk->words;
    writer->end = chunk->words + WORDS_PER_CHUNK;
    if (writer->dropping)
        *writer->at++ = probe_word(OP_GAP, 0, 0);
    writer->dropping = false;
    return writer->at;
}

void writer_before_exit(void (*flush)(void))
{
    struct writer *writer = writer_current();

    if (!writer->before_exit)
        pthread_setspecific(exit_key, writer);
    writer->before_exit = flush;
}

void writer_remember(struct writer *writer, uint64_t key, uint64_t value)
{
    if (!writer->stacks.slots)
        pthread_setspecific(exit_key, writer);
    cache_put(&writer->stacks, key, value);
}

/* With no memory the name is not remembered, and is sent again each time. */
static inline unsigned take_slot(struct writer *writer, uint64_t hash)
{
    if (!writer->names) {
        int saved = errno;
        writer->names = calloc(PROBE_NAME_SLOTS, sizeof *writer->names);
        errno = saved;
    }
    if (!writer->names)
        return 0;
    /* If both are in use, one is chosen as if by chance. */
    bool second = writer->names[writer_slot_for(hash, false)] &&
                  (!writer->names[writer_slot_for(hash, true)] ||
                   writer_mix(hash, (uintptr_t)writer->at) & 1);
    unsigned slot = writer_slot_for(hash, second);
    writer->names[slot] = hash;
    return slot;
}

/* `operation` is OP_NAME or OP_SITE_NAME. */
static inline int send_name(struct writer *writer, enum probe_operation operation, uint64_t hash,
                            const char *prefix, const char *text, size_t length)
{
    size_t start = prefix ? strnlen(prefix, operation == OP_NAME ? PREFIX_MAX : SITE_MAX) + 1 : 0;
    size_t size = MIN(start + length, EVENT_NAME_MAX), words = 1 + (size + 7) / 8;
    uint64_t *at = writer_reserve(writer, words);

    if (!at)
        return -1;
    unsigned slot = take_slot(writer, hash);
    *at = probe_word(operation, slot, size);
    char *to = (char *)(at + 1);
    if (prefix) {
        memcpy(to, prefix, start - 1);
        to[start - 1] = operation == OP_NAME ? ':' : '\0';
    }
    memmove(to + start, text, size - start); /* GCC would make a memcpy() into a slow `rep movs`. */
    writer_commit(writer, at + words);
    return (int)slot;
}

int writer_send_name(struct writer *writer, uint64_t hash, const char *prefix, const char *text,
                     size_t length)
{
    return send_name(writer, OP_NAME, hash, prefix, text, length);
}

static bool send_frame(struct writer *writer, uint32_t stack, struct probe_frame frame)
{
    struct probe_frame_header header = {stack, frame.caller, frame.line};
    size_t name = strnlen(frame.name, SITE_MAX), file = strnlen(frame.file, SITE_MAX);
    size_t size = sizeof header + name + file + 2, words = 1 + (size + 7) / 8;
    uint64_t *at = writer_reserve(writer, words);

    if (!at)
        return false;
    *at = probe_word(OP_FRAME, 0, size);
    char *to = mempcpy(mempcpy(at + 1, &header, sizeof header), frame.name, name);
    *to++ = '\0';
    *(char *)mempcpy(to, frame.file, file) = '\0';
    writer_commit(writer, at + words);
    return true;
}

static inline uint64_t sent_key(uint32_t stack)
{
    return cache_key(OP_FRAME, stack);
}

static bool send_stack(struct writer *writer, uint32_t stack)
{
    if (stack == 0 || cache_get(&writer->stacks, sent_key(stack)))
        return true;
    struct probe_frame frame = frame_tree_get(stack);
    if (!send_stack(writer, frame.caller) || !send_frame(writer, stack, frame))
        return false;
    int saved = errno;
    writer_remember(writer, sent_key(stack), true);
    errno = saved;
    return true;
}

bool writer_send_frames(struct writer *writer, uint32_t stack)
{
    if (!send_stack(writer, stack))
        return false;
    writer->sent_stacks[stack % LENGTH(writer->sent_stacks)] = stack;
    return true;
}

/* A slot of -1 means that the name found no room. */
static inline void send_event(struct writer *writer, enum probe_operation operation,
                              const struct event *event, int slot)
{
    /* A record ends after the last detail that its kind has. */
    enum {
        SHORT_SIZE = offsetof(struct event, detail[3]),
        MPI_SIZE = offsetof(struct event, detail[7]),
        KERNEL_SIZE = offsetof(struct event, arguments),
    };
    _Static_assert((SHORT_SIZE | MPI_SIZE | KERNEL_SIZE) % 8 == 0, "records are whole words");

    size_t size = event_details(event) == DETAILS_KERNEL                        ? KERNEL_SIZE
                  : event_link_is_mpi(event) || event->flags & EVENT_COLLECTIVE ? MPI_SIZE
                                                                                : SHORT_SIZE;
    size_t words = size / 8;
    uint64_t stack = event->stack && writer_send_stack(writer, event->stack) ? event->stack : 0;
    uint64_t *at = slot < 0 ? NULL : writer_reserve(writer, 1 + words);

    if (!at) {
        shared_memory_count_dropped();
        return;
    }
    *at = probe_word(operation, (unsigned)slot, stack << PROBE_EVENT_SIZE_BITS | words);
    memcpy(at + 1, event, SHORT_SIZE);
    if (size > SHORT_SIZE)
        memcpy(at + 1 + SHORT_SIZE / 8, (const char *)event + SHORT_SIZE, size - SHORT_SIZE);
    writer_commit(writer, at + 1 + words);
}

void writer_event(enum probe_operation operation, const struct event *event, const char *name)
{
    struct writer *writer = writer_current();
    send_event(writer, operation, event, writer_name(writer, NULL, name));
}

void writer_site_event(const struct event *event, const char *site, const char *suffix)
{
    struct writer *writer = writer_current();
    size_t length = strlen(suffix);
    uint64_t hash = writer_hash(site, suffix, length);
    int slot = writer_find_slot(writer, hash);

    send_event(writer, OP_EVENT, event,
               slot >= 0 ? slot : send_name(writer, OP_SITE_NAME, hash, site, suffix, length));
}

__attribute__((format(printf, 3, 0))) static void send_note(uint64_t time, const char *code,
                                                            const char *format, va_list args)
{
    char text[700];
    int saved = errno, start = snprintf(text, sizeof text, "%s ", code);

    /* NOLINTNEXTLINE(*-valist.*): a false alarm in any file that is compiled twice */
    vsnprintf(text + start, sizeof text - (size_t)start, format, args);
    int slot = writer_name(&writer_of_thread, NULL, text);
    if (slot >= 0)
        writer_put(&writer_of_thread, OP_NOTE, (unsigned)slot, time);
    errno = saved;
}

void writer_note(const char *code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    send_note(0, code, format, args);
    va_end(args);
}

void writer_timed_note(const char *code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    send_note((uint64_t)writer_now(), code, format, args);
    va_end(args);
}
