/* The table of `analyze --events`: a row for each event, in time order. */
#pragma once

#include "analysis/result/result.h"
#include "analysis/views/event_listing.h"

struct json_object;

/* For a terminal that is `width` characters wide. */
void event_list_add(const struct result *result, const struct event_listing *listing, size_t width,
                    struct buffer *out);

/* Adds "events" and "events_not_listed". */
void event_list_put(struct json_object *root, const struct result *result,
                    const struct event_listing *listing);
