#include "import/logs/zone.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

static int64_t offset_at(int64_t time)
{
    time_t seconds = time / SECOND;
    struct tm tm;

    return localtime_r(&seconds, &tm) ? tm.tm_gmtoff * SECOND : 0;
}

void zone_find_times(int64_t local, int64_t *earlier, int64_t *later)
{
    /* localtime_r() is slow, and clocks change only on a quarter of an hour. */
    static _Thread_local struct {
        bool filled;
        int64_t quarter, offsets[2];
    } cache;
    int64_t quarter = local - local % (15 * MINUTE);

    if (!cache.filled || cache.quarter != quarter) {
        int64_t before = offset_at(quarter - DAY), after = offset_at(quarter + DAY);
        bool is_before = offset_at(quarter - before) == before;
        bool is_after = offset_at(quarter - after) == after;
        cache.offsets[0] = is_before || !is_after ? before : after;
        cache.offsets[1] = is_after ? after : before;
        cache.quarter = quarter;
        cache.filled = true;
    }
    *earlier = local - cache.offsets[0];
    *later = local - cache.offsets[1];
}

/* Such as "EST5EDT" or "<+03>-3": a name and then an offset. */
static bool is_posix_rule(const char *zone)
{
    const char *at = zone;

    if (*at == '<' && strchr(at, '>'))
        at = strchr(at, '>') + 1;
    else
        while (isalpha((unsigned char)*at))
            at++;
    return at - zone >= 3 && isdigit((unsigned char)at[*at == '+' || *at == '-']);
}

const char *zone_unknown(void)
{
    const char *value = getenv("TZ"), *folder = getenv("TZDIR");
    const char *zone = value ? value + (*value == ':') : "";
    char path[PATH_MAX];
    struct stat status;

    /* UTC is right even where no zones are installed. */
    if (!*zone || strcasecmp(text_basename(zone), "UTC") == 0 || strcasecmp(zone, "GMT") == 0 ||
        is_posix_rule(zone))
        return NULL;
    TEXT_FORMAT(path, "%s/%s",
                *zone == '/'        ? ""
                : folder && *folder ? folder
                                    : "/usr/share/zoneinfo",
                zone);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? NULL : value;
}
