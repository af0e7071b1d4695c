/* Describes a job in words, which the terminal, the HTML report and the pictures each lay out. */
#pragma once

#include "analysis/result/result.h"
#include "report/paragraphs.h"

enum { SUBJECT_WIDTH = 60 };

/* Appends what was recorded, in at most `width` characters: the command, or the kind of log. */
void job_text_add_subject(const struct result *result, size_t width, struct buffer *out);

/* The short facts that follow the subject in a heading, with no labels: "12 s on node1", "4 ranks",
 * "exit status 0". The caller frees them. */
struct paragraphs job_text_facts(const struct result *result);

/* The paragraphs on energy, cost, the power sensor, the job, its host and any data that was lost.
 * The caller frees them. */
struct paragraphs job_text_totals(const struct result *result, struct tariff tariff);
