#include "analysis/ledger.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/symbol.h"
#include "base/text.h"

enum { NAME_BYTES_MAX = 64 << 20 };

static bool holds_any(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words != NULL;
}

struct ledger_row *ledger_row(struct ledger *ledger, const char *name)
{
    uint32_t number = names_find(&ledger->names, name);

    if (number != NAME_ABSENT)
        return ledger->rows.at[number];
    if (ledger->rows.count >= LEDGER_NAMES_MAX || ledger->names.bytes > NAME_BYTES_MAX)
        name = "(other)";
    number = names_add(&ledger->names, name);
    if (number < ledger->rows.count)
        return ledger->rows.at[number];

    struct ledger_row *row = memory_new(sizeof *row);
    row->name = symbol_readable(name);
    row->number = number;
    row->launches = symbol_launches(name);
    row->exchanges = text_after(name, "MPI_Sendrecv");
    row->communicates = holds_any(name, (const char *[]){"nccl", "rccl", "nvshmem", NULL});
    row->launches_many = row->launches && holds_any(name, (const char *[]){"graph", "batch", NULL});
    row->rank = -1;
    ARRAY_PUSH(ledger->rows, row);
    return row;
}

static void add_bytes(struct ledger_row *row, const struct event *event)
{
    struct ledger_bytes *bytes = row->bytes ? row->bytes : (row->bytes = memory_new(sizeof *bytes));
    int64_t duration = event->end - event->start;

    tally_add(&bytes->size, event->bytes);
    if (event->kind != EVENT_TRANSFER)
        return;
    tally_grow(&bytes->time, duration);
    if (duration > 0)
        tally_add(&bytes->rate, (int64_t)MIN((double)event->bytes / clock_seconds(duration), 1e18));
    if (event->flags & EVENT_PAGEABLE) {
        bytes->pageable_count++;
        tally_grow(&bytes->pageable_bytes, event->bytes);
        tally_grow(&bytes->pageable_time, duration);
    }
}

static void set_rank_aside(struct ledger *ledger, struct ledger_row *row)
{
    tally_grow(map_reach(&ledger->rank_times, map_key((int32_t)row->number, row->rank)),
               row->rank_time);
    row->rank_time = 0;
}

void ledger_add(struct ledger *ledger, struct ledger_row *row, const struct event *event, int rank)
{
    if (event->bytes >= 0 && !(row->exchanges && event->flags & EVENT_RECEIVES))
        add_bytes(row, event);
    if (event->kind == EVENT_MESSAGE)
        return; /* Its time is that of a call, which is counted by itself. */
    if (event_repeats(event) > 1)
        tally_add_many(&row->time, event->end - event->start, event_repeats(event));
    else
        tally_add(&row->time, event->end - event->start);
    row->unfinished += (event->flags & EVENT_UNFINISHED) != 0;
    if (event->kind == EVENT_OPENACC)
        memcpy(row->detail, event->detail, sizeof row->detail);

    if (row->rank < 0)
        ARRAY_PUSH(ledger->touched, row);
    else if (row->rank != rank)
        set_rank_aside(ledger, row);
    row->rank = rank;
    tally_grow(&row->rank_time, event->end - event->start);
}

double ledger_joules(const struct ledger_row *row)
{
    return row->energy.basis >= BASIS_FITTED ? row->energy.joules : NAN;
}

void ledger_end_ranks(struct ledger *ledger)
{
    uint64_t key;
    int64_t time;

    FOR_EACH(row, ledger->touched) {
        set_rank_aside(ledger, *row);
        (*row)->rank = -1;
    }
    ledger->touched.count = 0;
    for (size_t cursor = 0; map_next(&ledger->rank_times, &cursor, &key, &time);) {
        struct ledger_spread *spread = &ledger->rows.at[key >> 32]->spread;
        int rank = (int)(uint32_t)key;
        if (spread->ranks == 0 || time > spread->max ||
            (time == spread->max && rank < spread->slowest)) {
            spread->max = time;
            spread->slowest = rank;
        }
        spread->min = spread->ranks++ ? MIN(spread->min, time) : time;
    }
    map_free(&ledger->rank_times);
}

static int compare_rows(const void *a, const void *b)
{
    const struct ledger_row *x = *(struct ledger_row *const *)a,
                            *y = *(struct ledger_row *const *)b;

    if (x->time.total != y->time.total)
        return x->time.total < y->time.total ? 1 : -1;
    if (x->time.count != y->time.count)
        return x->time.count < y->time.count ? 1 : -1;
    return strcmp(x->name, y->name);
}

static void free_row(struct ledger_row *row)
{
    if (row->bytes) {
        tally_free(&row->bytes->size);
        tally_free(&row->bytes->rate);
    }
    tally_free(&row->time);
    free(row->bytes);
    free(row->name);
    free(row);
}

void ledger_finish(struct ledger *ledger, size_t ranks)
{
    size_t kept = 0;

    ledger_end_ranks(ledger);
    FOR_EACH(slot, ledger->rows) {
        struct ledger_row *row = *slot;
        if (row->time.count == 0) {
            free_row(row);
            continue;
        }
        if ((size_t)row->spread.ranks < ranks)
            row->spread.min = 0;
        ledger->count += row->time.count;
        tally_grow(&ledger->total, row->time.total);
        ledger->rows.at[kept++] = row;
    }
    ledger->rows.count = kept;
    if (kept > 0)
        qsort((void *)ledger->rows.at, kept, sizeof *ledger->rows.at, compare_rows);
    names_free(&ledger->names);
}

void ledger_free(struct ledger *ledger)
{
    FOR_EACH(row, ledger->rows)
        free_row(*row);
    free((void *)ledger->rows.at);
    free((void *)ledger->touched.at);
    names_free(&ledger->names);
    map_free(&ledger->rank_times);
}
