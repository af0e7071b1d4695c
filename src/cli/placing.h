/* What `bind` does before its command, and `--bind` before a recorded one. Whatever goes wrong is a
 * warning, and the job runs as it would have. */
#pragma once

#include "place/binding.h"

struct placing {
    char *const *command; /* NULL in a dry run */
    const char *gpu;      /* an index, a UUID or a PCI address; NULL to choose */
    enum visibility visibility;
    bool dry_run;
    size_t ranks; /* to plan for, in a dry run; 0 for this process alone */
};

/* Returns false only if a dry run could make no plan. */
bool placing_run(const struct placing *placing);
