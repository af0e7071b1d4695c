/* How long a recording with no command of its own lasts: until a process or an allocation ends, or
 * a file is deleted. Any of the three may be given. */
#pragma once

#include "record/allocation_end.h"

struct lifetime {
    int pid;          /* or 0 */
    int64_t started;  /* that process */
    const char *path; /* or NULL */
    int file;         /* open, so that a later file of that name is not taken for it; or -1 */
    struct allocation_end allocation;
    bool has_ended;
};

/* Each argument may be 0 or NULL. A file that is missing has been deleted. */
struct lifetime lifetime_begin(int pid, const struct allocation *allocation, const char *path);

/* Whether anything was given that could end it. */
bool lifetime_can_end(const struct lifetime *lifetime);

bool lifetime_has_ended(struct lifetime *lifetime);
void lifetime_free(struct lifetime *lifetime);
