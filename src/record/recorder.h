/* The recorder process: it samples into a destination until the supervisor says to stop. */
#pragma once

#include "record/injection.h"
#include "record/sampler.h"

/* For traces. With the wait for CUPTI's buffers, it keeps what `kill -9` loses under a second. */
#define TRACE_FLUSH_PERIOD (500 * MILLISECOND)

/* Where a recording goes. The recorder's own process makes every one of these calls. */
struct destination {
    int held;               /* the one inherited descriptor that the recorder keeps, or -1 */
    struct buffer warnings; /* lines for the user, which the recorder takes away */
    struct sink *(*open)(struct destination *destination);
    /* Looks after the files. Fails if something could not be written. */
    bool (*check)(struct destination *destination, struct error *error);
    /* Ends the output, and adds what the user should read. */
    void (*close)(struct destination *destination, struct buffer *report);
};

struct recording {
    struct job job;
    char *const *command; /* NULL to record until signalled */
    int64_t duration;     /* with no command; 0 for no limit */
    int64_t flush_period;
    const char *output; /* its path, as far as it is known before it is opened */
    bool to_stream;     /* Unlike a full disk, a broken pipe does not mend. */
    struct sampler_options sampling;
    struct injection injection;
    struct destination *destination;
};

/* Runs in a child of the supervisor, and ends the process. */
_Noreturn void recorder_main(const struct recording *recording, int supervisor, int channel);
