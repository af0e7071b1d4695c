/* Events one by one, in time order. */
#pragma once

#include "analysis/listing.h"
#include "analysis/summary.h"

struct json_object;

void event_list_add(const struct summary *summary, const struct listing *listing, size_t width,
                    struct buffer *out);
void event_list_put(struct json_object *root, const struct summary *summary,
                    const struct listing *listing);
