/* A *site* is what a report would say of a host's context (hosts.h), or of a launch's stack. Many
 * contexts, of any unit, are one site. */
#pragma once

#include "analysis/account/hosts.h"
#include "analysis/source_line.h"

/* A text is a number in the table's `texts`. The empty text is 0. */
struct site_line {
    uint32_t file, function;
    int32_t line;
    uint32_t callee; /* the library function that it was in */
};

struct site {
    struct site_line own;   /* the innermost frame of the user's code */
    struct site_line deep;  /* the innermost that is of that, or of an ordinary package */
    uint32_t range;         /* the innermost */
    uint32_t operator_name; /* the outermost within that range, which is what the program called */
    uint32_t call;
    uint32_t traits; /* of enum frame_trait: of any frame, but FRAME_WAITS only of the innermost */
    uint32_t state;  /* of a sample: its enum thread_state */
    /* If all that is known is which two calls it lies between: the line that led to the first, in
     * the function in which the line here led to the second. Otherwise 0. */
    int32_t line_before;
};

enum { UNKNOWN_SITE = 0, SITES_MAX = 1 << 17 };

/* Past SITES_MAX, a new site is UNKNOWN_SITE. */
struct sites {
    ARRAY(struct site) list;
    struct map by_hash;
    struct names texts;
};

void sites_init(struct sites *sites);
void sites_free(struct sites *sites);

static inline const char *sites_text(const struct sites *sites, uint32_t text)
{
    return sites->texts.list.at[text];
}

/* The site of each of a unit's contexts, and of each of its stacks. The caller frees both. */
struct unit_sites {
    uint32_t *of_contexts, *of_stacks;
};

struct unit_sites sites_add_unit(struct sites *sites, const struct hosts *hosts,
                                 const struct timeline_tables *tables);

/* The site of a sample that was at this one. */
uint32_t sites_in_state(struct sites *sites, uint32_t site, enum thread_state state);
