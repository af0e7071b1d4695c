/* Arithmetic here is unsigned, so that it wraps and any int64_t survives the trip. */
#include "store/column.h"

#include <string.h>

#include "model/metric.h"

enum coding {
    CODING_UNKNOWN,  /* nothing follows */
    CODING_CONSTANT, /* the value */
    CODING_DELTAS,   /* first value, unit, trend; then each step, in units, less the trend */
    CODING_SPARSE,   /* a bit for each row that is known; then those as in CODING_DELTAS */
};

enum { NUMBER_MAX_BYTES = 10 };

static uint8_t *put(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static uint64_t get_long(struct cursor *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    in->failed = true;
    return 0;
}

static inline uint64_t get(struct cursor *in)
{
    return in->at < in->end && *in->at < 0x80 ? *in->at++ : get_long(in);
}

static uint64_t zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static uint64_t unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

void column_put_number(struct buffer *out, uint64_t number)
{
    uint8_t bytes[NUMBER_MAX_BYTES];
    buffer_add(out, bytes, (size_t)(put(bytes, number) - bytes));
}

uint64_t column_get_number(struct cursor *in)
{
    return get(in);
}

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

    at = put(at, zigzag(shape->first));
    at = put(at, (uint64_t)unit);
    at = put(at, zigzag((uint64_t)trend));
    for (size_t i = 0; i < count; i++) {
        if (values[i * stride] == UNKNOWN)
            continue;
        int64_t step = (int64_t)((uint64_t)values[i * stride] - last);
        if (started)
            at = put(at, zigzag((uint64_t)(step ? step / unit : 0) - (uint64_t)trend));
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
        at = put(at, zigzag(shape.first));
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
    uint64_t value = unzigzag(get(in));
    uint64_t unit = get(in);
    uint64_t trend = unzigzag(get(in));
    bool started = false;

    for (size_t i = 0; i < count; i++) {
        if (known && !(known[i / 8] >> i % 8 & 1)) {
            values[i * stride] = UNKNOWN;
            continue;
        }
        if (started)
            value += (unzigzag(get(in)) + trend) * unit;
        started = true;
        values[i * stride] = (int64_t)value;
    }
}

void column_decode(struct cursor *in, int64_t *values, size_t count, size_t stride)
{
    uint64_t coding = get(in);
    size_t bitmap_size = (count + 7) / 8;

    if (coding == CODING_CONSTANT) {
        fill(values, count, stride, (int64_t)unzigzag(get(in)));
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
