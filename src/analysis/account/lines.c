#include "analysis/account/lines.h"

#include <string.h>

#include "analysis/stats/sums.h"

#define NEARLY_EVERYTHING 0.8

enum { LINES_MAX = 1000 };

uint64_t lines_key(const struct site_line *line)
{
    return map_mix(map_mix(map_mix(1, line->file), line->function), (uint32_t)line->line);
}

static int64_t weight_of(const struct site_times *times)
{
    int64_t weight = times->of[TALLY_GPU];

    add_saturating(&weight, times->of[TALLY_IDLE]);
    add_saturating(&weight, times->of[TALLY_CPU]);
    return weight;
}

void lines_choose_depth(struct line_finder *finder)
{
    struct map weights = {0};
    int64_t all = 0;

    for (size_t i = 0; i < finder->sites->list.count; i++) {
        const struct site_line *own = &finder->sites->list.at[i].own;
        add_saturating(map_get_or_add(&weights, lines_key(own)), weight_of(&finder->times[i]));
        add_saturating(&all, own->file ? weight_of(&finder->times[i]) : 0);
    }
    FOR_EACH(site, finder->sites->list) {
        if (site->own.file && all > 0 &&
            (double)*map_find(&weights, lines_key(&site->own)) >= NEARLY_EVERYTHING * (double)all)
            finder->shallow = site->own;
    }
    map_free(&weights);
}

struct site_line lines_find(const struct line_finder *finder, const struct site *site)
{
    bool goes_deeper = !site->own.file || lines_key(&site->own) == lines_key(&finder->shallow);
    return goes_deeper ? site->deep : site->own;
}

const char *lines_keep(const struct line_finder *finder, const char *text)
{
    uint32_t number = names_add(finder->texts, text);
    return finder->texts->list.at[number];
}

static int compare_sums(int64_t a, int64_t b, int64_t c, int64_t d)
{
    double first = (double)a + (double)b, second = (double)c + (double)d;
    return (first < second) - (first > second);
}

static int compare_lines(const void *a, const void *b)
{
    const struct line_result *x = a, *y = b;
    int order = compare_sums(x->gpu_time, x->idle_time, y->gpu_time, y->idle_time);

    order = order ? order : compare_sums(x->cpu_time, x->wait_time, y->cpu_time, y->wait_time);
    order = order ? order : strcmp(x->file, y->file);
    order = order ? order : (x->line > y->line) - (x->line < y->line);
    return order ? order : strcmp(x->function, y->function);
}

struct line_sums {
    struct site_line line;
    struct site_times times;
    int64_t waits[THREAD_STATES];
};

static int64_t figure(const struct line_sums *sums, uint64_t known, enum tally tally)
{
    return known >> tally & 1 ? sums->times.of[tally] : -1;
}

static struct line_result make_row(const struct line_finder *finder, const struct line_sums *sums,
                                   uint64_t known)
{
    struct line_result row = {lines_keep(finder, sites_text(finder->sites, sums->line.file)),
                              lines_keep(finder, sites_text(finder->sites, sums->line.function)),
                              sums->line.line,
                              figure(sums, known, TALLY_GPU),
                              figure(sums, known, TALLY_IDLE),
                              figure(sums, known, TALLY_SYNC),
                              figure(sums, known, TALLY_CPU),
                              figure(sums, known, TALLY_WAIT),
                              THREAD_UNSAMPLED};

    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        row.waits_in = sums->waits[state] > sums->waits[row.waits_in] ? state : row.waits_in;
    return row;
}

/* The time between two calls is on no line that is known. */
void lines_list(const struct line_finder *finder, uint64_t known, struct accounts *accounts)
{
    ARRAY(struct line_sums) lines = {0};
    struct map counts = {0};

    for (size_t i = 0; i < finder->sites->list.count; i++) {
        const struct site *site = &finder->sites->list.at[i];
        struct site_line line = lines_find(finder, site);
        const int64_t *times = finder->times[i].of;
        if (!line.file || site->line_before ||
            !(weight_of(&finder->times[i]) || times[TALLY_SYNC] || times[TALLY_WAIT]))
            continue;
        int64_t *count = map_get_or_add(&counts, lines_key(&line));
        *count = *count ? *count : (int64_t)lines.count + 1;
        ARRAY_EXTEND(lines, *count - 1);
        struct line_sums *sums = &lines.at[*count - 1];
        sums->line = line;
        for (enum tally tally = TALLY_GPU; tally <= TALLY_WAIT; tally++)
            add_saturating(&sums->times.of[tally], times[tally]);
        add_saturating(&sums->waits[site->state], times[TALLY_WAIT]);
    }
    FOR_EACH(sums, lines)
        ARRAY_PUSH(accounts->lines, make_row(finder, sums, known));
    if (accounts->lines.at)
        qsort(accounts->lines.at, accounts->lines.count, sizeof *accounts->lines.at, compare_lines);
    accounts->lines.count = MIN(accounts->lines.count, LINES_MAX);
    free(lines.at);
    map_free(&counts);
}
