/* Strings that a job registers once and then names by their address. Each content is kept once, for
 * the life of the process, up to a limit. */
#pragma once

struct kept {
    struct kept *_Atomic next;
    _Atomic unsigned domain; /* for whoever uses it as one; 0 at first */
    char text[];
};

/* Never NULL: past the limit, all strings are "(other)". */
struct kept *kept_string(const char *text);
