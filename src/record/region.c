#include "record/region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/units.h"

enum { CHUNKS_PER_TURN = 4 };

struct chain {
    struct decoder_thread *thread;
    uint32_t chunk;
    uint32_t read; /* words */
};

struct region {
    struct decoder_context *context;
    struct probe_header *header;
    uint32_t chunks;
    int rank;
    struct probe_decoder *decoder;
    ARRAY(struct chain) chains;
    uint64_t dropped, dropped_for_threads, vendor_dropped; /* as last reported */
};

struct region *region_new(struct decoder_context *context, int memfd, int pid, const char *name,
                          int rank)
{
    struct stat status;
    int seals = fcntl(memfd, F_GET_SEALS);

    /* If it could shrink, reading it could raise SIGBUS. */
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memfd, &status) != 0)
        return NULL;
    uint32_t chunks = (uint32_t)MIN(status.st_size / PROBE_CHUNK_SIZE, PROBE_CHUNKS_MAX);
    size_t size = (size_t)chunks * PROBE_CHUNK_SIZE;
    struct probe_header *header = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (header == MAP_FAILED)
        return NULL;

    struct region *region = memory_new(sizeof *region);
    *region = (struct region){context, header, chunks, rank,
                              .decoder = probe_decoder_new(context, header, pid, name)};
    return region;
}

static struct probe_chunk *probe_chunk(struct probe_header *header, uint32_t number)
{
    return (struct probe_chunk *)header + number;
}

static bool is_chunk(const struct region *region, uint32_t number)
{
    return number > 0 && number < region->chunks;
}

static void recycle(struct region *region, uint32_t number)
{
    struct probe_header *header = region->header;
    uint64_t top = header->free;

    do
        probe_chunk(header, number)->next_in_list = (uint32_t)top;
    while (!atomic_compare_exchange_weak(&header->free, &top, ((top >> 32) + 1) << 32 | number));
}

static void add_new_threads(struct region *region)
{
    uint32_t number =
        region->header->new_threads ? atomic_exchange(&region->header->new_threads, 0) : 0;

    /* Each thread holds a chunk, so a longer list goes in a circle. */
    while (is_chunk(region, number) && region->chains.count < region->chunks) {
        const struct probe_chunk *chunk = probe_chunk(region->header, number);
        struct decoder_thread *thread =
            probe_decoder_add_thread(region->decoder, chunk->thread & INT32_MAX);
        ARRAY_PUSH(region->chains, (struct chain){thread, number, 0});
        number = chunk->next_in_list;
    }
}

/* Returns how many chunks it finished. Clears `thread` if the chain has ended. */
static int follow(struct region *region, struct chain *chain)
{
    for (int finished = 0; finished < CHUNKS_PER_TURN; finished++) {
        const struct probe_chunk *chunk = probe_chunk(region->header, chain->chunk);
        /* In this order: the call's name and stack have been sent before it is open, and once there
         * is a next, `used` is final. */
        struct open_call call = open_calls_read(&chunk->call);
        uint32_t next = chunk->next, claimed = chunk->used;
        uint32_t used = MIN(MAX(claimed, chain->read), (uint32_t)LENGTH(chunk->words));

        if (!probe_decoder_read(chain->thread, chunk->words + chain->read, used - chain->read)) {
            chain->thread = NULL;
            if ((chunk->words[used - 1] & 63) == OP_EXIT)
                recycle(region, chain->chunk);
            return finished;
        }
        chain->read = used;
        if (!is_chunk(region, next)) {
            if (chunk->call.start == call.ticks)
                probe_decoder_set_call(chain->thread, call);
            return finished;
        }
        recycle(region, chain->chunk);
        *chain = (struct chain){chain->thread, next, 0};
    }
    return CHUNKS_PER_TURN;
}

/* Returns whether these are the first of their kind. */
static bool count_more(struct region *region, uint64_t total, uint64_t *reported)
{
    bool first = *reported == 0;

    if (total <= *reported || total >= TIME_MAX >> 16)
        return false;
    region->context->lost += (int64_t)(total - *reported);
    *reported = total;
    return first;
}

static void count_losses(struct region *region)
{
    const struct probe_header *header = region->header;
    struct sink *sink = region->context->batch.sink;
    const char *cause = region->chunks < PROBE_CHUNKS_MAX ? " under ulimit -f or -v" : "";

    if (count_more(region, header->dropped, &region->dropped))
        sink_note(sink, "events-dropped",
                  "Events came faster than they could be written, until the probe's buffers were "
                  "full (%s%s). Trace less, with -t, --duration or --capture-range.",
                  units_bytes((double)region->chunks * PROBE_CHUNK_SIZE).text, cause);
    if (count_more(region, header->dropped_for_threads, &region->dropped_for_threads))
        sink_note(sink, "too-many-threads",
                  "A process had too many threads with events at once: the probe has buffers for "
                  "%u%s. The events that found none are counted as lost.",
                  region->chunks - 1, cause);
    if (count_more(region, header->vendor_dropped, &region->vendor_dropped))
        probe_decoder_note_dropped(region->context);
}

enum region_pace region_drain(struct region *region)
{
    struct probe_header *header = region->header;
    int rank = header->rank, ranks = header->ranks, most = 0;
    size_t kept = 0;

    probe_decoder_set_rank(region->decoder, rank >= 0 ? rank : region->rank, MAX(ranks, -1));
    add_new_threads(region);
    FOR_EACH(chain, region->chains) {
        int finished = follow(region, chain);
        most = MAX(most, finished);
        if (chain->thread)
            region->chains.at[kept++] = *chain;
    }
    region->chains.count = kept;
    count_losses(region);
    return most == CHUNKS_PER_TURN ? REGION_BEHIND : most ? REGION_BUSY : REGION_QUIET;
}

void region_announce(struct region *region)
{
    probe_decoder_announce(region->decoder);
}

void region_report_calls(struct region *region)
{
    probe_decoder_report_calls(region->decoder);
}

static void note_unflushed(struct decoder_context *context)
{
    if (!context->noted_unflushed)
        sink_note(
            context->batch.sink, "cuda-unflushed",
            "The last of a process's CUDA work, up to 0.2 s, may be missing, and is not counted as "
            "lost. It was killed or ended by _exit or exec with work since it last synchronized, "
            "was stuck in the driver, or outlived the job.");
    context->noted_unflushed = true;
}

void region_close(struct region *region, int64_t time)
{
    if (region->header->cuda_live && region->header->cuda_buffers > 0)
        note_unflushed(region->context);
    probe_decoder_close(region->decoder, time);
    munmap(region->header, (size_t)region->chunks * PROBE_CHUNK_SIZE);
    free(region->chains.at);
    free(region);
}
