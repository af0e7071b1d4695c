#include "analysis/diff/row_changes.h"

#include <math.h>
#include <string.h>

/* Shares of the kernels' time. */
#define NEARLY_ALL 0.8
#define GROWTH_MIN 0.03
#define SAME_SPEED 0.25

/* The changes so far, and their places by name. */
struct matcher {
    struct row_changes changes;
    struct names names;
};

/* Rows whose names are the same once demangled are added up. */
static void add_row(struct matcher *matcher, enum side side, const char *name,
                    struct row_figures more)
{
    uint32_t place = names_add(&matcher->names, name);

    ARRAY_EXTEND(matcher->changes.list, place);
    struct row_change *change = &matcher->changes.list.at[place];
    change->name = name;
    change->on[side].row = change->on[side].row ? change->on[side].row : more.row;
    add_saturating(&change->on[side].count, more.count);
    add_saturating(&change->on[side].time, more.time);
    add_saturating(&matcher->changes.totals[side], more.time);
}

static void split(struct row_change *change)
{
    const struct row_figures *before = &change->on[BEFORE], *after = &change->on[AFTER];
    __int128 at_old_speed =
        before->count ? (__int128)before->time * after->count / before->count : after->time;

    change->time = after->time - before->time;
    change->from_speed = after->time - (int64_t)MIN(at_old_speed, INT64_MAX);
    change->from_count = change->time - change->from_speed;
}

static int compare_changes(const void *a, const void *b)
{
    const struct row_change *x = a, *y = b;

    return llabs(x->time) != llabs(y->time) ? (llabs(x->time) < llabs(y->time) ? 1 : -1)
                                            : strcmp(x->name, y->name);
}

/* A name that some rank had keeps at least one call. */
static void divide(struct row_figures *figures, int64_t sharers)
{
    figures->count = figures->count ? MAX(figures->count / sharers, 1) : 0;
    figures->time /= sharers;
}

static struct row_changes finish(struct matcher *matcher)
{
    struct row_changes changes = matcher->changes;

    for (enum side side = BEFORE; side < SIDES; side++) {
        changes.totals[side] /= changes.sharers[side];
        FOR_EACH(change, changes.list)
            divide(&change->on[side], changes.sharers[side]);
    }
    FOR_EACH(change, changes.list)
        split(change);
    if (changes.list.at)
        qsort(changes.list.at, changes.list.count, sizeof *changes.list.at, compare_changes);
    names_free(&matcher->names);
    return changes;
}

void row_changes_count_sharers(const struct result *const results[SIDES], int table,
                               int64_t sharers[SIDES])
{
    bool is_on_gpu = table == EVENT_KERNEL || table == EVENT_TRANSFER;

    for (enum side side = BEFORE; side < SIDES; side++)
        sharers[side] = (int64_t)(is_on_gpu ? results[side]->accounts.judged_gpus
                                            : results[side]->ranks.with_events);
    if (MAX(sharers[BEFORE], 1) == MAX(sharers[AFTER], 1))
        sharers[BEFORE] = sharers[AFTER] = 1;
    for (enum side side = BEFORE; side < SIDES; side++)
        sharers[side] = MAX(sharers[side], 1);
}

struct row_changes row_changes_of_events(const struct result *const results[SIDES], int table)
{
    struct matcher matcher = {0};

    row_changes_count_sharers(results, table, matcher.changes.sharers);
    for (enum side side = BEFORE; side < SIDES; side++) {
        FOR_EACH(row, results[side]->events.tables[table].rows)
            add_row(&matcher, side, (*row)->name,
                    (struct row_figures){*row, (*row)->time.count, (*row)->time.total});
    }
    return finish(&matcher);
}

struct row_changes row_changes_of_operators(const struct result *const results[SIDES])
{
    struct matcher matcher = {0};

    row_changes_count_sharers(results, EVENT_KERNEL, matcher.changes.sharers);
    if (!results[BEFORE]->operators.gpu_time || !results[AFTER]->operators.gpu_time)
        return matcher.changes;
    for (enum side side = BEFORE; side < SIDES; side++) {
        FOR_EACH(each, results[side]->operators.list) {
            if (each->work.calls)
                add_row(&matcher, side, each->row->name,
                        (struct row_figures){NULL, each->work.calls, each->work.time});
        }
    }
    return finish(&matcher);
}

double row_changes_common_growth(const struct row_changes *kernels)
{
    double more = 0, fewer = 0, common = 0, from_count = 0, from_speed = 0;

    FOR_EACH(change, kernels->list) {
        const struct row_figures *before = &change->on[BEFORE], *after = &change->on[AFTER];
        if (!before->count || !after->count)
            continue;
        common += (double)before->time;
        more += after->count > before->count ? (double)before->time : 0;
        fewer += after->count < before->count ? (double)before->time : 0;
        from_count += (double)change->from_count;
        from_speed += (double)change->from_speed;
    }
    /* Fewer calls that are each longer, as after batching, are the same work. */
    bool is_batched =
        from_count * from_speed < 0 && fabs(from_speed) > SAME_SPEED * (common + from_count);
    if (is_batched || fmax(more, fewer) <= NEARLY_ALL * (double)kernels->totals[BEFORE] ||
        fabs(from_count) < GROWTH_MIN * common)
        return 0;
    return from_count / common;
}
