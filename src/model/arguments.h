/* An event's arguments: a short list of keys with typed values, such as an operator's shapes. */
#pragma once

#include "base/names.h"

enum { ARGUMENTS_MAX = 64 }; /* in one list */

/* These values are part of the recording format. */
enum argument_type { ARGUMENT_INTEGER, ARGUMENT_REAL, ARGUMENT_TEXT };

struct argument {
    const char *key;
    enum argument_type type;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

struct argument_list {
    size_t count;
    const struct argument *at;
};

/* Distinct lists, numbered from 1 as they are added. The empty list is 0. A zeroed table is empty.
 * Each batch of events has a table; a sink that keeps events needs its own. */
struct argument_table {
    ARRAY(struct argument) items; /* of all the lists, end to end */
    ARRAY(size_t) ends;           /* of each list in `items` */
    struct names texts;           /* that the items point to */
    struct map by_hash;
};

/* Returns the list's number, adding a copy if it is new. Arguments past ARGUMENTS_MAX are left out,
 * and texts are cut at EVENT_NAME_MAX bytes. */
uint32_t arguments_add(struct argument_table *table, struct argument_list list);

/* The list is valid until the table next changes, and its texts until the table is cleared. For the
 * number 0, the table may be NULL. */
struct argument_list arguments_get(const struct argument_table *table, uint32_t number);

/* The value of the integer with this key, or -1 if there is none or it is negative. */
int64_t arguments_find_count(struct argument_list list, const char *key);

/* Copies list `number` of `from` into `to`, and returns its number there. */
uint32_t arguments_copy(struct argument_table *to, const struct argument_table *from,
                        uint32_t number);

/* About how many bytes of memory the table's contents take. */
size_t arguments_size(const struct argument_table *table);

void arguments_clear(struct argument_table *table);
void arguments_free(struct argument_table *table);
