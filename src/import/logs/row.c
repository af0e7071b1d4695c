#include "import/logs/row.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define LONGEST_WAIT_IN_A_BURST (450 * MILLISECOND)

enum { BURST_MAX = 64 };

struct anonymous {
    ARRAY(const struct row *) rows;
    int64_t resolution; /* of their times */
};

struct row row_new(enum row_kind kind)
{
    static _Thread_local struct row blank;

    if (blank.gpu.kind != DEVICE_GPU) {
        blank.gpu = device_new(DEVICE_GPU, VENDOR_NVIDIA, -1);
        blank.process = fact_new(FACT_PROCESS).process;
        blank.timestamp.time = UNKNOWN;
    }
    blank.kind = kind;
    return blank;
}

bool row_names_its_gpu(const struct row *row)
{
    return row->gpu.index >= 0 || *row->gpu.uuid || *row->gpu.pci || *row->gpu.serial || *row->bus;
}

static int64_t wait_before(const struct anonymous *all, size_t i)
{
    return timestamp_since(all->rows.at[i]->timestamp, all->rows.at[i - 1]->timestamp.time);
}

static int64_t longest_wait_within(const struct anonymous *all, size_t first, size_t end)
{
    int64_t longest = 0;

    for (size_t i = first + 1; i < end; i++)
        longest = MAX(longest, wait_before(all, i));
    return longest;
}

static int64_t find_resolution(const struct anonymous *all)
{
    static const int64_t steps[] = {MINUTE, SECOND, 100 * MILLISECOND, 10 * MILLISECOND,
                                    MILLISECOND};
    size_t step = 0;

    FOR_EACH(row, all->rows) {
        while (step + 1 < LENGTH(steps) && (*row)->timestamp.time % steps[step] != 0)
            step++;
    }
    return steps[step];
}

/* Bursts of `size` rows are there if the wait after each is above any inside it, by more than
 * rounding explains. One GPU that is polled quickly has long waits too, but not like clockwork, so
 * the more rows agree, the less contrast is needed. (A K40 does alternate 5 ms with 9 ms.) Returns
 * the shortest such wait. */
static int64_t find_pause(const struct anonymous *all, size_t size)
{
    size_t bursts = (all->rows.count - 1) / size, unclear = 0;
    int64_t shortest = INT64_MAX;
    double contrast = bursts >= 8 && size >= 4 ? 1.1 : bursts >= 3 ? 2 : 5;

    for (size_t end = size; end < all->rows.count; end += size) {
        int64_t inside = longest_wait_within(all, end - size, end), after = wait_before(all, end);
        if (inside <= LONGEST_WAIT_IN_A_BURST &&
            (double)(after - 2 * all->resolution) >= contrast * (double)inside)
            shortest = MIN(shortest, after);
        else
            unclear++;
    }
    /* The first burst is often slow, while the driver wakes. */
    size_t excused = MAX(bursts / 10, (size_t)(bursts >= 4));
    return bursts >= (size > 8 ? 2 : 1) && unclear <= excused ? shortest : 0;
}

/* A failed row shifts all that follow, so the first rows are tried by themselves too. */
static size_t size_by_time(struct anonymous all, int64_t *pause)
{
    FOR_EACH(row, all.rows) {
        if (!(*row)->timestamp_is_own)
            return 0;
    }
    for (size_t size = 2; size <= BURST_MAX; size++) {
        struct anonymous start = all;
        start.rows.count = MIN(all.rows.count, 8 * size + 1);
        *pause = MAX(find_pause(&all, size), find_pause(&start, size));
        if (*pause)
            return size;
    }
    return 0;
}

