/* EMBED(name, path) includes a file in the program at build time, as the array `name`. A NUL
 * follows the contents. */
#pragma once

#include <stddef.h>

/* NOLINTBEGIN(*-parentheses) */
#define EMBED(name, path)                                                   \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" #name \
            "_end: .byte 0\n.popsection");                                  \
    extern const char name[] __attribute__((visibility("hidden"))),         \
        name##_end[] __attribute__((visibility("hidden")))
/* NOLINTEND(*-parentheses) */

#define EMBEDDED_SIZE(name) ((size_t)(name##_end - (name)))
