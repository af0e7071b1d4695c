/* Collects the result's notes. A note that repeats an earlier one is dropped, and past a limit the
 * notes with one code are replaced by a count, so that no kind of note can crowd out another. */
#pragma once

#include "analysis/result/result.h"

struct notes {
    struct sink sink; /* takes notes, and ignores everything else */
    struct result *result;
    bool from_files; /* set while the notes come from the input, whose codes may be anything */
    struct map seen;
    struct names codes;
    ARRAY(int64_t) counts; /* by code */
};

void notes_init(struct notes *notes, struct result *result);

/* Drops the notes that a finding replaces, applies the limit for each code, and frees the
 * collector. */
void notes_finish(struct notes *notes);
