/* The calling thread's Python frames. They cannot change while it is in a call, so they are read
 * directly, without the GIL and without taking a reference. */
#pragma once

#include "probe/core/writer.h"

/* Looks for an interpreter in this process. It may change errno. */
void python_stack_start(void);

/* Whether there is one, known or not, and it is running. A program may only link to one. */
bool python_stack_applies(void);

/* 0 if the thread has no frames, as PyTorch's backward thread has none, or if the interpreter is
 * unknown. */
uint32_t python_stack_take(struct writer *writer);
