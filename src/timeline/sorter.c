#include "timeline/sorter.h"

#include <pthread.h>

#include "base/spool.h"
#include "timeline/slice_order.h"

enum {
    CHUNK_SLICES = 4096,  /* few enough to be sorted in the cache */
    PREFETCH_SLICES = 16, /* how far ahead, since a full window is larger than the cache */
    BLOCK_SLICES = 512,   /* of a run in TMPDIR, written and read at once */
};

struct chunk {
    struct slice slices[CHUNK_SLICES];
    uint16_t order[CHUNK_SLICES];
    struct chunk *next_free;
};

/* Chunks are used again by the next sorter, since fresh pages would cost more than the sorting. */
struct sort_memory {
    pthread_mutex_t lock;
    struct chunk *free;
    size_t chunks_per_sorter;
};

/* Sorted slices that are being merged: a chunk, or a run in TMPDIR that is read a block at a time.
 */
struct run {
    uint64_t key; /* of `head` */
    const struct slice *head;
    size_t next, count; /* in the chunk or the block */
    struct chunk *chunk;
    struct slice *block;
    uint64_t offset, unread; /* where the next block is, and how many slices are left from there */
};

struct sorter {
    struct sorter_options options;
    struct chunk *filling; /* or NULL */
    size_t filled;
    struct slice_key *scratch;
    ARRAY(struct run) heap; /* a binary heap, with the earliest head first */

    uint64_t released_key; /* of the last slice released, or 0 */
    bool gave_up;

    struct spool *spool;
    ARRAY(struct run) spilled;
};

struct sort_memory *sort_memory_new(size_t bytes, size_t sorters)
{
    struct sort_memory *memory = memory_new(sizeof *memory);

    *memory = (struct sort_memory){PTHREAD_MUTEX_INITIALIZER, NULL,
                                   MAX(bytes / sorters / sizeof(struct chunk), 2)};
    return memory;
}

void sort_memory_free(struct sort_memory *memory)
{
    for (struct chunk *chunk; (chunk = memory->free); free(chunk))
        memory->free = chunk->next_free;
    free(memory);
}

static struct chunk *take_chunk(struct sort_memory *memory)
{
    pthread_mutex_lock(&memory->lock);
    struct chunk *chunk = memory->free;
    memory->free = chunk ? chunk->next_free : NULL;
    pthread_mutex_unlock(&memory->lock);
    return chunk ? chunk : memory_checked(malloc(sizeof *chunk));
}

static void return_chunk(struct sort_memory *memory, struct chunk *chunk)
{
    if (!chunk)
        return;
    pthread_mutex_lock(&memory->lock);
    chunk->next_free = memory->free;
    memory->free = chunk;
    pthread_mutex_unlock(&memory->lock);
}

static void free_run(struct sorter *sorter, struct run *run)
{
    return_chunk(sorter->options.memory, run->chunk);
    free(run->block);
}

static bool read_block(struct sorter *sorter, struct run *run)
{
    run->next = 0;
    run->count = MIN(run->unread, BLOCK_SLICES);
    size_t size = run->count * sizeof *run->block;
    run->unread -= run->count;
    run->offset += size;
    return size > 0 && spool_read(sorter->spool, run->offset - size, run->block, size);
}

/* Moves the run's head on. Returns false at its end. */
static inline bool advance(struct sorter *sorter, struct run *run)
{
    if (run->next == run->count && !read_block(sorter, run))
        return false;
    run->head =
        run->chunk ? &run->chunk->slices[run->chunk->order[run->next]] : &run->block[run->next];
    run->next++;
    if (run->chunk && run->next + PREFETCH_SLICES < run->count) {
        const struct slice *later =
            &run->chunk->slices[run->chunk->order[run->next + PREFETCH_SLICES]];
        __builtin_prefetch(later);
        __builtin_prefetch(&later->detail[LENGTH(later->detail) - 1]);
    }
    run->key = slice_sort_key(run->head);
    return true;
}

static inline bool precedes(const struct sorter *sorter, const struct run *a, const struct run *b)
{
    return a->key != b->key ? a->key < b->key
                            : slice_compare_tied(a->head, b->head, sorter->options.tables) < 0;
}

static void swap(struct run *a, struct run *b)
{
    struct run was = *a;
    *a = *b;
    *b = was;
}

static void push_run(struct sorter *sorter, struct run run)
{
    if (!advance(sorter, &run)) {
        free_run(sorter, &run);
        return;
    }
    ARRAY_PUSH(sorter->heap, run);
    struct run *heap = sorter->heap.at;
    for (size_t at = sorter->heap.count - 1;
         at > 0 && precedes(sorter, &heap[at], &heap[(at - 1) / 2]); at = (at - 1) / 2)
        swap(&heap[at], &heap[(at - 1) / 2]);
}

