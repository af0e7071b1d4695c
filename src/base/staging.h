/* Writes an output atomically. The file is written in a private folder beside its destination, and
 * renamed only when it is complete, so a failure leaves no partial file and keeps any earlier one.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/output.h"

struct staging {
    const char *name;      /* as the user gave it */
    char path[PATH_MAX];   /* where to write; other files may be put beside it */
    char folder[PATH_MAX]; /* empty for a stream, which is written in place */
    mode_t mode_limit;
};

/* Only one staging may be active at a time. Call staging_end() even if this fails. */
bool staging_begin(struct staging *staging, const char *name, struct error *error);

/* The output will be no more readable than this input, which may be "-". */
void staging_limit_mode(struct staging *staging, const char *input);

/* Opens `path`, as an output whose errors give the user's name for it. */
void staging_open(const struct staging *staging, struct output *output);

/* Renames the staged files into place. An existing file is replaced if `overwrite`, and otherwise
 * moved aside with a line in `warnings`. */
bool staging_commit(struct staging *staging, bool overwrite, struct buffer *warnings,
                    struct error *error);

/* Removes whatever was not committed. */
void staging_end(struct staging *staging);
