/* What a launcher puts before each line, to say which of its processes wrote it. */
#pragma once

#include <stdbool.h>

struct prefix {
    char process[160]; /* the same on all of one process's lines, and on no other's */
    char place[72];    /* "rank3", a pod or a container, of which a host may have several */
    char host[72];
    bool doubtful; /* a bare word, as in "node1: ", with which any program's line may begin */
};

/* Returns the rest of the line, or NULL if it has no prefix. Launchers may be nested. */
char *prefix_parse(char *line, struct prefix *prefix);
