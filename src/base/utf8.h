/* Writes UTF-8 whatever the locale is, which in the probe is the job's. */
#pragma once

#include <stdint.h>

enum { UTF8_CHARACTER_MAX = 4 }; /* bytes */

/* Returns the end of what it wrote. A number that is no character becomes '?'. */
static inline char *utf8_put(char *to, uint32_t code)
{
    code = code > 0x10ffff ? '?' : code;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *to++ = (char)(more ? 0xff80 >> more | code >> 6 * more : code);
    while (more-- > 0)
        *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return to;
}
