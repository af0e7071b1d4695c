/* Learns what a file holds from its labels and facts, without decoding its samples or events. */
#pragma once

#include "source/replay.h"

/* Sets the file's parts, its end and its clock evidence, unless it was surveyed already. A log is
 * not read: it gets one part, and its end is its start until survey_log() is called. */
bool survey_file(struct job_file *file, struct error *error);

/* Reads a whole log to set its end. */
void survey_log(struct job_file *file);

/* The scope that reads one part's events. */
struct store_scope survey_events_scope(const struct job_file *file, size_t part);
