/* Chooses each site's line, and makes the table of lines. */
#pragma once

#include "analysis/account/tallies.h"

struct line_finder {
    const struct sites *sites;
    const struct site_times *times; /* by site */
    struct names *texts;            /* that places and lines will point to */
    struct site_line shallow;       /* see lines_choose_depth() */
};

/* If one line of the user's code gets nearly everything, as a call of trainer.train() does, the
 * lines below it are used in its place. Call this first. */
void lines_choose_depth(struct line_finder *finder);

/* Its file is 0 if the site has no line. */
struct site_line lines_find(const struct line_finder *finder, const struct site *site);

uint64_t lines_key(const struct site_line *line);

/* A copy of the text that lasts as long as the result. */
const char *lines_keep(const struct line_finder *finder, const char *text);

/* A row's figure is unknown unless `known`, a set of enum tally, has its bit. */
void lines_list(const struct line_finder *finder, uint64_t known, struct accounts *accounts);
