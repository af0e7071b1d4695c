#include "store/column.h"

#include <string.h>

#include "model/metric.h"

enum coding {
    CODING_UNKNOWN,  /* nothing follows */
    CODING_CONSTANT, /* the value */
    CODING_DELTAS,   /* first value, unit, trend; then each step, in units, less the trend */
    CODING_SPARSE,   /* a bit for each row that is known; then those as in CODING_DELTAS */
};

static uint64_t greatest_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

struct shape {
    size_t known;
    uint64_t first;
    uint64_t last;
    uint64_t unit; /* divides every step; 0 if the values are all the same */
};

static struct shape measure(const int64_t *values, size_t count, size_t stride)
{
    struct shape shape = {0};
    for (size_t i = 0; i < count; i++) {
        if (values[i * stride] == UNKNOWN)
            continue;
        uint64_t value = (uint64_t)values[i * stride];
        uint64_t step = value - shape.last;
        if (shape.known++ == 0)
            shape.first = value;
        else if (step && shape.unit != 1)
            shape.unit = greatest_divisor(step >> 63 ? -step : step, shape.unit);
        shape.last = value;
    }
    return shape;
}

static uint8_t *put_deltas(uint8_t *at, const int64_t *values, size_t count, size_t stride,
                           const struct shape *shape)
{
    int64_t unit = shape->unit == 0 || shape->unit > INT64_MAX ? 1 : (int64_t)shape->unit;
    int64_t trend = (int64_t)(shape->last - shape->first) / unit / (int64_t)shape->known;
    uint64_t last = shape->first;
    bool started = false;

    at = number_put(at, number_zigzag(shape->first));
    at = number_put(at, (uint64_t)unit);
    at = number_put(at, number_zigzag((uint64_t)trend));
    for (size_t i = 0; i < count; i++) {
        if (values[i * stride] == UNKNOWN)
            continue;
        int64_t step = (int64_t)((uint64_t)values[i * stride] - last);
        if (started)
            at =
                number_put(at, number_zigzag((uint64_t)(step ? step / unit : 0) - (uint64_t)trend));
        started = true;
        last = (uint64_t)values[i * stride];
    }
    return at;
}

void column_encode(struct buffer *out, const int64_t *values, size_t count, size_t stride)
{
    struct shape shape = measure(values, count, stride);
    uint8_t *start = (uint8_t *)buffer_reserve(out, (count + 4) * (NUMBER_MAX_BYTES + 1));
    uint8_t *at = start;

    if (shape.known == 0) {
        *at++ = CODING_UNKNOWN;
    } else if (shape.known < count) {
        *at++ = CODING_SPARSE;
        memset(at, 0, (count + 7) / 8);
        for (size_t i = 0; i < count; i++)
            at[i / 8] |= (uint8_t)((values[i * stride] != UNKNOWN) << i % 8);
        at = put_deltas(at + (count + 7) / 8, values, count, stride, &shape);
    } else if (shape.unit == 0) {
        *at++ = CODING_CONSTANT;
        at = number_put(at, number_zigzag(shape.first));
    } else {
        *at++ = CODING_DELTAS;
        at = put_deltas(at, values, count, stride, &shape);
    }
    out->size += (size_t)(at - start);
}

static void fill(int64_t *values, size_t count, size_t stride, int64_t value)
{
    for (size_t i = 0; i < count; i++)
        values[i * stride] = value;
}

/* `known` has a bit for each row, or is NULL if all are known. */
static inline void get_deltas(struct cursor *in, int64_t *values, size_t count, size_t stride,
                              const uint8_t *known)
{
    uint64_t value = number_unzigzag(number_get(in));
    uint64_t unit = number_get(in);
    uint64_t trend = number_unzigzag(number_get(in));
    bool started = false;

    for (size_t i = 0; i < count; i++) {
        if (known && !(known[i / 8] >> i % 8 & 1)) {
            values[i * stride] = UNKNOWN;
            continue;
        }
        if (started)
            value += (number_unzigzag(number_get(in)) + trend) * unit;
        started = true;
        values[i * stride] = (int64_t)value;
    }
}

void column_decode(struct cursor *in, int64_t *values, size_t count, size_t stride)
{
    uint64_t coding = number_get(in);
    size_t bitmap_size = (count + 7) / 8;

    if (coding == CODING_CONSTANT) {
        fill(values, count, stride, (int64_t)number_unzigzag(number_get(in)));
    } else if (coding == CODING_DELTAS) {
        get_deltas(in, values, count, stride, NULL);
    } else if (coding == CODING_SPARSE && bitmap_size <= (size_t)(in->end - in->at)) {
        const uint8_t *known = in->at;
        in->at += bitmap_size;
        get_deltas(in, values, count, stride, known);
    } else {
        fill(values, count, stride, UNKNOWN);
        in->failed |= coding != CODING_UNKNOWN;
    }
}
