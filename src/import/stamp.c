#include "import/stamp.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "model/metric.h"

#define DIGITS "0123456789"

enum { TEXT_MAX = 96, OTHER_WORDS_MAX = 5, FIRST_YEAR = 1971, LAST_YEAR = 2110 };

/* What a text holds, in whatever order. */
struct pieces {
    bool has_time, has_zone, afternoon, morning;
    int64_t time_of_day, wrap;
    int64_t zone;       /* east of UTC */
    int month, weekday; /* from their names, counting from 1; or 0 */
    long numbers[3];
    size_t digits[3];
    size_t count;
    bool dotted;
    int other_words;
};

static int find_name(const char *names, const char *word)
{
    for (const char *name = names; *name; name += 3) {
        if (strncasecmp(name, word, 3) == 0)
            return (int)(name - names) / 3 + 1;
    }
    return 0;
}

static bool is_word(const char *word, size_t length, const char *wanted)
{
    return length == strlen(wanted) && strncasecmp(word, wanted, length) == 0;
}

static const char *take_zone(const char *at, struct pieces *pieces)
{
    const char *sign = at + (*at == ' ');
    size_t digits = *sign == '+' || *sign == '-' ? strspn(sign + 1, DIGITS) : 0;
    char *end;

    if (digits != 2 && digits != 4)
        return at;
    long number = strtol(sign + 1, &end, 10);
    long minutes = digits == 4 ? number / 100 * 60 + number % 100 : number * 60;
    if (digits == 2 && *end == ':' && strspn(end + 1, DIGITS) == 2)
        minutes += strtol(end + 1, &end, 10);
    pieces->zone = (*sign == '-' ? -minutes : minutes) * MINUTE;
    pieces->has_zone = true;
    return end;
}

static const char *take_word(const char *at, struct pieces *pieces)
{
    size_t length = 0;
    while (isalpha((unsigned char)at[length]))
        length++;
    int month = length < 3 ? 0 : find_name("janfebmaraprmayjunjulaugsepoctnovdec", at);
    int weekday = length < 3 ? 0 : find_name("sunmontuewedthufrisat", at);

    if (month && pieces->month)
        pieces->other_words++; /* "mar" is also Tuesday, in Spanish and French. */
    if (month)
        pieces->month = month;
    else if (weekday)
        pieces->weekday = weekday;
    else if (is_word(at, length, "AM"))
        pieces->morning = true;
    else if (is_word(at, length, "PM"))
        pieces->afternoon = true;
    else if (is_word(at, length, "Z") || is_word(at, length, "UTC") || is_word(at, length, "GMT"))
        pieces->has_zone = true;
    else if (!is_word(at, length, "T"))
        pieces->other_words++;
    return pieces->has_time ? take_zone(at + length, pieces) : at + length;
}

/* H:MM, H:MM:SS.fff, or the MM:SS.f to which spreadsheets shorten a time with a fraction. */
static const char *take_time(const char *at, struct pieces *pieces)
{
    long first = strtol(at, NULL, 10);
    int64_t second, third = 0;

    at = units_parse_fixed(strchr(at, ':') + 1, 9, &second);
    bool shortened = at && *at != ':' && at[-3] != ':';
    if (at && *at == ':')
        at = units_parse_fixed(at + 1, 9, &third);
    if (!at || pieces->has_time || first > (shortened ? 59 : 24) || second < 0 ||
        second >= MINUTE || third < 0 || third >= MINUTE + SECOND)
        return NULL;
    pieces->has_time = true;
    pieces->wrap = shortened ? HOUR : DAY;
    pieces->time_of_day = shortened ? first * MINUTE + second : first * HOUR + second * 60 + third;
    return take_zone(at, pieces);
}

static const char *take_number(const char *at, struct pieces *pieces)
{
    size_t digits = strspn(at, DIGITS);

    if (digits <= 2 && at[digits] == ':' && strspn(at + digits + 1, DIGITS) == 2)
        return take_time(at, pieces);
    if (pieces->count == LENGTH(pieces->numbers) || digits > 8)
        return NULL;
    pieces->digits[pieces->count] = digits;
    pieces->numbers[pieces->count++] = strtol(at, NULL, 10);
    pieces->dotted |= at[digits] == '.';
    return at + digits;
}

struct date {
    long year, month, day;
};

static bool is_possible(struct date date, int weekday)
{
    if (date.year < FIRST_YEAR || date.year > LAST_YEAR || date.month < 1 || date.month > 12 ||
        date.day < 1 || date.day > 31)
        return false;
    struct tm tm = {
        .tm_year = (int)date.year - 1900, .tm_mon = (int)date.month - 1, .tm_mday = (int)date.day};
    timegm(&tm);
    return tm.tm_mday == date.day && (!weekday || tm.tm_wday == weekday - 1);
}

