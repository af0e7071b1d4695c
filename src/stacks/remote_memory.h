/* Reads a running process's memory, a page at a time, and keeps the pages for one sample. So the
 * frames that share a page are seen at one moment, for one system call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { REMOTE_PAGE = 4096, REMOTE_PAGES = 128 };

struct remote_memory {
    int fd;                           /* of /proc/PID/mem */
    uint64_t addresses[REMOTE_PAGES]; /* of the pages that are held; 0 for none */
    uint8_t pages[REMOTE_PAGES][REMOTE_PAGE];
};

/* Forgets the pages, and reads from this process next. */
void remote_memory_begin(struct remote_memory *memory, int fd);

bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *bytes, size_t size);

/* 0 if it cannot be read. */
uint64_t remote_memory_word(struct remote_memory *memory, uint64_t address);
