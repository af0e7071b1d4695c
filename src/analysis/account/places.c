#include "analysis/account/places.h"

#include <string.h>

#include "analysis/stats/sums.h"
#include "base/symbol.h"
#include "base/text.h"

/* The shares of a place for what it was in to be named: the first thing, and further calls. */
#define DETAIL_SHARE 0.33
#define FURTHER_CALL_SHARE 0.1
#define FURTHER_LINE_SHARE 0.2

enum { DETAILS_MAX = 3, NAME_WIDTH = 64 };

static uint64_t function_key(struct site_line line)
{
    line.line = 0;
    return lines_key(&line);
}

void places_prepare(struct place_finder *finder)
{
    const struct sites *sites = finder->lines.sites;

    lines_choose_depth(&finder->lines);
    for (size_t i = 0; i < sites->list.count; i++) {
        struct site_line line = lines_find(&finder->lines, &sites->list.at[i]);
        const int64_t *times = finder->lines.times[i].of;
        if (times[TALLY_GPU] || times[TALLY_SYNC] ||
            text_equal(sites_text(sites, line.function), "<module>"))
            map_get_or_add(&finder->drivers, function_key(line));
    }
}

/* The sites that have one place, or one part of a place. */
struct group {
    struct site_line line; /* its `line` is 0 for a whole function */
    int32_t line_before;   /* as in struct site */
    uint32_t name;         /* if there is no line */
    uint32_t under;        /* of a detail that is a call: the operator of its longest site... */
    int64_t time_under;    /* ...and that site's time */
    bool is_call;
    int64_t time, count, waiting;
    int64_t in_state[THREAD_STATES];
    const struct sites *sites;
};

struct groups {
    ARRAY(struct group) list; /* the longest first */
    int64_t time;
};

static uint64_t group_key(const struct group *group)
{
    return map_mix(lines_key(&group->line), map_key((int32_t)group->name, group->line_before));
}

/* 0 if the site's range is a step, or it has none. */
static uint32_t range_of(const struct place_finder *finder, const struct site *site)
{
    const char *range = sites_text(finder->lines.sites, site->range);
    const char *number = finder->step_name ? text_after(range, finder->step_name) : NULL;

    return number && !number[strspn(number, STEP_NUMBER_CHARACTERS)] ? 0 : site->range;
}

static struct group place_of(const struct place_finder *finder, const struct site *site)
{
    struct group place = {lines_find(&finder->lines, site), .line_before = site->line_before};

    if (!place.line.file)
        place.name = range_of(finder, site) ? site->range
                     : site->operator_name  ? site->operator_name
                                            : site->call;
    else if (!place.line_before && !map_find(&finder->drivers, function_key(place.line)))
        place.line.line = 0;
    return place;
}

/* The ways in which sites are grouped. All but the first divide one place. */
enum grouping { BY_PLACE, BY_LINE, BY_RANGE, BY_CALL, BY_CALLEE };

static struct group part_of(const struct place_finder *finder, const struct site *site,
                            const struct group *place, enum grouping grouping)
{
    uint32_t operator_name = site->operator_name == place->name ? 0 : site->operator_name;

    if (grouping == BY_PLACE)
        return *place;
    if (grouping == BY_LINE)
        return (struct group){.line = lines_find(&finder->lines, site)};
    if (grouping == BY_RANGE)
        return (struct group){.name = site->traits & FRAME_IN_STACK ? range_of(finder, site) : 0};
    if (grouping == BY_CALL && site->call && site->call != place->name)
        return (struct group){.name = site->call, .under = operator_name, .is_call = true};
    return (struct group){.name = operator_name ? operator_name : place->line.callee};
}

static void add_site(struct group *group, uint32_t under, const struct site *site,
                     const int64_t *tallies, enum tally tally)
{
    int64_t time = tallies[tally];

    if (time > group->time_under) {
        group->under = under;
        group->time_under = time;
    }
    add_saturating(&group->time, time);
    add_saturating(&group->waiting, site->traits & FRAME_WAITS ? time : 0);
    add_saturating(&group->in_state[site->state], time);
    group->count += tallies[TALLY_BLOCKING_CALLS];
}

/* Ties go by the texts, since their numbers depend on the order of the input. */
static int compare_groups(const void *a, const void *b)
{
    const struct group *x = a, *y = b;
    const uint32_t texts[][2] = {
        {x->name, y->name}, {x->line.file, y->line.file}, {x->line.function, y->line.function}};

    if (x->time != y->time)
        return x->time < y->time ? 1 : -1;
    for (size_t i = 0; i < LENGTH(texts); i++) {
        if (texts[i][0] != texts[i][1])
            return strcmp(sites_text(x->sites, texts[i][0]), sites_text(x->sites, texts[i][1]));
    }
    if (x->line.line != y->line.line)
        return x->line.line < y->line.line ? -1 : 1;
    return (x->line_before > y->line_before) - (x->line_before < y->line_before);
}

/* `within` is the place to divide, or NULL. The caller frees list.at. */
static struct groups make_groups(const struct place_finder *finder, enum tally tally,
                                 const struct group *within, enum grouping grouping)
{
    const struct sites *sites = finder->lines.sites;
    struct groups groups = {0};
    struct map counts = {0};

    ARRAY_RESERVE(groups.list, 1);
    for (size_t i = 0; i < sites->list.count; i++) {
        if (finder->lines.times[i].of[tally] == 0)
            continue;
        struct group place = place_of(finder, &sites->list.at[i]);
        struct group part = part_of(finder, &sites->list.at[i], &place, grouping);
        if (within && (group_key(&place) != group_key(within) || (!part.name && !part.line.file)))
            continue;
        int64_t *count = map_get_or_add(&counts, group_key(&part));
        if (*count == 0) {
            part.sites = sites;
            ARRAY_PUSH(groups.list, part);
            *count = (int64_t)groups.list.count;
        }
        add_site(&groups.list.at[*count - 1], part.under, &sites->list.at[i],
                 finder->lines.times[i].of, tally);
    }
    map_free(&counts);
    qsort(groups.list.at, groups.list.count, sizeof *groups.list.at, compare_groups);
    FOR_EACH(group, groups.list)
        add_saturating(&groups.time, MAX(group->time, 0));
    return groups;
}

