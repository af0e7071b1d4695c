/* Puts spans into the order of their starts, in bounded memory. It holds back the latest
 * ORDER_SLACK, so the order is exact unless a span arrives later than that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum { ORDER_CAPACITY = 1 << 20, ORDER_SLACK = 1 << 18, ORDER_CHUNK = 1 << 14 };

/* At one time, they come in this order. */
enum span_kind {
    SPAN_RANGE,
    SPAN_CALL, /* a long one, to say what the host was doing; `folded` is its ledger */
    SPAN_LAUNCH,
    SPAN_KERNEL,
    SPAN_TRANSFER,
    SPAN_CLOSE, /* `start` ends a range that was given with no end; `end` is when that began */
};

/* What a sweep needs of an event. */
struct span {
    int64_t start, end;
    uint32_t link;
    uint32_t lane;        /* a thread, or a process on a GPU */
    uint32_t row;         /* in the ledger of its kind */
    uint32_t folded : 24; /* a range's, in the ledger of folded names; 1 for a graph's launch */
    uint32_t kind : 8;
};

struct order_key {
    uint64_t key;
    uint32_t index;
};

/* Zero it and set `take`. */
struct order {
    void (*take)(struct order *order, const struct span *span);
    int64_t late; /* how many came too late for their place */

    ARRAY(struct span) fresh, sorted;
    ARRAY(struct order_key) keys, spare_keys;
    int64_t released_until;
};

void order_absorb(struct order *order);

static inline void order_add(struct order *order, struct span span)
{
    order->late += span.start < order->released_until;
    ARRAY_PUSH(order->fresh, span);
    if (order->fresh.count == ORDER_CHUNK)
        order_absorb(order);
}

/* Releases all, and starts again from the beginning of time. */
void order_drain(struct order *order);
void order_free(struct order *order);
