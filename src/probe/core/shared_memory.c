#include "probe/core/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "model/ranks.h"
#include "probe/core/connection.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { FEWEST_CHUNKS = 4, EXTENTS = 12, CHUNKS_PER_CHECK = 128 };

_Static_assert(1 << EXTENTS == PROBE_CHUNKS_MAX, "the extents hold every chunk");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct probe_header *) memory;
static uint32_t chunks;
/* Extent N holds the chunks from 2^N up to 2^(N+1). */
static _Atomic(struct probe_chunk *) extents[EXTENTS];
static _Atomic bool abandoned;

/* A memfd counts as a file, so passing the size limit would raise SIGXFSZ. Of a limited address
 * space, the job must keep nearly all. */
static uint32_t affordable_chunks(void)
{
    rlim_t size = (rlim_t)PROBE_CHUNKS_MAX * PROBE_CHUNK_SIZE;
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        size = limit.rlim_cur;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 64 < size)
        size = limit.rlim_cur / 64;
    return (uint32_t)(size / PROBE_CHUNK_SIZE);
}

static struct probe_header *share_memory(int recorder)
{
    chunks = affordable_chunks();
    size_t size = (size_t)chunks * PROBE_CHUNK_SIZE;
    int fd = chunks < FEWEST_CHUNKS ? -1 : memfd_create("gpuwhy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return NULL;

    struct probe_header *header = MAP_FAILED;
    if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        header =
            mmap(NULL, PROBE_CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (header != MAP_FAILED) {
        struct rank rank = rank_from_environment();
        madvise(header, PROBE_CHUNK_SIZE, MADV_DONTDUMP);
        header->rank = rank.rank;
        header->ranks = rank.ranks;
    }
    if (header != MAP_FAILED &&
        !connection_send(recorder, PROBE_HELLO, program_invocation_short_name, fd)) {
        munmap(header, PROBE_CHUNK_SIZE);
        header = MAP_FAILED;
    }
    close(fd);
    return header == MAP_FAILED ? NULL : header;
}

struct probe_header *shared_memory_header(void)
{
    if (abandoned || memory)
        return abandoned ? NULL : memory;

    int saved = errno, cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    pthread_mutex_lock(&mutex);
    int recorder = memory || abandoned ? -1 : connection_open();
    if (recorder >= 0) {
        memory = share_memory(recorder);
        /* The recorder tells the user of a hello that brings no memory. */
        if (!memory)
            connection_send(recorder, PROBE_HELLO, program_invocation_short_name, -1);
        close(recorder);
    }
    abandoned |= !memory;
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancellable, NULL);
    errno = saved;
    return memory;
}

/* If the memory keeps growing, the recorder may have died. Recording then stops. */
static void check_on_recorder(void)
{
    int cancellable;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    int recorder = connection_open();
    if (recorder >= 0)
        close(recorder);
    else if (errno == ECONNREFUSED)
        abandoned = true;
    pthread_setcancelstate(cancellable, NULL);
}

static int extent_of(uint32_t number)
{
    return 31 - __builtin_clz(number);
}

static size_t extent_size(int extent)
{
    return (size_t)PROBE_CHUNK_SIZE << extent;
}

/* The probe keeps no descriptor to map again, but mremap() of zero bytes of a shared mapping makes
 * a second mapping, of any length. An extent starts as far into the memory as it is long. */
static bool map_extent(struct probe_header *header, int extent)
{
    size_t size = extent_size(extent);
    struct probe_chunk *none = NULL;

    munlock(header, PROBE_CHUNK_SIZE); /* or the copy would count against the job's `ulimit -l` */
    char *whole = mremap(header, 0, 2 * size, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED)
        return extents[extent] != NULL;
    bool first = atomic_compare_exchange_strong(&extents[extent], &none,
                                                (struct probe_chunk *)(whole + size));
    munmap(whole, first ? size : 2 * size);
    return true;
}

struct probe_chunk *shared_memory_chunk(uint32_t number)
{
    int extent = extent_of(number);
    return extents[extent] + (number - (1U << extent));
}

static uint32_t take_unused(struct probe_header *header, bool prefault)
{
    uint32_t taken = header->chunks_taken;
    int saved = errno;

    do {
        if (taken >= chunks - 1 ||
            (!extents[extent_of(taken + 1)] && !map_extent(header, extent_of(taken + 1)))) {
            errno = saved;
            return 0;
        }
    } while (!atomic_compare_exchange_weak(&header->chunks_taken, &taken, taken + 1));

    if (++taken % CHUNKS_PER_CHECK == 0)
        check_on_recorder();
    /* One call costs a fraction of a fault for each page. Kernels before 5.14 refuse it, and fault
     * as usual. */
    if (prefault)
        madvise(shared_memory_chunk(taken), PROBE_CHUNK_SIZE, MADV_POPULATE_WRITE);
    errno = saved;
    return taken;
}

uint32_t shared_memory_take_chunk(struct probe_header *header, bool prefault)
{
    for (uint64_t top = header->free;
         (uint32_t)top != 0 && (uint32_t)top < chunks && extents[extent_of((uint32_t)top)];) {
        uint64_t rest = ((top >> 32) + 1) << 32 | shared_memory_chunk((uint32_t)top)->next_in_list;
        if (atomic_compare_exchange_weak(&header->free, &top, rest))
            return (uint32_t)top;
    }
    return take_unused(header, prefault);
}

void shared_memory_describe_gpu(int number, const uint8_t uuid[16], const char *pci,
                                const char *name)
{
    struct probe_header *header = shared_memory_header();

    if (!header || number < 0 || number >= PROBE_GPUS)
        return;
    struct probe_gpu *gpu = &header->gpus[number];
    pthread_mutex_lock(&mutex);
    if (!gpu->known) {
        char *at = uuid ? stpcpy(gpu->uuid, "GPU-") : NULL;
        for (int i = 0; at && i < 16; i++)
            at += sprintf(at, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", uuid[i]);
        snprintf(gpu->pci, sizeof gpu->pci, "%s", pci);
        snprintf(gpu->name, sizeof gpu->name, "%s", name);
        gpu->known = 1;
    }
    pthread_mutex_unlock(&mutex);
}

void shared_memory_count_vendor_dropped(uint64_t count)
{
    struct probe_header *header = count ? shared_memory_header() : NULL;

    if (header)
        header->vendor_dropped += count;
}

void shared_memory_count_dropped(void)
{
    struct probe_header *header = shared_memory_header();

    if (header && (uint32_t)header->threads > chunks / 2)
        header->dropped_for_threads++;
    else if (header)
        header->dropped++;
}

void shared_memory_count_cuda_buffers(int change)
{
    struct probe_header *header = shared_memory_header();

    if (header)
        header->cuda_buffers += change;
}

void shared_memory_set_cuda_live(bool live)
{
    struct probe_header *header = shared_memory_header();

    if (header)
        header->cuda_live = live;
}

void shared_memory_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void shared_memory_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

void shared_memory_reset_after_fork(void)
{
    if (memory)
        munmap(memory, PROBE_CHUNK_SIZE);
    for (int extent = 0; extent < EXTENTS && extents[extent]; extent++)
        munmap(atomic_exchange(&extents[extent], NULL), extent_size(extent));
    memory = NULL;
    pthread_mutex_unlock(&mutex);
}
