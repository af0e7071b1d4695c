#include "analysis/diff.h"

#include <string.h>

#include "base/text.h"

static int compare_changes(const void *a, const void *b)
{
    const struct change *x = a, *y = b;

    return llabs(x->time) != llabs(y->time) ? (llabs(x->time) < llabs(y->time) ? 1 : -1)
                                            : strcmp(x->name, y->name);
}

struct changes diff_ledgers(const struct ledger *before, const struct ledger *after)
{
    struct changes changes = {0};
    struct names names = {0};
    ARRAY(size_t) places = {0}; /* by name */

    ARRAY_RESERVE(changes.list, before->rows.count);
    FOR_EACH(row, before->rows) {
        uint32_t name = names_add(&names, (*row)->name);
        ARRAY_REACH(places, name);
        places.at[name] = changes.list.count;
        ARRAY_PUSH(changes.list, (struct change){(*row)->name, *row, NULL, -(*row)->time.total});
    }
    FOR_EACH(row, after->rows) {
        uint32_t name = names_find(&names, (*row)->name);
        struct change *known = name < places.count ? &changes.list.at[places.at[name]] : NULL;
        if (known && !known->after)
            *known =
                (struct change){known->name, known->before, *row, known->time + (*row)->time.total};
        else
            ARRAY_PUSH(changes.list, (struct change){(*row)->name, NULL, *row, (*row)->time.total});
    }
    qsort(changes.list.at, changes.list.count, sizeof *changes.list.at, compare_changes);
    names_free(&names);
    free(places.at);
    return changes;
}

const struct finding *diff_find(const struct summary *summary, const char *id)
{
    FOR_EACH(finding, summary->findings) {
        if (text_equal(finding->id, id))
            return finding;
    }
    return NULL;
}