/* In a shell loop, a date or the header again comes before each burst. */
static size_t size_by_marks(const struct anonymous *all)
{
    size_t size = 1, marks = 0, on_the_beat = 0;

    while (size < all->rows.count && !all->rows.at[size]->begins_burst)
        size++;
    for (size_t i = size, last = 0; i < all->rows.count; i++) {
        if (!all->rows.at[i]->begins_burst)
            continue;
        marks++;
        on_the_beat += i - last == size;
        last = i;
    }
    bool repeats = marks > 1 || (marks == 1 && all->rows.count <= 2 * size);
    /* Runs that were appended to one file also repeat the header, but each takes its time. */
    bool spread_out = all->rows.at[0]->timestamp_is_own &&
                      longest_wait_within(all, 0, size) > LONGEST_WAIT_IN_A_BURST;
    return repeats && 2 * on_the_beat > marks && size <= BURST_MAX && !spread_out ? size : 0;
}

static bool look_alike(const struct row *a, const struct row *b)
{
    return text_equal(a->gpu.name, b->gpu.name) &&
           reading_get(&a->reading, METRIC_MEM_TOTAL) == reading_get(&b->reading, METRIC_MEM_TOTAL);
}

/* GPUs of different models take turns in a pattern. */
static size_t size_by_model(const struct anonymous *all)
{
    for (size_t size = 1; size <= MIN(all->rows.count, 16); size++) {
        size_t i = size;
        while (i < all->rows.count && look_alike(all->rows.at[i], all->rows.at[i - size]))
            i++;
        if (i == all->rows.count && (size < i || !look_alike(all->rows.at[0], all->rows.at[i - 1])))
            return size;
    }
    return 1;
}

static size_t memory_changes(const struct anonymous *all, size_t lag)
{
    size_t changes = 0;

    for (size_t i = lag; i < all->rows.count; i++)
        changes += reading_get(&all->rows.at[i]->reading, METRIC_MEM_USED) !=
                   reading_get(&all->rows.at[i - lag]->reading, METRIC_MEM_USED);
    return changes;
}

/* A GPU's memory use seldom changes, so a pattern in it is GPUs taking turns. */
static size_t size_by_memory(const struct anonymous *all)
{
    size_t changes = memory_changes(all, 1);

    for (size_t size = 2; size <= 16 && 3 * size <= all->rows.count; size++) {
        if (changes >= all->rows.count / size && 5 * memory_changes(all, size) < changes)
            return size;
    }
    return 0;
}

/* A plain table before the CSV has shown how many GPUs there are. */
static size_t size_by_table(const struct row *rows, size_t count)
{
    size_t size = 0;

    for (const struct row *row = rows; row < rows + count; row++) {
        if (row->kind == ROW_SAMPLE && row->gpu.index >= 0 && row->gpu.index < BURST_MAX)
            size = MAX(size, (size_t)row->gpu.index + 1);
    }
    return size;
}

size_t row_burst_size(const struct row *rows, size_t count, int64_t *pause)
{
    struct anonymous all = {0};

    *pause = 0;
    for (const struct row *row = rows; row < rows + count; row++) {
        if (row->kind == ROW_SAMPLE && !row_names_its_gpu(row))
            ARRAY_PUSH(all.rows, row);
    }
    if (all.rows.count == 0)
        return 1;
    all.resolution = find_resolution(&all);

    size_t size = size_by_marks(&all), by_time = size_by_time(all, pause);
    if (by_time && (size == 0 || size % by_time == 0))
        size = by_time;
    else
        *pause = 0;
    if (size == 0 && !all.rows.at[0]->timestamp_is_own)
        size = size_by_table(rows, count);
    if (size == 0 && (!all.rows.at[0]->timestamp_is_own || all.resolution > MILLISECOND))
        size = size_by_memory(&all);
    if (size == 0)
        size = size_by_model(&all);
    free(all.rows.at);
    return size;
}

int bursts_take_place(struct bursts *bursts, const struct row *row)
{
    bool paused = bursts->pause && row->timestamp_is_own &&
                  timestamp_since(row->timestamp, bursts->previous) >= bursts->pause / 10 * 9;

    if (row->begins_burst || paused || bursts->position >= bursts->size)
        bursts->position = 0;
    if (row->timestamp_is_own)
        bursts->previous = row->timestamp.time;
    return (int)bursts->position++;
}
