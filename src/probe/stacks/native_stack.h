/* The calling thread's native frames, without the probe's and the CUDA driver's.
 *
 * Unwinding takes microseconds, so it is done once for each stack. It shows where in the stack each
 * return address lies, and the thread's cache keeps that as a trie: the stack pointer and the
 * return addresses so far give the place of the next, or at last the stack's number. Only on x86-64
 * is that place known; elsewhere every call unwinds. */
#pragma once

#include "probe/core/writer.h"

/* 0 on a coroutine's stack. The arguments are as for call_stack_take(). */
uint32_t native_stack_take(struct writer *writer, const void *frame, int64_t now);