static void add_name(struct buffer *out, const struct place_finder *finder, uint32_t text)
{
    symbol_add_short(out, sites_text(finder->lines.sites, text), NAME_WIDTH);
}

static bool has_share(const struct group *part, const struct group *place, double share)
{
    return (double)part->time >= share * (double)place->time;
}

/* Appends what the place was in: calls, a library's function, or an operator. Returns whether any
 * was large enough to name. */
static bool add_details(const struct place_finder *finder, const struct group *place,
                        enum tally tally, enum grouping grouping, struct buffer *out)
{
    struct groups details = make_groups(finder, tally, place, grouping);
    size_t named = 0;

    while (
        named < MIN(details.list.count, DETAILS_MAX) &&
        has_share(&details.list.at[named], place,
                  details.list.at[named].is_call && named > 0 ? FURTHER_CALL_SHARE : DETAIL_SHARE))
        named++;
    for (size_t i = 0; i < named; i++) {
        const struct group *detail = &details.list.at[i];
        buffer_add_text(out, i > 0                            ? (i + 1 < named ? ", " : " and ")
                             : detail->time < place->time / 2 ? ", partly in "
                                                              : ", in ");
        add_name(out, finder, detail->name);
        if (named == 1 && detail->under && detail->time_under > detail->time / 2) {
            buffer_add_text(out, " under ");
            add_name(out, finder, detail->under);
        }
    }
    free(details.list.at);
    return named > 0;
}

/* Appends " (train.py:20, 24)", and returns the line that took longest. */
static int add_lines(const struct place_finder *finder, const struct group *place, enum tally tally,
                     struct buffer *out)
{
    struct groups lines = make_groups(finder, tally, place, BY_LINE);
    int longest = lines.list.count > 0 ? lines.list.at[0].line.line : -1;

    buffer_add_text(out, " (");
    text_add_printable(out, text_basename(sites_text(finder->lines.sites, place->line.file)),
                       NAME_WIDTH);
    if (place->line_before && longest <= 0)
        buffer_add_text(out, ", between two calls");
    else if (place->line_before == longest)
        buffer_printf(out, ", between calls on line %d", longest);
    else if (place->line_before)
        buffer_printf(out, ", between the calls on lines %d and %d", place->line_before, longest);
    else if (longest > 0)
        buffer_printf(out, ":%d", longest);
    for (size_t i = 1; i < MIN(lines.list.count, DETAILS_MAX); i++) {
        if (has_share(&lines.list.at[i], place, FURTHER_LINE_SHARE))
            buffer_printf(out, ", %d", lines.list.at[i].line.line);
    }
    buffer_add_char(out, ')');
    free(lines.list.at);
    return longest;
}

/* The range that the program put round most of a sampled place, or 0. */
static uint32_t find_range(const struct place_finder *finder, const struct group *place,
                           enum tally tally)
{
    struct groups ranges = make_groups(finder, tally, place, BY_RANGE);
    uint32_t range =
        ranges.list.count > 0 && has_share(ranges.list.at, place, 0.5) ? ranges.list.at[0].name : 0;

    free(ranges.list.at);
    return range;
}

static const char *keep(const struct place_finder *finder, uint32_t text)
{
    return lines_keep(&finder->lines, sites_text(finder->lines.sites, text));
}

static struct place describe(const struct place_finder *finder, const struct group *group,
                             enum tally tally, int64_t all)
{
    const struct site_line *line = &group->line;
    uint32_t name = line->file ? find_range(finder, group, tally) : group->name;
    struct place place = {keep(finder, name ? name : line->function),
                          .share = (double)group->time / (double)all, .count = group->count,
                          .is_waiting = group->waiting > group->time / 2,
                          .is_between_calls = group->line_before};
    struct buffer text = {0};

    add_name(&text, finder, name);
    if (line->file) {
        place.file = keep(finder, line->file);
        place.function = keep(finder, line->function);
        buffer_add_text(&text, name ? ": " : "");
        add_name(&text, finder, line->function);
        place.line = add_lines(finder, group, tally, &text);
    }
    if (!add_details(finder, group, tally, BY_CALL, &text))
        add_details(finder, group, tally, BY_CALLEE, &text);
    for (enum thread_state state = THREAD_COMPUTING; state < THREAD_STATES; state++)
        place.state = group->in_state[state] > group->time / 2 ? state : place.state;
    if (place.state && tally != TALLY_CORE_WAIT)
        buffer_printf(&text, ", %s", thread_states[place.state].words);
    place.description = lines_keep(&finder->lines, buffer_text(&text));
    buffer_free(&text);
    return place;
}

struct places places_find(const struct place_finder *finder, enum tally tally)
{
    struct groups groups = make_groups(finder, tally, NULL, BY_PLACE);
    struct places places = {0};

    FOR_EACH(group, groups.list) {
        if (group->time <= 0)
            break;
        if (!group->name && !group->line.file)
            places.untraced_share = (double)group->time / (double)groups.time;
        else if (places.count < PLACES_MAX)
            places.at[places.count++] = describe(finder, group, tally, groups.time);
    }
    free(groups.list.at);
    return places;
}

void places_free(struct place_finder *finder)
{
    map_free(&finder->drivers);
}
