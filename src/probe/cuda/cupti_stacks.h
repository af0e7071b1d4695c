/* The call stacks of CUDA's calls. A stack is taken in the call's callback, and kept until CUPTI
 * hands over the call's record, later and on any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if stacks are not wanted, or there is no memory. The other functions then do nothing. */
bool cupti_stacks_start(void);

/* Whether a call of this name launches, copies, waits or allocates, and so is worth a callback. */
bool cupti_stacks_wants(const char *name);

void cupti_stacks_take(uint32_t correlation);

/* 0 if none was taken, or if the record comes over 262,144 calls late. */
uint32_t cupti_stacks_find(uint32_t correlation);
