/* Finds a steady period among the dips in one job's work on a GPU, in bounded memory.
 *
 * Short dips may come at random between long, regular ones. So there is a class for each power of
 * two of length, which has all the dips that are at least so long. Each class is judged in blocks
 * of a few dozen dips, and the blocks that keep one period are joined. */
#pragma once

#include "analysis/trends/pause.h"

/* Zeroed, it has no dips. */
struct periodicity {
    ARRAY(struct dip_class) classes;
    struct pause latest; /* held back, since the next dip may be a part of it */
};

void periodicity_add(struct periodicity *periodicity, const struct pause *dip);

/* The costliest series of regular dips so far. It has no dips if there is none. */
struct periodic_stall periodicity_find(const struct periodicity *periodicity);

/* Leaves it with no dips. */
void periodicity_clear(struct periodicity *periodicity);
