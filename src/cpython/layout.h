/* Where CPython 3.9 to 3.14 keep their threads, frames and code objects. Both the probe and the
 * sampler read an interpreter through this folder, so it needs only libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The process that holds the interpreter. An implementation embeds this as its first member. */
struct python_process {
    /* The address of an exported symbol, or 0. */
    uintptr_t (*find)(struct python_process *process, const char *symbol);
    bool (*read)(struct python_process *process, uintptr_t address, void *bytes, size_t size);
};

/* The offsets that all versions share, and the bits of a str's state. */
enum {
    PYTHON_TYPE = 8,
    PYTHON_SIZE = 16,
    PYTHON_BYTES = 32,
    PYTHON_HASH = 24, /* of a str or a bytes object; -1 until it is needed */
    PYTHON_STR_STATE = 32,
    PYTHON_STR_WIDTH_SHIFT = 2,
    PYTHON_STR_COMPACT = 0x20,
    PYTHON_STR_ASCII = 0x40,
    PYTHON_OWNED_BY_GENERATOR = 1,
    PYTHON_OWNED_BY_C = 3, /* or more: the frame only marks a call from C */
    PYTHON_CODE_TAG_BITS = 3,
};

/* Byte offsets, each within the structure that its name starts with. */
struct python_layout {
    int minor;
    uint32_t runtime_interpreter;
    uint32_t interpreter_next, interpreter_thread;
    uint32_t thread_next;
    uint32_t thread_id;    /* a pthread_t up to 3.11, whose own copy of the tid misses a fork */
    uint32_t thread_frame; /* in 3.11 and 3.12, of a C frame that leads to it... */
    uint32_t c_frame_frame;
    uint32_t frame_caller, frame_code;
    uint32_t frame_position; /* a pointer into the bytecode; before 3.11, an int */
    uint32_t frame_owner;    /* before 3.11, the byte that says whether it is executing */
    uint32_t code_file, code_name, code_first_line, code_line_table, code_bytecode;
    uint32_t ascii_text; /* of a compact ASCII str */
};

static inline bool python_has_c_frames(const struct python_layout *layout)
{
    return layout->minor == 11 || layout->minor == 12;
}

/* Where the text of a compact str begins, if it is not ASCII. */
static inline size_t python_wide_text(const struct python_layout *layout)
{
    return layout->ascii_text + (layout->minor < 12 ? 24 : 16);
}

/* Whether frames are plain structures with an owner, and no longer objects. */
static inline bool python_has_light_frames(const struct python_layout *layout)
{
    return layout->minor >= 11;
}

struct python_interpreter {
    struct python_layout layout;
    uintptr_t runtime, code_type, str_type; /* addresses */
    char name[48];                          /* "Python 3.12", or what is known of it */
};

enum python_support { PYTHON_ABSENT, PYTHON_UNKNOWN, PYTHON_KNOWN };

/* Sets only the name of an unknown interpreter. */
enum python_support python_identify(struct python_process *process,
                                    struct python_interpreter *found);

/* The note about an unknown interpreter, which takes its name. */
#define PYTHON_UNKNOWN_NOTE                                                                       \
    "There are no call stacks of %s: gpuwhy reads only the releases of CPython 3.9 to 3.14 that " \
    "have a GIL."
