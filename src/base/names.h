/* A set of strings, numbered from 0 as they are added. A zeroed set is empty. */
#pragma once

#include "base/map.h"
#include "base/memory.h"

#define NAME_ABSENT UINT32_MAX

struct names {
    ARRAY(char *) list;
    size_t bytes;
    struct map by_hash;
};

/* Returns the text's number, or NAME_ABSENT. */
uint32_t names_find(const struct names *names, const char *text);

/* Returns the text's number, adding a copy if it is new. */
uint32_t names_add(struct names *names, const char *text);

/* The same for the first `most` bytes of the text. */
uint32_t names_add_cut(struct names *names, const char *text, size_t most);

void names_clear(struct names *names);
void names_free(struct names *names);
