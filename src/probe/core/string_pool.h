/* A pool of interned strings, such as those that a job registers with NVTX and then passes by
 * handle. Each distinct text is stored once, for the life of the process. It takes no lock. */
#pragma once

struct pooled_string {
    struct pooled_string *_Atomic next;
    _Atomic unsigned domain; /* the number of the NVTX domain of this name, or 0 */
    char text[];
};

/* Never NULL: once the pool holds 32 MiB, every new string is "(other)". */
struct pooled_string *string_pool_add(const char *text);