/* Returns how many dates the pieces can mean, the likelier first. */
static size_t find_dates(const struct pieces *pieces, struct date dates[2])
{
    const long *n = pieces->numbers;
    long last_as_year = pieces->digits[2] == 2 ? 2000 + n[2] : n[2];
    size_t count = 0;

    if (pieces->month && pieces->count == 2) {
        bool year_first = pieces->digits[0] == 4;
        long year = n[!year_first];
        dates[0] = (struct date){year < 100 ? 2000 + year : year, pieces->month, n[year_first]};
    } else if (pieces->count == 1 && pieces->digits[0] == 8) {
        dates[0] = (struct date){n[0] / 10000, n[0] / 100 % 100, n[0] % 100};
    } else if (pieces->count == 3 && pieces->digits[0] == 4) {
        dates[0] = (struct date){n[0], n[1], n[2]};
    } else if (pieces->count == 3) {
        struct date month_first = {last_as_year, n[0], n[1]},
                    day_first = {last_as_year, n[1], n[0]};
        if (!pieces->dotted && is_possible(month_first, pieces->weekday))
            dates[count++] = month_first;
        if (is_possible(day_first, pieces->weekday))
            dates[count++] = day_first;
        return count;
    } else {
        return 0;
    }
    return is_possible(dates[0], 0);
}

/* The start of an hour of local time, by summer time and by winter time; the same unless it
 * happens twice. mktime() is slow, and a log asks about one hour many times over. */
static void find_local_hour(struct date date, int hour, int64_t starts[2])
{
    static _Thread_local struct {
        long key;
        int64_t starts[2];
    } cache;
    long key = ((date.year * 16 + date.month) * 32 + date.day) * 32 + hour;

    for (int i = 0; key != cache.key && i < 2; i++) {
        const struct tm wanted = {.tm_year = (int)date.year - 1900,
                                  .tm_mon = (int)date.month - 1,
                                  .tm_mday = (int)date.day,
                                  .tm_hour = hour,
                                  .tm_isdst = -1};
        struct tm tm = wanted;
        tm.tm_isdst = !i;
        time_t start = mktime(&tm);
        if (tm.tm_hour != hour || tm.tm_min != 0) {
            tm = wanted;
            start = mktime(&tm);
        }
        cache.starts[i] = start * SECOND;
    }
    cache.key = key;
    memcpy(starts, cache.starts, sizeof cache.starts);
}

static void place(const struct pieces *pieces, struct date date, int64_t times[2])
{
    struct tm midnight = {
        .tm_year = (int)date.year - 1900, .tm_mon = (int)date.month - 1, .tm_mday = (int)date.day};

    if (pieces->has_zone) {
        times[0] = times[1] = timegm(&midnight) * SECOND + pieces->time_of_day - pieces->zone;
        return;
    }
    find_local_hour(date, (int)(pieces->time_of_day / HOUR), times);
    times[0] += pieces->time_of_day % HOUR;
    times[1] += pieces->time_of_day % HOUR;
}

static bool parse_epoch(const char *text, struct stamp *stamp)
{
    size_t digits = strspn(text, DIGITS);
    const char *end = digits == 10 || digits == 13 || digits == 19
                          ? units_parse_fixed(text, 19 - (int)digits, &stamp->time)
                          : NULL;
    if (!end || *end || stamp->time >= TIME_MAX)
        return false;
    *stamp = (struct stamp){stamp->time, stamp->time, 0};
    return true;
}

enum stamp_parts stamp_parse(const char *text, struct stamp *stamp)
{
    struct pieces pieces = {0};
    struct date dates[2];
    int64_t times[2], others[2];

    if (strlen(text) > TEXT_MAX)
        return STAMP_NONE;
    if (parse_epoch(text, stamp))
        return STAMP_BOTH;
    for (const char *at = text; *at;) {
        at = isdigit((unsigned char)*at)   ? take_number(at, &pieces)
             : isalpha((unsigned char)*at) ? take_word(at, &pieces)
                                           : at + 1;
        if (!at || pieces.other_words > OTHER_WORDS_MAX)
            return STAMP_NONE;
    }
    if (pieces.morning || pieces.afternoon)
        pieces.time_of_day = pieces.time_of_day % (12 * HOUR) + pieces.afternoon * (12 * HOUR);

    size_t count = find_dates(&pieces, dates);
    if (!pieces.has_time)
        return count && !pieces.other_words ? STAMP_DATE : STAMP_NONE;
    /* Where the month has a foreign name, the time of day still orders the samples. */
    bool foreign = pieces.count == 2 && (pieces.digits[0] == 4 || pieces.digits[1] == 4) &&
                   pieces.other_words > (pieces.month != 0) && !(pieces.month && pieces.weekday);
    if (foreign || (pieces.count == 0 && !pieces.month)) {
        *stamp = (struct stamp){pieces.time_of_day, pieces.time_of_day, pieces.wrap};
        return STAMP_TIME;
    }
    if (count == 0 || pieces.wrap != DAY)
        return STAMP_NONE;
    place(&pieces, dates[0], times);
    if (count == 2)
        place(&pieces, dates[1], others);
    *stamp = (struct stamp){times[0], count == 2 ? others[0] : times[1], 0};
    return STAMP_BOTH;
}

int64_t stamp_since(struct stamp stamp, int64_t earlier)
{
    int64_t wait = stamp.time == UNKNOWN || earlier == UNKNOWN ? 0 : stamp.time - earlier;
    return wait < -stamp.wrap / 2 ? wait + stamp.wrap : wait;
}
