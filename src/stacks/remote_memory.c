#include "stacks/remote_memory.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"

void remote_memory_begin(struct remote_memory *memory, int fd)
{
    memory->fd = fd;
    memset(memory->addresses, 0, sizeof memory->addresses);
}

static const uint8_t *find_page(struct remote_memory *memory, uint64_t address)
{
    size_t slot = address / REMOTE_PAGE % REMOTE_PAGES;

    if (address == 0 || address > INT64_MAX - REMOTE_PAGE)
        return NULL;
    if (memory->addresses[slot] != address) {
        ssize_t size = pread(memory->fd, memory->pages[slot], REMOTE_PAGE, (off_t)address);
        memory->addresses[slot] = size == REMOTE_PAGE ? address : 0;
    }
    return memory->addresses[slot] ? memory->pages[slot] : NULL;
}

bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *bytes, size_t size)
{
    while (size > 0) {
        size_t offset = address % REMOTE_PAGE, part = MIN(size, REMOTE_PAGE - offset);
        const uint8_t *page = find_page(memory, address - offset);
        if (!page)
            return false;
        bytes = mempcpy(bytes, page + offset, part);
        address += part;
        size -= part;
    }
    return true;
}

uint64_t remote_memory_word(struct remote_memory *memory, uint64_t address)
{
    uint64_t word;
    return remote_memory_read(memory, address, &word, sizeof word) ? word : 0;
}
