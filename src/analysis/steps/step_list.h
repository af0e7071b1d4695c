/* Sorts a job's steps into warm-up, steady steps and a stub, and finds the span to judge. */
#pragma once

#include "analysis/result/steps.h"
#include "analysis/stats/time_log.h"

/* The steps as they were found: in order, and not overlapping. Zero it, and set the log's spool. */
struct step_spans {
    struct time_log log;
    int64_t count, time;
    struct interval first, last;
    int64_t previous;    /* the duration of the one before the last */
    int64_t last_launch; /* the start of the trace's, which the caller sets */
};

/* A span that lies mostly within the last one is left out. A smaller overlap is cut off. */
void step_spans_add(struct step_spans *spans, struct interval span);

/* Whether the last step launched nothing, and took under a tenth of the one before. */
bool step_spans_end_in_stub(const struct step_spans *spans);

/* Reads the next step from a reader of the log. False at the end. */
bool step_spans_next(struct time_log_reader *reader, struct interval *span);

/* What else is known of the trace. */
struct step_setting {
    struct interval trace;
    int64_t start_up_end;  /* see start_up.h */
    bool has_other_phase;  /* much GPU work comes before the first step, so that is no warm-up */
    bool lacks_start;      /* the job's start was left out, so no step is warm-up */
    int64_t number_offset; /* how many steps were left out before the first */
};

/* Fills in all of `steps` but its origin, its selection and the accounts. */
void step_list_make(struct steps *steps, const struct step_spans *spans,
                    const struct step_setting *setting);
