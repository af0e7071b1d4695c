/* The devices of a log, and which of them each row is about. */
#pragma once

#include "import/row.h"
#include "model/sink.h"

struct member {
    struct device device;
    char bus[8];
    bool announced; /* as it is now */
    int64_t last;   /* the time of its last row, or UNKNOWN */
    int64_t shift;  /* added to its times, after the clock went back */
    struct table table;
};

/* Zero it, and set what row_burst_size() found. */
struct roster {
    ARRAY(struct member) members;
    size_t burst_size;
    int64_t pause;
    size_t position;  /* of the next row in its burst */
    int64_t previous; /* the time on the last row that named no GPU */
};

/* Returns the device's id, adding it if it is new. A process's is that of its GPU. */
int roster_find(struct roster *roster, const struct row *row);

void roster_free(struct roster *roster);
