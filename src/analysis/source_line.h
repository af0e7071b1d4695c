/* Chooses the line of a stack that the program's owner would look at. */
#pragma once

#include "base/buffer.h"
#include "model/stacks.h"

/* Whose code a frame is, as far as its path tells. PyTorch drops the folders that are on sys.path,
 * so an installed package that is not a known library can look like the user's own code. */
enum code_origin {
    CODE_OWN,
    CODE_PACKAGE, /* installed, and not one of the next; or native code that has no lines */
    CODE_LIBRARY, /* a numerical library, such as torch or scipy; a runtime, or a system header */
    CODE_PYTHON,  /* the standard library, a built-in function, or generated code */
};

enum code_origin source_line_origin(const struct stack_frame *frame);

/* Appends what to call a library's frame, such as "scipy's zoom". Adds nothing for a private
 * function or a wrapper, whose name would not help. */
void source_line_name_callee(const struct stack_frame *frame, struct buffer *out);

enum frame_trait {
    FRAME_WAITS = 1 << 0,  /* a thread in it sleeps, or is blocked on a lock, a queue or a socket */
    FRAME_SERVES = 1 << 1, /* it is a server's main loop */
    FRAME_POLLS = 1 << 2,  /* a server looks for requests in it, perhaps without blocking */
    FRAME_PROFILES = 1 << 3, /* it steps or stops PyTorch's profiler */
    FRAME_READS_INPUT = 1 << 4,
    FRAME_PYTORCH = 1 << 5,
    FRAME_FETCHES = 1 << 6,        /* a DataLoader gets a batch from its data set in it */
    FRAME_AWAITS_WORKERS = 1 << 7, /* or from its workers */
    FRAME_LOADER_WORKER = 1 << 8,  /* it is such a worker's main loop */
    FRAME_STARTS_CHILD = 1 << 9,   /* multiprocessing begins a process in it */
    FRAME_KERNEL_STUB = 1 << 10,   /* nvcc wrote it, to launch a kernel */
    FRAME_SPARK_WORKER = 1 << 11,  /* it is the main loop of a process that runs Spark's tasks */
    FRAME_IN_STACK = 1 << 12,      /* only in a site: its frames are a call's or a sample's */
};

/* A set of enum frame_trait. */
unsigned source_line_traits(const struct stack_frame *frame);
