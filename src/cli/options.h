/* A command's options, as a table. Each row gives an option's entry for getopt, its line in --help,
 * and the variable that receives its value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

struct option_values {
    ARRAY(const char *) list;
};

struct option_row {
    /* As --help shows it: "-o, --output FILE", "-j N" or "--json". It takes a value if a word
     * follows the names. */
    const char *syntax;
    const char *help; /* may have line breaks; NULL hides the option */

    bool *flag; /* is set if the option is given, whatever else the row has */

    /* At most one of these. */
    const char **text;
    struct option_values *values; /* of an option that may be repeated; the caller frees them */
    size_t *count;                /* a whole number from `least` up */
    int *integer;                 /* the same, clamped to INT_MAX */
    double *rate;                 /* a number from 0 up */
    int64_t *duration;            /* in ns; a number with no unit is in `unit`s */
    int64_t *interval;            /* the same, and at least 0.1 ms */
    bool *toggle;                 /* true, unless the option is followed by "=false" */
    int *choice;                  /* is set to `chosen` */

    int least, chosen;
    int64_t unit; /* in ns; 0 for seconds */
};

struct command_syntax {
    const char *help; /* what --help prints before the options */
    const struct option_row *options;
    size_t option_count;
    bool takes_command; /* option parsing stops at the first word that is not an option */
    /* If not NULL, this gets the options of other tools, and as in nsys a toggle's "true" or
     * "false" may be a word of its own. It needs `takes_command`. */
    struct foreign_line *foreign;
};

/* For a struct command_syntax, from an array of rows. */
#define OPTIONS(rows) .options = (rows), .option_count = sizeof(rows) / sizeof(rows)[0]

/* Stores the options' values. `argv` starts at the command's name, and may be reordered. Returns
 * the other words, which end with NULL. For --help or a usage error, it exits. */
char **options_parse(int argc, char **argv, const struct command_syntax *syntax);

/* Reads a value as a row's `interval` does, or exits with a usage error. */
int64_t options_interval(const char *option, const char *text, int64_t unit);
