#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

static struct quantity with_unit(double value, const char *unit)
{
    struct quantity quantity;
    int decimals = 0;
    /* What would round to nine zeros is written "0", and never "-0". */
    if (fabs(value) <= 0.5e-9)
        value = 0;
    for (double scaled = fabs(value); scaled > 0 && scaled < 99.95 && decimals < 9; decimals++)
        scaled *= 10;
    TEXT_FORMAT(quantity.text, "%.*f%s%s", decimals, value, *unit ? " " : "", unit);
    return quantity;
}

/* `units` ends with NULL, and each is `step` times the one before. */
static struct quantity with_prefix(double value, double step, const char *const *units)
{
    for (; fabs(value) >= step && units[1]; units++)
        value /= step;
    return with_unit(value, *units);
}

struct quantity units_number(double value)
{
    return with_unit(value, "");
}

struct quantity units_bytes(double bytes)
{
    struct quantity quantity;

    if (fabs(bytes) < 1024) {
        TEXT_FORMAT(quantity.text, "%ld B", lrint(bytes));
        return quantity;
    }
    return with_prefix(bytes, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

struct quantity units_joules(double joules)
{
    return with_prefix(joules, 1000, (const char *[]){"J", "kJ", "MJ", "GJ", NULL});
}

struct quantity units_watt_hours(double joules)
{
    return with_prefix(joules / JOULES_PER_WATT_HOUR, 1000,
                       (const char *[]){"Wh", "kWh", "MWh", NULL});
}

struct quantity units_duration(int64_t duration)
{
    if (duration > 0 && duration < SECOND)
        return with_unit((double)duration / (double)MILLISECOND, "ms");
    if (duration < 2 * MINUTE)
        return with_unit(clock_seconds(duration), "s");

    struct quantity quantity;
    long s = lround(clock_seconds(duration));
    if (s < 3600)
        TEXT_FORMAT(quantity.text, "%ld min %ld s", s / 60, s % 60);
    else if (s < 48L * 3600)
        TEXT_FORMAT(quantity.text, "%ld h %ld min", s / 3600, s % 3600 / 60);
    else
        TEXT_FORMAT(quantity.text, "%ld d %ld h", s / 86400, s % 86400 / 3600);
    return quantity;
}

struct quantity units_span(double nanoseconds)
{
    struct quantity quantity;

    if (nanoseconds >= 999.5)
        return with_prefix(nanoseconds / 1000, 1000, (const char *[]){"us", "ms", "s", NULL});
    TEXT_FORMAT(quantity.text, "%.0f ns", fabs(nanoseconds) <= 0.5 ? 0 : nanoseconds);
    return quantity;
}

struct quantity units_time(int64_t duration)
{
    return duration < SECOND && duration > 0 ? units_span((double)duration)
                                             : units_duration(duration);
}

bool units_parse_duration(const char *text, int64_t default_unit, int64_t *duration)
{
    const struct {
        const char *name;
        int64_t size;
    } units[] = {{"", default_unit},  {"ns", 1},     {"us", MICROSECOND},
                 {"ms", MILLISECOND}, {"s", SECOND}, {"m", MINUTE},
                 {"min", MINUTE},     {"h", HOUR},   {"d", DAY}};
    char *unit;
    double count = strtod(text, &unit);

    for (size_t i = 0; unit != text && i < LENGTH(units); i++) {
        double total = count * (double)units[i].size;
        if (text_equal(unit, units[i].name) && total >= 0 && total <= (double)(3650 * DAY)) {
            *duration = llround(total);
            return true;
        }
    }
    return false;
}

static bool add_digit(int64_t *value, char digit)
{
    return !__builtin_mul_overflow(*value, 10, value) &&
           !__builtin_add_overflow(*value, digit - '0', value);
}

static const char *skip_digits(const char *text)
{
    while (isdigit((unsigned char)*text))
        text++;
    return text;
}

/* Moves past it, if there is one. */
static long take_exponent(const char **text)
{
    enum { EXPONENT_MAX = 400 };
    const char *at = *text;

    if ((*at != 'e' && *at != 'E') ||
        !isdigit((unsigned char)at[1 + (at[1] == '+' || at[1] == '-')]))
        return 0;
    long exponent = strtol(at + 1, (char **)text, 10);
    return MIN(MAX(exponent, -EXPONENT_MAX), EXPONENT_MAX);
}

const char *units_parse_fixed(const char *text, int decimals, int64_t *value)
{
    bool negative = *text == '-';
    int64_t total = 0;

    text += negative || *text == '+';
    if (!isdigit((unsigned char)text[*text == '.']))
        return NULL;
    const char *point = skip_digits(text);
    bool fraction = (*point == '.' || *point == ',') && isdigit((unsigned char)point[1]);
    const char *last = fraction ? skip_digits(point + 1) : point, *end = last;
    long wanted = point - text + decimals + take_exponent(&end);

    /* The digit after those that are wanted rounds them. */
    for (long place = 0; place <= wanted; place++) {
        text += text == point && fraction;
        char digit = (char)(text < last ? *text++ : '0');
        if (place == wanted)
            total += digit >= '5' && total < INT64_MAX;
        else if (!add_digit(&total, digit))
            return NULL;
    }
    *value = negative ? -total : total;
    return end;
}

void units_add_fixed(struct buffer *out, int64_t value, int decimals)
{
    char digits[48];
    char *at = digits + sizeof digits;
    uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;

    for (; decimals > 0 && left % 10 == 0; decimals--)
        left /= 10;
    for (int place = 0; left > 0 || place <= decimals; place++, left /= 10) {
        if (place == decimals && place > 0)
            *--at = '.';
        *--at = (char)('0' + left % 10);
    }
    if (value < 0)
        *--at = '-';
    buffer_add(out, at, (size_t)(digits + sizeof digits - at));
}
