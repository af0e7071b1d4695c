/* Takes sorted slices, works out their relations, and passes them on in batches. A GPU operation
 * that seems to begin before its launch is held back, with all that follows it, until the launch
 * comes or 8,192 slices have followed. */
#pragma once

#include "timeline/slice.h"

struct resolver *resolver_new(struct timeline_tables *tables,
                              void (*take)(void *context, const struct slices *slices),
                              void *context);

void resolver_add(struct resolver *resolver, const struct slice *slice);

/* Passes on what is still held. */
void resolver_finish(struct resolver *resolver);

void resolver_free(struct resolver *resolver);
