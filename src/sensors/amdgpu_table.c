#include "sensors/amdgpu_table.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

#define JOULES_PER_COUNT 15.3e-6

enum { HEADER_SIZE = 4 };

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

void amdgpu_table_parse(const uint8_t *table, size_t size, struct reading *out)
{
    if (size < HEADER_SIZE)
        return;
    size = MIN(size, (size_t)(table[0] | table[1] << 8));

    for (const struct layout *at = layouts; at < layouts + LENGTH(layouts); at++) {
        if (table[2] != at->format || table[3] < at->first_revision || table[3] > at->last_revision)
            continue;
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
        reading_put(out, METRIC_ENERGY,
                    nonzero(field(table, size, at->energy, 8)) * JOULES_PER_COUNT);
    }
}
