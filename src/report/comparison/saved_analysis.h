/* Reads back what `analyze --json` printed, as far as `diff` needs it. */
#pragma once

#include "analysis/diff/side.h"

struct saved_analysis {
    struct findings findings;
    struct names ids;    /* of the findings */
    char selection[512]; /* as in struct json_options */
};

/* Fills in `job`, which then points into `saved`. Messages call the text `path`. */
bool saved_analysis_read(const char *path, const char *json, struct saved_analysis *saved,
                         struct compared_job *job, struct error *error);

void saved_analysis_free(struct saved_analysis *saved);
