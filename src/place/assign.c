#include "place/assign.h"

#include <stdbool.h>

#include "base/memory.h"

/* Columns and rows count from 1. Column 0 holds the row that is being placed. */
struct column {
    size_t row;
    size_t reached_from;
    int64_t price, slack;
    bool visited;
};

/* Goes from `at` to the nearest column not yet visited, moving the prices so that it costs nothing.
 */
static size_t step(const int64_t *cost, size_t size, struct column *columns, int64_t *row_prices,
                   size_t at)
{
    size_t row = columns[at].row, nearest = 0;
    int64_t least = INT64_MAX;

    columns[at].visited = true;
    for (size_t i = 1; i <= size; i++) {
        int64_t slack = cost[(row - 1) * size + i - 1] - row_prices[row] - columns[i].price;
        if (!columns[i].visited && slack < columns[i].slack) {
            columns[i].slack = slack;
            columns[i].reached_from = at;
        }
        if (!columns[i].visited && columns[i].slack < least)
            least = columns[nearest = i].slack;
    }
    for (struct column *column = columns; column <= columns + size; column++) {
        row_prices[column->row] += column->visited ? least : 0;
        *(column->visited ? &column->price : &column->slack) -= least;
    }
    return nearest;
}

void assign_cheapest(const int64_t *cost, size_t size, size_t *column_of)
{
    struct column *columns = memory_new((size + 1) * sizeof *columns);
    int64_t *row_prices = memory_new((size + 1) * sizeof *row_prices);

    for (size_t row = 1; row <= size; row++) {
        size_t at = 0;
        for (size_t i = 0; i <= size; i++)
            columns[i] = (struct column){i ? columns[i].row : row, 0, columns[i].price,
                                         INT64_MAX / 2, false};
        while (columns[at].row)
            at = step(cost, size, columns, row_prices, at);
        for (; at; at = columns[at].reached_from)
            columns[at].row = columns[columns[at].reached_from].row;
    }
    for (size_t i = 1; i <= size; i++)
        column_of[columns[i].row - 1] = i - 1;
    free(columns);
    free(row_prices);
}
