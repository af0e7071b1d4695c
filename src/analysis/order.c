/* New spans are sorted a chunk at a time, while they fit in the cache. A chunk is then merged into
 * the end of the sorted ones, which moves only those that it overlaps. */
#include "analysis/order.h"

#include <string.h>

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS };

static uint64_t key_of(const struct span *span)
{
    static const uint8_t precedence[] = {
        [SPAN_LAUNCH] = 1, [SPAN_KERNEL] = 2, [SPAN_TRANSFER] = 2, [SPAN_CLOSE] = 3};
    return (uint64_t)span->start << 2 | precedence[span->kind];
}

/* Returns the bits that sorting must look at, less `least`. */
static uint64_t make_keys(struct order *order, uint64_t *least)
{
    uint64_t most = 0;
    bool in_order = true;

    ARRAY_RESERVE(order->keys, order->fresh.count);
    ARRAY_RESERVE(order->spare_keys, order->fresh.count);
    *least = UINT64_MAX;
    for (size_t i = 0; i < order->fresh.count; i++) {
        uint64_t key = key_of(&order->fresh.at[i]);
        order->keys.at[i] = (struct order_key){key, (uint32_t)i};
        in_order &= key >= most;
        most = MAX(most, key);
        *least = MIN(*least, key);
    }
    return in_order ? 0 : most - *least;
}

/* A radix sort: comparisons would cost more than all the rest of the analysis. */
static const struct order_key *sort_fresh(struct order *order)
{
    uint64_t least, bits = make_keys(order, &least);
    struct order_key *from = order->keys.at, *to = order->spare_keys.at;
    size_t count = order->fresh.count;

    for (unsigned shift = 0; shift < 64 && bits >> shift; shift += DIGIT_BITS) {
        uint32_t places[DIGITS] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].key - least) >> shift & (DIGITS - 1)]++;
        for (uint32_t digit = 0, next = 0; digit < DIGITS; digit++) {
            next += places[digit];
            places[digit] = next - places[digit];
        }
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].key - least) >> shift & (DIGITS - 1)]++] = from[i];
        struct order_key *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static void release(struct order *order, size_t keep)
{
    size_t count = order->sorted.count - keep;

    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        order->take(order, &order->sorted.at[i]);
    order->released_until = MAX(order->released_until, order->sorted.at[count - 1].start);
    memmove(order->sorted.at, order->sorted.at + count, keep * sizeof(struct span));
    order->sorted.count = keep;
}

void order_absorb(struct order *order)
{
    const struct order_key *keys = sort_fresh(order);
    size_t old = order->sorted.count;

    ARRAY_RESERVE(order->sorted, old + order->fresh.count);
    struct span *spans = order->sorted.at;
    for (size_t left = order->fresh.count; left > 0; left--) {
        for (; old > 0 && key_of(&spans[old - 1]) > keys[left - 1].key; old--)
            spans[old + left - 1] = spans[old - 1];
        spans[old + left - 1] = order->fresh.at[keys[left - 1].index];
    }
    order->sorted.count += order->fresh.count;
    order->fresh.count = 0;
    if (order->sorted.count >= ORDER_CAPACITY)
        release(order, ORDER_SLACK);
}

void order_drain(struct order *order)
{
    order_absorb(order);
    release(order, 0);
    order->released_until = 0;
}

void order_free(struct order *order)
{
    free(order->fresh.at);
    free(order->sorted.at);
    free(order->keys.at);
    free(order->spare_keys.at);
}
