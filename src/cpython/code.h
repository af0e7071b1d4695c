/* The function, file and line of a frame. Only a code object's names and line table are read, so no
 * variable's value is ever seen. */
#pragma once

#include "cpython/layout.h"

/* A frame's two fields, without the tag bits of `code`. */
struct python_frame {
    uintptr_t code;
    uintptr_t position; /* before 3.11, only its low 32 bits count */
};

/* UTF-8. A text that is too long is cut. */
struct python_place {
    char function[256], file[1024];
    int line; /* 0 for the interpreter's own helper code, which is no part of a stack */
};

/* Fails if the memory does not hold such objects, as after a torn read. */
bool python_locate(struct python_process *process, const struct python_interpreter *python,
                   struct python_frame frame, struct python_place *place);
