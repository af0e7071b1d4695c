/* Allocation that ends the process rather than fail, and a growable array. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Zeroed memory, to be released with free(). */
__attribute__((returns_nonnull)) void *memory_new(size_t size);

/* Returns what a library allocated, or ends the process if that is NULL. */
__attribute__((returns_nonnull)) void *memory_checked(void *allocated);

/* Returns `items`, moved if need be, with room for `needed` items. New room is zeroed. */
__attribute__((returns_nonnull)) void *memory_grow(void *items, size_t *capacity, size_t needed,
                                                   size_t item_size);

/* A zeroed ARRAY is empty; free(array.at) releases it. */
#define ARRAY(type)      \
    struct {             \
        type *at;        \
        size_t count;    \
        size_t capacity; \
    }

#define ARRAY_RESERVE(array, needed)                                                             \
    do {                                                                                         \
        if ((needed) > (array).capacity || !(array).at)                                          \
            (array).at = memory_grow((array).at, &(array).capacity, needed, sizeof *(array).at); \
    } while (0)

#define ARRAY_PUSH(array, ...)                     \
    do {                                           \
        ARRAY_RESERVE(array, (array).count + 1);   \
        (array).at[(array).count++] = __VA_ARGS__; \
    } while (0)

/* Makes `index` valid. Slots that were never used are zero. */
#define ARRAY_EXTEND(array, index)                               \
    do {                                                         \
        ARRAY_RESERVE(array, (size_t)(index) + 1);               \
        (array).count = MAX((array).count, (size_t)(index) + 1); \
    } while (0)

/* `item` points to each element in turn. */
/* NOLINTBEGIN(*-parentheses) */
#define FOR_EACH(item, array) \
    for (__auto_type item = (array).at; (item) && (item) < (array).at + (array).count; (item)++)
/* NOLINTEND(*-parentheses) */
