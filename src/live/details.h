/* Answers a served report's requests for detail. They are read one at a time, on another thread, so
 * the server goes on answering. A viewer's request replaces its earlier one, which is abandoned and
 * gets an empty reply. So is one whose viewer has gone. */
#pragma once

#include <event2/http.h>
#include <stdatomic.h>

#include "report/html/report.h"

/* Appends what html_add_detail() does. It is called on that other thread, and should return soon
 * once `abandoned` is set. */
typedef bool detail_reader(void *state, const struct html_detail *detail,
                           const atomic_bool *abandoned, struct buffer *out, struct error *error);

struct details;

struct details *details_new(struct event_base *base, detail_reader *read, void *state,
                            struct error *error);

/* The query's times count from `origin`. */
void details_add(struct details *details, struct evhttp_request *request,
                 const struct evkeyvalq *query, int64_t origin);

/* To be called before evhttp_free(). */
void details_free(struct details *details);
