/* Tells what `analyze --json` printed from the files that hold a job. */
#pragma once

#include "source/source.h"

/* If the path holds such JSON, however it was saved, appends that to `json` and returns true with
 * no source. Otherwise opens the job there. */
bool saved_read_or_open(char *path, const struct source_options *options, struct buffer *json,
                        struct source **source, struct error *error);
