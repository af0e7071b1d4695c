/* The one check that every source passes through: sensors, recordings, logs and traces. What
 * cannot be true is dropped, counted as lost, and named in a note. docs/formats.md has the limits.
 */
#pragma once

#include "model/sink.h"

/* The validator has only the callbacks that `out` has. */
struct sink *validator_new(struct sink *out);
void validator_free(struct sink *validator);
