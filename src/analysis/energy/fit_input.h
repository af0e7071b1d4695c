/* The power fit's input for one GPU: its operations and its fresh power readings (power_log.h). To
 * bound memory, time is cut into blocks. Past a limit only every second block is kept, then every
 * fourth, and so on, so the whole run is still represented. */
#pragma once

#include "analysis/power_log.h"
#include "analysis/stats/interval.h"

enum { FIT_BLOCK_SHIFT = 32 }; /* a block is 2^32 ns, or 4.3 s */

struct gpu_operation {
    int64_t start, end;
    uint32_t name;
    uint32_t ranges; /* that it was launched under, as a node of the range tree */
};

/* Zero it. */
struct fit_input {
    ARRAY(struct gpu_operation) operations; /* by start */
    struct interval traced;                 /* from the first operation to the last, kept or not */
    ARRAY(struct power_reading) readings;
    struct power_reading last_poll;
    int64_t stride; /* one block in stride + 1 is kept, starting with the first operation's */
    int64_t cut_at; /* if not 0, no operation from this time on is kept */
};

/* Operations must come in the order of their starts. Returns whether this one is kept. */
bool fit_input_add(struct fit_input *input, struct gpu_operation operation);

/* Drops about half of the operations. */
void fit_input_thin(struct fit_input *input);

/* Adds the readings, once all operations have been added. The device must have readings in
 * `log`. */
bool fit_input_load_readings(struct fit_input *input, struct power_log *log, int device,
                             struct error *error);

void fit_input_free(struct fit_input *input);
