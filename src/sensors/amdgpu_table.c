#include "sensors/amdgpu_table.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

/* Before version 1.4 the kernel states no unit, and this is the one that AMD's library uses. */
#define OLD_JOULES_PER_COUNT 15.3e-6
#define JOULES_PER_COUNT 0x1p-16

enum { HEADER_SIZE = 4, FORMAT_AT = 2, REVISION_AT = 3 };

/* Of enum amdgpu_metrics_attr_id. */
enum attribute {
    HOTSPOT_TEMPERATURE = 0,
    MEMORY_TEMPERATURE = 1,
    SOCKET_POWER = 3,
    BUSY = 4,
    MEMORY_BUSY = 5,
    ENERGY_ACCUMULATOR = 7,
};

/* Byte offsets; 0 where a version lacks the field. All are 16 bits but the energy, of 64. */
struct layout {
    uint8_t format, first_revision, last_revision;
    uint8_t hotspot, edge, memory_temperature, busy, memory_busy, power, sm_clock, memory_clock;
    uint8_t energy;
    double degrees_per_count;
};

/* An APU's power (formats 2 and 3) is in watts or milliwatts by model, so it is left to hwmon. */
/* clang-format off */
static const struct layout layouts[] = {
    /* version  hot edge mem  busy mem  power sclk mclk energy */
    {1, 0, 0,   18, 16,  20,  28,  30,  34,   54,  58,  0,     1},
    {1, 1, 3,   6,  4,   8,   16,  18,  22,   54,  58,  24,    1},
    {1, 4, 4,   4,  0,   6,   12,  14,  10,   0,   0,   24,    1},
    {1, 5, 5,   4,  0,   6,   12,  14,  10,   0,   0,   88,    1},
    {1, 6, 6,   4,  0,   6,   12,  14,  10,   0,   0,   16,    1},
    {1, 7, 8,   4,  0,   6,   12,  14,  10,   0,   0,   24,    1},
    {2, 1, 4,   0,  4,   0,   28,  0,   0,    0,   0,   0,     0.01},
    {3, 0, 0,   0,  4,   0,   42,  0,   0,    0,   0,   0,     0.01},
};
/* clang-format on */

/* The driver fills with ones what the firmware does not report. */
static double field(const uint8_t *table, size_t size, size_t offset, size_t width)
{
    uint64_t value = 0;

    if (offset == 0 || offset + width > size)
        return NAN;
    memcpy(&value, table + offset, width);
    return value == UINT64_MAX >> (64 - 8 * width) ? NAN : (double)value;
}

static double nonzero(double value)
{
    return value > 0 ? value : NAN;
}

static void put_attribute(unsigned id, double value, struct reading *out)
{
    switch (id) {
    case HOTSPOT_TEMPERATURE:
        reading_put(out, METRIC_TEMP, nonzero(value));
        break;
    case MEMORY_TEMPERATURE:
        reading_put(out, METRIC_MEM_TEMP, nonzero(value));
        break;
    case SOCKET_POWER:
        reading_put(out, METRIC_POWER, nonzero(value));
        break;
    case BUSY:
        reading_put(out, METRIC_UTIL, value);
        break;
    case MEMORY_BUSY:
        reading_put(out, METRIC_MEM_UTIL, value);
        break;
    case ENERGY_ACCUMULATOR:
        reading_put(out, METRIC_ENERGY, nonzero(value) * JOULES_PER_COUNT);
        break;
    default:
        break;
    }
}

/* Version 1.9 is a 32-bit count and that many attributes, with no padding. Each is a 64-bit word
 * and its values. The word has the number of values in bits 0-9, the id in 10-19, and in 20-23 the
 * type: u8, s8, u16, s16 and so on to s64. */
static void parse_attributes(const uint8_t *table, size_t size, struct reading *out)
{
    uint32_t left = 0;
    uint64_t word;
    size_t at = HEADER_SIZE + sizeof left;

    if (size >= at)
        memcpy(&left, table + HEADER_SIZE, sizeof left);
    for (; left > 0 && at + sizeof word <= size; left--) {
        memcpy(&word, table + at, sizeof word);
        at += sizeof word;
        unsigned count = word & 0x3ff, id = word >> 10 & 0x3ff, type = word >> 20 & 0xf;
        if (type > 7)
            return; /* its width is unknown, and so is the next one's place */
        size_t width = (size_t)1 << type / 2;
        bool negative = type % 2 && at + width <= size && table[at + width - 1] & 0x80;
        if (count > 0 && !negative)
            put_attribute(id, field(table, size, at, width), out);
        at += count * width;
    }
}

void amdgpu_table_parse(const uint8_t *table, size_t size, struct reading *out)
{
    if (size < HEADER_SIZE)
        return;
    size = MIN(size, (size_t)(table[0] | table[1] << 8));

    uint8_t format = table[FORMAT_AT], revision = table[REVISION_AT];
    if (format == 1 && revision == 9)
        parse_attributes(table, size, out);
    for (const struct layout *at = layouts; at < layouts + LENGTH(layouts); at++) {
        if (format != at->format || revision < at->first_revision || revision > at->last_revision)
            continue;
        double joules = revision < 4 ? OLD_JOULES_PER_COUNT : JOULES_PER_COUNT;
        double degrees = at->degrees_per_count;
        reading_put(out, METRIC_TEMP, nonzero(field(table, size, at->edge, 2)) * degrees);
        reading_put(out, METRIC_TEMP, nonzero(field(table, size, at->hotspot, 2)) * degrees);
        reading_put(out, METRIC_MEM_TEMP,
                    nonzero(field(table, size, at->memory_temperature, 2)) * degrees);
        reading_put(out, METRIC_UTIL, field(table, size, at->busy, 2));
        reading_put(out, METRIC_MEM_UTIL, field(table, size, at->memory_busy, 2));
        reading_put(out, METRIC_POWER, nonzero(field(table, size, at->power, 2)));
        reading_put(out, METRIC_SM_CLOCK, field(table, size, at->sm_clock, 2));
        reading_put(out, METRIC_MEM_CLOCK, field(table, size, at->memory_clock, 2));
        reading_put(out, METRIC_ENERGY, nonzero(field(table, size, at->energy, 8)) * joules);
    }
}
