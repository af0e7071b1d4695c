/* Rows of words under a line of headings, which dmon and HWEnergyTracer both write. */
#pragma once

#include "import/log.h"

enum { SPACED_COLUMNS_MAX = 128 };

struct spaced_heading {
    const char *name;
    enum metric metric;
    const char *unit;
};

struct spaced {
    size_t count; /* 0 until there has been a line of headings */
    char *words[SPACED_COLUMNS_MAX + 1];
    const struct spaced_heading *headings[SPACED_COLUMNS_MAX]; /* NULL for an unknown one */
    char last_word[32];
};

/* Splits the line into `words` and looks each up. `known` ends with a NULL name. */
void spaced_read_headings(struct spaced *table, char *line, const struct spaced_heading *known);

/* Splits the line into `words` and reads its metrics. If it cannot, it tells the log why. */
bool spaced_read_row(struct spaced *table, struct log *log, char *line, struct reading *out);

/* Of the last row; NULL if there is no such heading. */
const char *spaced_word(const struct spaced *table, const char *heading);
