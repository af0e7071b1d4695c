#include "import/logs/unit.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

/* clang-format off */
static const struct unit units[] = {
    {"%", "%", .size = 1},  {"percent", "%", .size = 1}, {"pct", "%", .size = 1},

    {"W", "W", .size = 1},  {"watt", "W", .size = 1},    {"watts", "W", .size = 1},
    {"kW", "W", .size = 1e3},
    {"mW", "W", 1e-3, .whole = true},
    {"uW", "W", 1e-6, .whole = true}, {"µW", "W", 1e-6, .whole = true},

    {"MiB", "B", MIB, .whole = true}, {"MB", "B", 1e6, .whole = true},
    {"B", "B", 1, .whole = true},     {"bytes", "B", 1, .whole = true},
    {"KiB", "B", KIB, .whole = true}, {"kB", "B", 1e3, .whole = true},
    {"GiB", "B", .size = GIB},        {"GB", "B", .size = 1e9},
    {"TiB", "B", .size = KIB * GIB},  {"TB", "B", .size = 1e12},

    {"C", "°C", .size = 1},           {"Celsius", "°C", .size = 1},
    {"F", "°C", 5.0 / 9, .zero = 32}, {"Fahrenheit", "°C", 5.0 / 9, .zero = 32},
    {"K", "°C", 1, .zero = 273.15},   {"Kelvin", "°C", 1, .zero = 273.15},

    {"MHz", "MHz", 1, .whole = true},    {"GHz", "MHz", .size = 1e3},
    {"kHz", "MHz", 1e-3, .whole = true}, {"Hz", "MHz", 1e-6, .whole = true},

    {"B/s", "B/s", 1, .whole = true},
    {"KiB/s", "B/s", KIB, .whole = true}, {"kB/s", "B/s", 1e3, .whole = true},
    {"MiB/s", "B/s", MIB, .whole = true}, {"MB/s", "B/s", 1e6, .whole = true},
    {"GiB/s", "B/s", .size = GIB},        {"GB/s", "B/s", .size = 1e9},

    {"J", "J", .size = 1}, {"mJ", "J", 1e-3, .whole = true}, {"kJ", "J", .size = 1e3},
    {"Wh", "J", .size = JOULES_PER_WATT_HOUR}, {"kWh", "J", .size = 1e3 * JOULES_PER_WATT_HOUR},

    {"s", "s", .size = 1},     {"ms", "s", .size = 1e-3}, {"us", "s", .size = 1e-6},
    {"ns", "s", .size = 1e-9}, {"min", "s", .size = 60},  {"h", "s", .size = 3600},

    {"cores", "cores", .size = 1},
};
/* clang-format on */

/* Excel saves the degree sign in Latin-1 unless it is told otherwise. */
static const char *skip_degree_sign(const char *name)
{
    static const char *const signs[] = {"°", "\xb0", "deg"};

    for (size_t i = 0; i < LENGTH(signs); i++) {
        if (*name == *signs[i] && text_after(name, signs[i]))
            return name + strlen(signs[i]);
    }
    return name;
}

/* Spaces and case are forgiven, except where case turns milli into mega. */
static bool is_spelling_of(const char *text, const struct unit *unit)
{
    if (*unit->name == 'm' && *text == 'M' && unit->whole)
        return false;
    for (const char *name = unit->name;; name++, text++) {
        while (*text == ' ')
            text++;
        if (tolower((unsigned char)*text) != tolower((unsigned char)*name))
            return false;
        if (!*name)
            return true;
    }
}

const struct unit *unit_named(const char *name, const char *base)
{
    name = skip_degree_sign(name);
    for (const struct unit *unit = units; unit < units + LENGTH(units); unit++) {
        if (is_spelling_of(name, unit))
            return !base || text_equal(unit->base, base) ? unit : NULL;
    }
    return NULL;
}

struct unit_text unit_in_heading(const char *heading)
{
    struct unit_text unit = {""};
    const char *start = strpbrk(heading, "[(");

    if (start) {
        start += 1 + strspn(start + 1, " ");
        memcpy(unit.text, start, MIN(strcspn(start, "])"), sizeof unit.text - 1));
        text_trim(unit.text);
    }
    return unit;
}
