#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *memory_checked(void *allocated)
{
    if (!allocated) {
        fputs("gpuwhy: out of memory\n", stderr);
        _exit(1);
    }
    return allocated;
}

void *memory_new(size_t size)
{
    return memory_checked(calloc(1, MAX(size, 1)));
}

void *memory_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    size_t larger = MAX(MAX(needed, 4), *capacity + *capacity / 2);
    char *grown = memory_checked(reallocarray(items, larger, item_size));
    memset(grown + *capacity * item_size, 0, (larger - *capacity) * item_size);
    *capacity = larger;
    return grown;
}
