#include "probe/core/string_pool.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "model/event.h"

enum { BUCKETS = 1 << 16, BYTES_MAX = 32 << 20, OVERHEAD = 32 };

/* Chains only grow, by compare-and-swap, so there is no lock for a fork to catch held. */
static struct pooled_string *_Atomic buckets[BUCKETS];
static _Atomic size_t bytes;

static struct pooled_string *make(const char *text, size_t length)
{
    int saved = errno;
    struct pooled_string *made = bytes < BYTES_MAX ? calloc(1, sizeof *made + length + 1) : NULL;

    errno = saved;
    if (made) {
        memcpy(made->text, text, length);
        bytes += length + OVERHEAD;
    }
    return made;
}

struct pooled_string *string_pool_add(const char *text)
{
    static union {
        struct pooled_string string;
        char room[sizeof(struct pooled_string) + 8];
    } other = {
        .room = {[offsetof(struct pooled_string, text)] = '(', 'o', 't', 'h', 'e', 'r', ')'}};
    size_t length = strnlen(text, EVENT_NAME_MAX);
    uint32_t hash = 2166136261U;
    struct pooled_string *made = NULL;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619U;
    for (struct pooled_string *_Atomic *link = &buckets[hash % BUCKETS];;) {
        struct pooled_string *known = *link;
        if (!known) {
            made = made ? made : make(text, length);
            if (!made || atomic_compare_exchange_strong(link, &known, made))
                return made ? made : &other.string;
        }
        if (strncmp(known->text, text, EVENT_NAME_MAX) == 0) {
            free(made);
            return known;
        }
        link = &known->next;
    }
}
