/* The recorder process: it samples into a destination until the supervisor says to stop. */
#pragma once

#include "record/sampler.h"

/* Where a recording goes. The recorder's own process makes every one of these calls. */
struct destination {
    /* Sets `keep` to a descriptor that it needs; all that were inherited are then closed. */
    struct sink *(*open)(struct destination *destination, int *keep);
    /* Fails if something could not be written. */
    bool (*check)(struct destination *destination, struct error *error);
    /* Ends the output, and adds what the user should read. */
    void (*close)(struct destination *destination, struct buffer *report);
};

struct recording {
    struct job job;
    char *const *command; /* NULL to record until signalled */
    int64_t duration;     /* with no command; 0 for no limit */
    int64_t flush_period;
    struct sampler_options sampling;
    struct destination *destination;
};

/* Runs in a child of the supervisor, and ends the process. */
_Noreturn void recorder_main(const struct recording *recording, int supervisor, int channel);
