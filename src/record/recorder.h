/* The recorder process. It samples the host and collects the probes' events into a destination
 * until the supervisor says to stop. It analyses nothing. */
#pragma once

#include "record/destination.h"
#include "record/detach.h"
#include "record/injection.h"
#include "record/sampler.h"

/* For traces. With the wait for CUPTI's buffers, it keeps what `kill -9` loses under a second. */
#define TRACE_FLUSH_PERIOD (500 * MILLISECOND)

/* A signal for the job, if it is still running this long after its start. */
struct timed_signal {
    int signal; /* 0 for none */
    int64_t after;
    bool from_cuda_start; /* the time counts from when the job first uses CUDA */
};

/* What to record, how, and where to. */
struct recording {
    struct job job;
    char *const *command; /* NULL to record until signalled */
    int attached;         /* with no command: a running process that is the job, or 0 */
    int64_t duration;     /* with no command; 0 for no limit */
    struct detachment detachment;
    struct timed_signal kill;
    bool awaits_orphans; /* the job lasts until the processes that outlive its command have ended */
    int64_t flush_period;
    struct sampler_options sampling;
    struct injection injection;
    struct destination_options destination;
};

/* One end of each of the recorder's channels. */
struct recorder_channels {
    int control; /* to the supervisor */
    int access;  /* to it too, for record/proc_access.h */
    int link;    /* to the analyzer */
};

/* Runs in a child of the supervisor, and ends the process. */
_Noreturn void recorder_main(const struct recording *recording, int supervisor,
                             struct recorder_channels channels);
