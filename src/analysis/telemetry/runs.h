/* Groups a job's files into runs: there is one, or one for each step and attempt of a batch job. */
#pragma once

#include "analysis/result/result.h"

/* Sets result->telemetry.runs, and adds a note that names the runs if there are several. */
void runs_find(struct result *result, struct sink *notes);
