/* Gives each moment of one GPU its cause, from its operations in the order of their starts. The
 * result is a log of *segments*. Each entry ends a segment, and its tag has the cause and, for a
 * gap, the host's context (hosts.h). A segment with no cause lies outside the trace. */
#pragma once

#include "analysis/account/hosts.h"
#include "analysis/stats/time_log.h"

enum {
    SEGMENT_CAUSE_BITS = 4,
    /* These stand in place of a context. */
    SEGMENT_UPLOAD = 1, /* the copy is from the host */
    SEGMENT_BEHIND = 1, /* the unrecorded time is behind work from before the trace */
    SEGMENT_PAUSED = 2, /* the time outside the trace is a pause in it */
};

static inline enum cause segment_cause(uint32_t tag)
{
    return (enum cause)(tag & ((1U << SEGMENT_CAUSE_BITS) - 1));
}

static inline uint32_t segment_context(uint32_t tag)
{
    return tag >> SEGMENT_CAUSE_BITS;
}

/* The threads whose states explain a gap, as hosts_visit() takes them. */
struct gap_host {
    uint32_t thread, substitute;
};

struct gpu_operation_facts {
    enum cause cause; /* compute, communication or copy */
    bool is_upload;
    bool is_first_on_stream;
    int64_t process_start; /* the time of its first event */
    struct gap_host host;  /* `thread` is TRACK_ABSENT if the launch is not in the trace */
};

/* Zero it, and set the log's spool. */
struct gpu_causes {
    struct time_log segments;
    int64_t until[CAUSE_COPY + 1]; /* the latest end of each kind of work */
    bool is_uploading;
    bool has_worked;           /* since it was last begun */
    struct gap_host last_host; /* that launched work */
};

/* Begins a trace, or another run of it. */
void causes_begin(struct gpu_causes *gpu, int64_t time);

void causes_add(struct gpu_causes *gpu, struct hosts *hosts, const struct slice *operation,
                const struct launch *launch, const struct gpu_operation_facts *facts);

/* Says that tracing was off in this span, which ends now. Work that was traced may go on in it. */
void causes_skip(struct gpu_causes *gpu, struct hosts *hosts, struct interval pause);

/* Ends the trace or the run, at a time that no operation outlasts. */
void causes_end(struct gpu_causes *gpu, struct hosts *hosts, int64_t time);

/* When the GPU's next gap can begin. */
int64_t causes_busy_until(const struct gpu_causes *gpu);
