/* What the entries of a Chrome trace mean. */
#pragma once

#include <json.h>

#include "model/batch.h"

struct begun {
    struct event event;
    char *name;
    size_t below; /* on its thread's stack, plus one */
};

/* Zero it, and set the first group. */
struct chrome_events {
    struct batch batch;
    int64_t base;      /* added to each time */
    int32_t pid;       /* of the process that launched the GPU's work */
    json_object *gpus; /* the file's deviceProperties, or NULL */
    enum vendor vendor;

    int64_t latest;
    struct map devices; /* ids plus one, by the file's numbers */
    ARRAY(struct begun) begun;
    size_t spare;          /* a free place in `begun`, plus one; `below` links the rest */
    struct map stack_tops; /* by thread */
};

/* Returns why the entry cannot be used, or NULL. Entries of no interest are passed over. */
const char *chrome_events_take(struct chrome_events *events, json_object *entry);

/* Closes what has begun and not ended, delivers the rest, and frees what it holds. */
void chrome_events_finish(struct chrome_events *events);
