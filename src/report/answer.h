/* The answer that a summary leads with: the verdict, the account, the steps, the three things most
 * worth doing, and what could not be judged. It fits on one screen. */
#pragma once

#include "analysis/result/result.h"
#include "report/paragraphs.h"

enum { ANSWER_FINDINGS = 3 };

/* Lays it out for a terminal. */
void answer_add(const struct result *result, struct buffer *out);

/* The rest are its parts, not yet laid out. account_rows.h has the account. */

void answer_add_verdict(const struct result *result, struct buffer *line);

/* Whether the job was traced and seen to be healthy. */
bool answer_is_all_clear(const struct result *result);

/* What stands in place of the account, for a job that has no trace. */
struct sampled_idle {
    const struct places *places; /* NULL if there is nothing to tell */
    const char *heading;
};

struct sampled_idle answer_sampled_idle(const struct result *result);

/* The paragraphs on the steps and the ranks. The caller frees them. */
struct paragraphs answer_remarks(const struct result *result);

/* How far the findings can be trusted, and what could not be judged; perhaps nothing. */
void answer_add_caveats(const struct result *result, struct buffer *line);
