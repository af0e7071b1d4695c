/* Steps from a native frame to its caller's, by an ELF file's unwinding tables (.eh_frame). Only
 * x86-64 is known. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The registers that unwinding needs. 0 is unknown. */
struct registers {
    uint64_t pc, sp, fp;
};

/* A thread's stack, or a copy of it. An implementation embeds this as its first member. */
struct stack_memory {
    /* The word at an address, or 0 if it cannot be read. */
    uint64_t (*word)(struct stack_memory *memory, uint64_t address);
};

struct call_frames;

/* `fd` is not needed afterwards. NULL if the file has no tables. */
struct call_frames *call_frames_read(int fd);

enum frame_step {
    STEP_DONE,
    STEP_OUTERMOST, /* it is the first frame of its thread */
    STEP_FAILED,
    STEP_NEEDS_FP, /* the frame is found from a frame pointer, which is unknown */
};

/* Makes the registers those of the caller. `address` is the frame's pc, as an address of the file.
 * `frames` may be NULL. */
enum frame_step call_frames_step(struct call_frames *frames, uint64_t address,
                                 struct stack_memory *stack, struct registers *registers);

/* `frames` may be NULL. */
void call_frames_free(struct call_frames *frames);
