/* The checks of `diff --fail-if`: whether a figure has grown past its limit. */
#pragma once

#include "analysis/diff/side.h"

enum gate_figure { GATE_STEP_TIME, GATE_STEP_ENERGY, GATE_TIME, GATE_ENERGY, GATE_FIGURES };

enum gate_outcome { GATE_PASSES, GATE_INCONCLUSIVE, GATE_FAILS };

struct gate_check {
    enum gate_figure figure;
    double limit; /* a relative change, as in struct change */

    /* The rest is set by gate_judge(). */
    enum gate_outcome outcome;
    char obstacle[200]; /* why nothing could be compared, which fails the check; or empty */
    double values[SIDES];
    struct change change;
    int64_t steps_needed; /* in each job, to settle an inconclusive check; -1 if too many */
};

struct gate {
    ARRAY(struct gate_check) checks; /* free(checks.at) releases them */
};

/* Adds the checks of a text such as "step.time>5%,energy>10%". */
bool gate_parse(struct gate *gate, const char *text, struct error *error);

void gate_judge(struct gate *gate, const struct compared_job jobs[SIDES]);

/* The worst of the checks' outcomes. */
enum gate_outcome gate_outcome(const struct gate *gate);

const char *gate_figure_name(enum gate_figure figure);
const char *gate_outcome_name(enum gate_outcome outcome);
