#include "import/cells.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xc2\xa0"

char cells_delimiter(const char *line)
{
    /* Where there are semicolons or tabs, commas are decimal points. */
    if (strchr(line, ';'))
        return ';';
    return strchr(line, '\t') && !strstr(line, ", ") ? '\t' : ',';
}

void cells_split(struct cells *cells, const char *line, char delimiter)
{
    char *to = buffer_reserve(&cells->text, strlen(line));
    char *cell = to;
    bool quoted = false;

    cells->list.count = 0;
    for (const char *from = line;; from++) {
        if (*from == '"' && quoted && from[1] == '"') {
            *to++ = *from++;
        } else if (*from == '"') {
            quoted = !quoted;
        } else if (*from == NO_BREAK_SPACE[0] && from[1] == NO_BREAK_SPACE[1]) {
            *to++ = ' ';
            from++;
        } else if (*from && (quoted || *from != delimiter)) {
            *to++ = *from;
        } else {
            *to++ = '\0';
            ARRAY_PUSH(cells->list, text_trim(cell));
            cell = to;
            if (!*from)
                return;
        }
    }
}

void cells_free(struct cells *cells)
{
    free(cells->list.at);
    buffer_free(&cells->text);
}

bool cell_is_unknown(const char *cell)
{
    static const char *const words[] = {
        "", "-", "?", "N/A", "#N/A", "NA", "null", "NaN", "ERR!", "Not Supported", "Unknown Error"};

    for (size_t i = 0; !isdigit((unsigned char)*cell) && i < LENGTH(words); i++) {
        if (strcasecmp(cell, words[i]) == 0)
            return true;
    }
    return *cell == '[';
}

/* How many of the metric's unit one `unit` is, or 0 if it measures something else. */
static double unit_size(enum metric metric, const char *unit)
{
    /* nvidia-smi's MB are MiB. */
    static const struct {
        const char *name, *of;
        double size;
    } units[] = {{"MiB", "B", MIB}, {"MB", "B", MIB},     {"GiB", "B", GIB},
                 {"C", "°C", 1},    {"MB/s", "B/s", MIB}, {"mW", "W", 1e-3}};

    if (!*unit || text_equal(unit, metric_table[metric].unit))
        return 1;
    for (size_t i = 0; i < LENGTH(units); i++) {
        if (text_equal(unit, units[i].name) && text_equal(metric_table[metric].unit, units[i].of))
            return units[i].size;
    }
    return 0;
}

/* MiB and MHz are whole numbers, so in "32,768" or "32.768" the mark only groups digits. */
static const char *parse_grouped(const char *cell, int64_t *millionths)
{
    const char *end = cell + strspn(cell, DIGITS);
    int64_t total = strtoll(cell, NULL, 10);

    if (end == cell || end - cell > 3)
        return NULL;
    int groups = 0;
    for (; groups < 3 && *end && strchr(",. '", *end) && strspn(end + 1, DIGITS) == 3; groups++) {
        total = total * 1000 + strtoll(end + 1, NULL, 10);
        end += 4;
    }
    *millionths = total * 1000000;
    return groups ? end : NULL;
}

bool cell_read(const char *cell, enum metric metric, const char *usual_unit, struct reading *out)
{
    int64_t millionths;
    const char *unit = NULL;

    if (cell_is_unknown(cell))
        return true;
    if (text_equal(usual_unit, "MiB") || text_equal(usual_unit, "MHz"))
        unit = parse_grouped(cell, &millionths);
    if (!unit)
        unit = units_parse_fixed(cell, 6, &millionths);
    if (!unit)
        return false;
    unit += strspn(unit, " ");

    double size = unit_size(metric, *unit ? unit : usual_unit);
    if (size == 0 || (millionths < 0 && metric != METRIC_TEMP))
        return false;
    reading_put(out, metric, (double)millionths / 1e6 * size);
    return true;
}

bool cell_looks_cut(const char *cell, const char *before)
{
    if (!*before)
        return false;
    if (!isdigit((unsigned char)*before) || (*cell && !isdigit((unsigned char)*cell)))
        return strlen(cell) < strlen(before) && text_after(before, cell);

    /* What follows the first digits keeps its length from row to row. With nothing there, fewer
     * digits are all there is to go by. */
    const char *tail = cell + strspn(cell, DIGITS), *tail_before = before + strspn(before, DIGITS);
    return *tail_before ? strlen(tail) < strlen(tail_before) : strlen(cell) < strlen(before);
}
