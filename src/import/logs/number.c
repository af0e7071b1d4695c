#include "import/logs/number.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

static const char *skip_digits(const char *text)
{
    while (isdigit((unsigned char)*text))
        text++;
    return text;
}

static bool is_mark(char c)
{
    return c == '.' || c == ',';
}

/* The length of the thousands separator that `text` may start with, or 0. */
static size_t separator_length(const char *text)
{
    if (is_mark(*text) || *text == ' ' || *text == '\'' || *text == '\xa0')
        return 1;
    if (*text == '\xc2')
        return text_after(text, "\u00a0") ? 2 : 0;
    /* French locales use a narrow no-break space, and Swiss ones a typographic apostrophe. */
    return *text == '\xe2' && (text_after(text, "\u202f") || text_after(text, "\u2019")) ? 3 : 0;
}

/* Moves `at` past the groups that follow a number's first digits, and returns how many end in three
 * digits. Indian locales put groups of two before those. */
static int skip_groups(const char **at)
{
    const char *separator = *at;
    size_t length = separator_length(separator);
    int groups = 0, seen = 0;

    for (const char *next = *at; length && strncmp(next, separator, length) == 0;) {
        const char *digits = next + length;
        next = skip_digits(digits);
        if (next - digits != 2 && next - digits != 3)
            break;
        seen++;
        if (next - digits == 3) {
            groups = seen;
            *at = next;
        }
    }
    return groups;
}

static const char *skip_exponent(const char *text)
{
    if (*text != 'e' && *text != 'E')
        return text;
    const char *digits = text + 1 + (text[1] == '+' || text[1] == '-');
    return isdigit((unsigned char)*digits) ? skip_digits(digits) : text;
}

bool number_scan(const char *text, struct number *number)
{
    const char *digits = text + (*text == '-' || *text == '+');
    const char *lead = skip_digits(digits), *at = lead;

    if (!isdigit((unsigned char)digits[*digits == '.']))
        return false;
    int groups = lead > digits && lead - digits <= 3 && *digits != '0' ? skip_groups(&at) : 0;
    bool has_fraction = is_mark(*at) && isdigit((unsigned char)at[1]);
    if (groups && has_fraction && *at == *lead)
        return false;

    *number = (struct number){.start = text, .fraction = at, .grouped = groups > 0};
    number->end = skip_exponent(has_fraction ? skip_digits(at + 1) : at);
    if (has_fraction) {
        number->decimal_mark = *at;
    } else if (groups > 1 && is_mark(*lead)) {
        number->decimal_mark = *lead == '.' ? ',' : '.';
    } else if (groups == 1 && is_mark(*lead)) {
        number->grouped = false;
        number->fraction = lead;
        *(number->end == at ? &number->doubtful_mark : &number->decimal_mark) = *lead;
    }
    return true;
}

void number_group(struct number *number)
{
    number->grouped = true;
    number->fraction = number->end;
}

bool number_value(const struct number *number, int decimals, int64_t *value)
{
    char plain[64];
    size_t length = 0;

    if (!number->grouped)
        return units_parse_fixed(number->start, decimals, value) != NULL;
    if (number->end - number->start >= (ptrdiff_t)sizeof plain)
        return false;
    for (const char *at = number->start; at < number->end; at++) {
        if (at == number->start || at >= number->fraction || isdigit((unsigned char)*at))
            plain[length++] = *at;
    }
    plain[length] = '\0';
    return units_parse_fixed(plain, decimals, value) != NULL;
}
