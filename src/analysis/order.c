#include "analysis/order.h"

#include <string.h>

#include "base/clock.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

/* Returns every bit that differs between the keys. */
static uint64_t make_keys(struct order *order)
{
    const struct span *spans = order->spans.at;
    size_t count = order->spans.count;
    int64_t earliest = TIME_MAX;
    uint64_t bits = 0;

    ARRAY_RESERVE(order->keys, count);
    ARRAY_RESERVE(order->spare_keys, count);
    for (size_t i = 0; i < count; i++)
        earliest = MIN(earliest, spans[i].start);
    for (size_t i = 0; i < count; i++) {
        unsigned precedence = spans[i].kind == SPAN_CLOSE ? 3 : MIN((unsigned)spans[i].kind, 2U);
        uint64_t key = (uint64_t)(spans[i].start - earliest) << 2 | precedence;
        order->keys.at[i] = (struct order_key){key, (uint32_t)i};
        bits |= key;
    }
    return bits;
}

/* A radix sort: comparing a million spans would cost several times the rest of the analysis. */
static const struct order_key *sort(struct order *order)
{
    uint64_t bits = make_keys(order);
    struct order_key *from = order->keys.at, *to = order->spare_keys.at;
    size_t count = order->spans.count;

    for (unsigned shift = 0; shift < 64 && bits >> shift; shift += DIGIT_BITS) {
        uint32_t places[DIGITS] = {0};
        for (size_t i = 0; i < count; i++)
            places[from[i].key >> shift & (DIGITS - 1)]++;
        for (uint32_t digit = 0, next = 0; digit < DIGITS; digit++) {
            next += places[digit];
            places[digit] = next - places[digit];
        }
        for (size_t i = 0; i < count; i++)
            to[places[from[i].key >> shift & (DIGITS - 1)]++] = from[i];
        struct order_key *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

void order_release(struct order *order, size_t keep)
{
    if (order->spans.count <= keep)
        return;
    const struct order_key *sorted = sort(order);
    size_t count = order->spans.count - keep;

    for (size_t i = 0; i < count; i++)
        order->take(order, &order->spans.at[sorted[i].index]);
    order->released_until =
        MAX(order->released_until, order->spans.at[sorted[count - 1].index].start);

    ARRAY_RESERVE(order->held, keep);
    for (size_t i = 0; i < keep; i++)
        order->held.at[i] = order->spans.at[sorted[count + i].index];
    memcpy(order->spans.at, order->held.at, keep * sizeof(struct span));
    order->spans.count = keep;
}

void order_drain(struct order *order)
{
    order_release(order, 0);
    order->released_until = 0;
}

void order_free(struct order *order)
{
    free(order->spans.at);
    free(order->held.at);
    free(order->keys.at);
    free(order->spare_keys.at);
}
