/* Call stacks. A stack is its innermost frame, which refers to its caller's stack, so stacks share
 * their outer frames. */
#pragma once

#include "base/names.h"

enum { STACK_DEPTH_MAX = 256 };

struct stack_frame {
    uint32_t caller; /* a stack in the same table, or 0 */
    int32_t line;    /* -1 if it is unknown */
    const char *function;
    const char *file; /* "" if it is unknown */
};

/* Distinct stacks, numbered from 1 as they are added, so a caller's number is the lower. 0 is no
 * stack. A zeroed table is empty. Each batch of events has a table; a sink that keeps events needs
 * its own. */
struct stack_table {
    ARRAY(struct stack_frame) frames;
    ARRAY(uint16_t) depths;
    struct names texts; /* that the frames point to */
    struct map by_hash;
};

/* Returns the number of the stack that ends in this frame, adding a copy if it is new. A frame that
 * would lie deeper than STACK_DEPTH_MAX replaces its caller. Texts are cut at EVENT_NAME_MAX. */
uint32_t stacks_add(struct stack_table *table, struct stack_frame frame);

/* The innermost frame of a stack other than 0. Its texts are valid until the table is cleared. */
static inline struct stack_frame stacks_get(const struct stack_table *table, uint32_t stack)
{
    return table->frames.at[stack - 1];
}

/* Lists the frames, outermost first, and returns how many. For stack 0, the table may be NULL. */
size_t stacks_unwind(const struct stack_table *table, uint32_t stack,
                     struct stack_frame frames[STACK_DEPTH_MAX]);

/* Copies `stack` of `from` into `to`, and returns its number there. */
uint32_t stacks_copy(struct stack_table *to, const struct stack_table *from, uint32_t stack);

/* The same, but its outermost frame is given this caller. */
uint32_t stacks_append(struct stack_table *to, uint32_t caller, const struct stack_table *from,
                       uint32_t stack);

/* About how many bytes of memory the table's contents take. */
size_t stacks_size(const struct stack_table *table);

void stacks_clear(struct stack_table *table);
void stacks_free(struct stack_table *table);
