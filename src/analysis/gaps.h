/* The idle time between one GPU's pieces of work, and what the host was doing in the long gaps. */
#pragma once

#include "analysis/busy.h"
#include "analysis/ledger.h"
#include "base/clock.h"

/* A shorter gap is the time that it takes to launch something. */
#define GAP_LONG MILLISECOND

enum { DOINGS_MAX = 128 };

/* A range or a call that is long enough to fill much of a long gap. */
struct doing {
    struct interval span;
    int pid;
    struct ledger_row *row;
};

/* Those begun so far that may yet explain a gap; of too many, those that end last. */
struct doings {
    size_t count;
    struct doing at[DOINGS_MAX];
};

void doings_add(struct doings *doings, struct doing doing);

/* Gives its end to one that was added with none. */
void doings_close(struct doings *doings, struct doing doing);

struct gaps {
    int64_t short_count, short_time;
    int64_t long_count, long_time;
    struct interval longest;
};

/* A long gap is added to the `gap_time` of the briefest doing that fills most of it. */
void gaps_add(struct gaps *gaps, struct interval gap, struct doings *doings, int pid);
