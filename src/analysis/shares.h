/* Who had a GPU when. Its work is sorted into a few kinds, and time in which several pieces ran is
 * divided equally among them. */
#pragma once

#include "analysis/regression.h"
#include "analysis/specimen.h"

enum {
    SHARE_IDLE,    /* near work, when the clocks are up */
    SHARE_RESTING, /* far from any */
    SHARE_OVERLAP, /* what is drawn on top while several pieces run; its time is theirs too */
    SHARE_SMALL,   /* all the rows that have no kind of their own */
    SHARE_FIRST_ROW,
};

/* The seconds that a kind has had by each time, as a polyline. */
struct curve {
    ARRAY(struct knot {
        int64_t time;
        double seconds;
    })
    knots;
    size_t finger; /* where the last look ended */
};

struct share {
    struct piece piece;
    float seconds;    /* its part of the time that it ran */
    float overlapped; /* of those */
    uint32_t kind;
};

struct shares {
    size_t kinds;
    struct curve curves[UNKNOWNS_MAX];
    double seconds[UNKNOWNS_MAX], all_seconds;
    double overlapped[UNKNOWNS_MAX];      /* each kind's part of SHARE_OVERLAP */
    ARRAY(struct share) list;             /* by start */
    ARRAY(struct interval) spans;         /* in which both the power and the work are known */
    ARRAY(struct power_reading) readings; /* those within them */
};

/* Polls that are more than `longest_wait` apart have a gap between them. */
void shares_make(struct shares *shares, struct specimen *specimen, int64_t longest_wait);
void shares_free(struct shares *shares);

double curve_at(struct curve *curve, int64_t time);
