/* The units that a log may state, in a heading or beside a number. */
#pragma once

#include <stdbool.h>

struct unit {
    const char *name;
    const char *base; /* the metric table's unit of the same quantity */
    double size;      /* a value in `base` is (value - zero) * size */
    double zero;      /* such as 32 for Fahrenheit */
    bool whole;       /* tools write no fractions of it */
};

/* NULL unless `name` is a unit of the same quantity as `base`, which may be NULL for any. */
const struct unit *unit_named(const char *name, const char *base);

struct unit_text {
    char text[32];
};

/* What stands between the brackets of "power.draw [W]" or "Power(W)"; empty if there are none. */
struct unit_text unit_in_heading(const char *heading);
