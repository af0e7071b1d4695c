#include "import/row.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define LONGEST_WAIT_IN_A_BURST (250 * MILLISECOND)

enum { BURST_MAX = 64 };

struct anonymous {
    ARRAY(const struct row *) rows;
};

struct row row_new(enum row_kind kind)
{
    static _Thread_local struct row blank;

    if (blank.gpu.kind != DEVICE_GPU) {
        blank.gpu = device_new(DEVICE_GPU, VENDOR_NVIDIA, -1);
        blank.process = fact_new(FACT_PROCESS).process;
        blank.stamp.time = UNKNOWN;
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
    return stamp_since(all->rows.at[i]->stamp, all->rows.at[i - 1]->stamp.time);
}

/* Bursts of `size` rows are there if the wait after each is well above any inside it. One GPU that
 * is polled quickly has long waits too, but not like clockwork. Returns the shortest such wait. */
static int64_t find_pause(const struct anonymous *all, size_t size)
{
    size_t bursts = 0, clear = 0;
    int64_t shortest = INT64_MAX;
    int64_t contrast = all->rows.count > 4 * size ? 2 : 10;

    for (size_t end = size; end < all->rows.count; end += size, bursts++) {
        int64_t inside = MILLISECOND;
        for (size_t i = end - size + 1; i < end; i++)
            inside = MAX(inside, wait_before(all, i));
        if (inside <= LONGEST_WAIT_IN_A_BURST && wait_before(all, end) >= contrast * inside) {
            clear++;
            shortest = MIN(shortest, wait_before(all, end));
        }
    }
    bool enough = bursts >= (size > 8 ? 2 : 1) && 10 * clear >= 9 * bursts;
    return enough ? shortest : 0;
}

/* A failed row shifts all that follow, so the first rows are tried by themselves too. */
static size_t size_by_time(struct anonymous all, int64_t *pause)
{
    FOR_EACH(row, all.rows) {
        if (!(*row)->stamp_is_own)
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
    bool timed = all->rows.at[0]->stamp_is_own;
    bool spread_out = timed && size > 1 && wait_before(all, 1) > LONGEST_WAIT_IN_A_BURST;
    bool repeats = marks > 1 || (marks == 1 && all->rows.count <= 2 * size);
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
    size_t size = size_by_marks(&all);
    if (size == 0)
        size = size_by_time(all, pause);
    if (size == 0)
        size = size_by_model(&all);
    free(all.rows.at);
    return size;
}
