/* The ranks' rows while they are being added up. A zeroed table is empty. */
#pragma once

#include "analysis/result/ranks.h"
#include "base/map.h"

struct rank_table {
    ARRAY(struct rank_result) list;
    struct map by_rank; /* each row's index, plus one */
};

/* Returns the rank's row, adding it if it is new. The pointer is valid until the next call. */
static inline struct rank_result *rank_table_get(struct rank_table *table, int rank)
{
    int64_t *count = map_get_or_add(&table->by_rank, (uint64_t)rank);

    if (*count == 0) {
        ARRAY_PUSH(table->list, (struct rank_result){.rank = rank, .pid = -1, .device = -1});
        *count = (int64_t)table->list.count;
    }
    return &table->list.at[*count - 1];
}
