/* Turns the time of each site into the places that findings name. */
#pragma once

#include "analysis/account/lines.h"

struct place_finder {
    struct line_finder lines;
    const char *step_name; /* a range that is no place; or NULL */
    struct map drivers;    /* the functions that launch GPU work or wait for it */
};

/* Call this first, once `lines` has its first three members. */
void places_prepare(struct place_finder *finder);

/* A site's place is its function, or else its range, its operator or its call. In a function that
 * drives the GPU, and at a script's top level, each line is a place of its own. */
struct places places_find(const struct place_finder *finder, enum tally tally);

void places_free(struct place_finder *finder);