/* Restores the heap after its first run has changed. */
static void sift_down(struct sorter *sorter)
{
    struct run *heap = sorter->heap.at;

    for (size_t at = 0, child; (child = 2 * at + 1) < sorter->heap.count; at = child) {
        child += child + 1 < sorter->heap.count && precedes(sorter, &heap[child + 1], &heap[child]);
        if (!precedes(sorter, &heap[child], &heap[at]))
            return;
        swap(&heap[at], &heap[child]);
    }
}

/* Gives `take` the earliest slices, for as long as they are all in one run. Runs seldom overlap by
 * much, so that is usually most of the run. Returns the key of the last slice. */
static uint64_t take_earliest(struct sorter *sorter, void (*take)(void *, const struct slice *),
                              void *context)
{
    struct run *heap = sorter->heap.at, run = heap[0];
    uint64_t others = UINT64_MAX, key;
    bool goes_on;

    for (size_t child = 1; child <= 2 && child < sorter->heap.count; child++)
        others = MIN(others, heap[child].key);
    do {
        key = run.key;
        take(context, run.head);
        goes_on = advance(sorter, &run);
    } while (goes_on && run.key < others);
    heap[0] = goes_on ? run : heap[--sorter->heap.count];
    if (!goes_on)
        free_run(sorter, &run);
    sift_down(sorter);
    return key;
}

static void release_until(struct sorter *sorter, size_t runs_left)
{
    while (sorter->heap.count > runs_left)
        sorter->released_key =
            take_earliest(sorter, sorter->options.release, sorter->options.context);
}

static void write_block(struct sorter *sorter, struct run *run)
{
    uint64_t offset = spool_append(sorter->spool, run->block, run->count * sizeof *run->block);

    run->offset = run->unread ? run->offset : offset;
    run->unread += run->count;
    run->count = 0;
}

static void add_to_last_spilled(void *context, const struct slice *slice)
{
    struct sorter *sorter = context;
    struct run *run = &sorter->spilled.at[sorter->spilled.count - 1];

    if (run->count == BLOCK_SLICES)
        write_block(sorter, run);
    run->block[run->count++] = *slice;
}

/* Merges all the chunks into one run in TMPDIR. */
static void spill(struct sorter *sorter)
{
    ARRAY_PUSH(sorter->spilled,
               (struct run){.block = memory_new(BLOCK_SLICES * sizeof(struct slice))});
    while (sorter->heap.count > 0)
        take_earliest(sorter, add_to_last_spilled, sorter);
    write_block(sorter, &sorter->spilled.at[sorter->spilled.count - 1]);
}

static void end_chunk(struct sorter *sorter)
{
    struct chunk *chunk = sorter->filling;

    if (!chunk || sorter->filled == 0)
        return;
    slices_sort(chunk->slices, sorter->filled, sorter->options.tables, sorter->scratch,
                chunk->order);
    sorter->gave_up |= slice_sort_key(&chunk->slices[chunk->order[0]]) <= sorter->released_key;
    if (!sorter->gave_up) {
        push_run(sorter, (struct run){.count = sorter->filled, .chunk = chunk});
        sorter->filling = NULL;
    }
    sorter->filled = 0;
}

static void make_room(struct sorter *sorter)
{
    size_t most = sorter->options.memory->chunks_per_sorter;

    end_chunk(sorter);
    if (sorter->filling)
        return;
    if (sorter->options.method == SORT_IN_WINDOW)
        release_until(sorter, most - 1);
    else if (sorter->heap.count == most)
        spill(sorter);
    sorter->filling = take_chunk(sorter->options.memory);
}

struct sorter *sorter_new(const struct sorter_options *options)
{
    struct sorter *sorter = memory_new(sizeof *sorter);

    sorter->options = *options;
    sorter->scratch = memory_checked(malloc(2 * CHUNK_SLICES * sizeof *sorter->scratch));
    sorter->spool = spool_new(0);
    return sorter;
}

struct slice *sorter_add(struct sorter *sorter)
{
    if (!sorter->filling || sorter->filled == CHUNK_SLICES)
        make_room(sorter);
    __builtin_prefetch(&sorter->filling->slices[(sorter->filled + PREFETCH_SLICES) % CHUNK_SLICES],
                       1);
    return &sorter->filling->slices[sorter->filled++];
}

bool sorter_gave_up(const struct sorter *sorter)
{
    return sorter->gave_up;
}

bool sorter_finish(struct sorter *sorter, struct error *error)
{
    end_chunk(sorter);
    FOR_EACH(run, sorter->spilled)
        push_run(sorter, *run);
    sorter->spilled.count = 0;
    if (!sorter->gave_up)
        release_until(sorter, 0);
    return spool_check(sorter->spool, error);
}

void sorter_free(struct sorter *sorter)
{
    FOR_EACH(run, sorter->heap)
        free_run(sorter, run);
    FOR_EACH(run, sorter->spilled)
        free_run(sorter, run);
    return_chunk(sorter->options.memory, sorter->filling);
    spool_free(sorter->spool);
    free(sorter->scratch);
    free(sorter->heap.at);
    free(sorter->spilled.at);
    free(sorter);
}
