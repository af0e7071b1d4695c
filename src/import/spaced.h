/* Rows of words under a line of headings, which dmon and HWEnergyTracer both write. */
#pragma once

#include "import/log.h"
#include "import/unit.h"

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
    const struct unit *units[SPACED_COLUMNS_MAX];
    char last_word[32];
};

/* Splits the line into `words` and looks each up. One may state its unit, as "Power(W)" does.
 * `known` ends with a NULL name. */
void spaced_read_headings(struct spaced *table, struct log *log, char *line,
                          const struct spaced_heading *known);

/* A column in a unit that does not suit it is left out, with a note. */
void spaced_set_unit(struct spaced *table, struct log *log, size_t column, const char *unit);

/* Splits the line into `words` and reads its metrics. If it cannot, it tells the log why. */
bool spaced_read_row(struct spaced *table, struct log *log, char *line, struct reading *out);

/* Of the last row; NULL if there is no such heading. */
const char *spaced_word(const struct spaced *table, const char *heading);
