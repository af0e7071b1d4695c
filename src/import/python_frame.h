/* PyTorch names the call of a Python function "file.py(12): function". */
#pragma once

#include "model/stacks.h"

/* Adds the stack of one frame that the name describes, and returns its number. Any other name, such
 * as that of a built-in function, is a function with no file or line. */
uint32_t python_frame_add(struct stack_table *stacks, const char *name);
