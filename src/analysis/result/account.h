/* The account: where each traced GPU's time went. Every moment has exactly one cause, and
 * docs/why.md gives the rules. Times are in nanoseconds. */
#pragma once

#include "analysis/result/call_paths.h"
#include "analysis/result/cause_log.h"
#include "analysis/result/overlap.h"
#include "analysis/result/stack_profile.h"
#include "analysis/stats/interval.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/names.h"

/* The causes: id, name in JSON, and what the GPU was doing in words. The names are a contract. */
/* clang-format off */
#define CAUSE_TABLE(X) \
    X(COMPUTE,       "compute",       "computing") \
    X(COMMUNICATION, "communication", "communicating") \
    X(COPY,          "copy",          "copying") \
    X(PEER_WAIT,     "peer-wait",     "waiting for peers") \
    X(INPUT,         "input",         "waiting for input") \
    X(ALLOCATION,    "allocation",    "waiting for allocation") \
    X(LAUNCH,        "launch",        "waiting for launches") \
    X(HOST_CODE,     "host-code",     "waiting for host code") \
    X(QUEUED,        "queued",        "idle, with work queued") \
    X(UNRECORDED,    "unrecorded",    "unrecorded")

#define CAUSE_ID(id, ...) CAUSE_##id,
enum cause { CAUSE_NONE, CAUSE_TABLE(CAUSE_ID) CAUSES, CAUSE_FIRST = CAUSE_COMPUTE };
/* clang-format on */

const char *cause_name(enum cause cause);
const char *cause_words(enum cause cause);

static inline bool cause_is_work(enum cause cause)
{
    return cause == CAUSE_COMPUTE || cause == CAUSE_COMMUNICATION || cause == CAUSE_COPY;
}

/* A shorter idle gap that follows GPU work is launch overhead. */
#define GAP_LONG MILLISECOND

/* Work that starts later than this after its launch returned was held up by something else. */
#define LAUNCH_LATENCY_MAX (50 * MICROSECOND)

/* Some span of one GPU or of several, by cause. A zeroed account is empty. */
struct account {
    int64_t time[CAUSES];
    double joules[CAUSES];
    bool has_energy;
};

void account_add(struct account *account, const struct account *more);
int64_t account_time(const struct account *account);
int64_t account_work_time(const struct account *account);
double account_joules(const struct account *account); /* NaN if the power is unknown */

/* The cause's part of the account's time, from 0 to 1. */
double account_share(const struct account *account, enum cause cause);

struct cause_order {
    enum cause at[CAUSES - CAUSE_FIRST];
};

/* All the causes, the longest first. */
struct cause_order account_order(const struct account *account);

/* Somewhere in the program that took time: a line, a range, an operator, a call or a kernel. The
 * texts belong to the result. */
struct place {
    const char *name;
    const char *file, *function; /* NULL without a frame */
    int line;                    /* -1 if `file` is a program or a library with no lines */
    const char *description;     /* for a sentence: "resize (images.py:301), in scipy's zoom" */
    double share;                /* of the time that its list explains, from 0 to 1 */
    int64_t count;               /* of blocking calls, in a list of those */
    bool is_waiting;             /* the host was mostly asleep, or blocked on a queue or a socket */
    bool is_between_calls; /* it is known only to lie between two calls, of which `line` led to the
                              second */
    enum thread_state state; /* that most of its samples had, if any */
};

enum { PLACES_MAX = 5 };

/* The largest places, the largest first. */
struct places {
    size_t count;
    struct place at[PLACES_MAX];
    double untraced_share; /* in which the host was in nothing that has a name */
};

/* A line of the program's source. A figure that was not measured is -1. */
struct line_result {
    const char *file, *function;
    int line;
    int64_t gpu_time;            /* of the work launched from it */
    int64_t idle_time;           /* the GPUs' idleness that is blamed on it */
    int64_t sync_time;           /* in which it blocked, waiting for a GPU */
    int64_t cpu_time, wait_time; /* in which threads were on a core there, and were not */
    enum thread_state waits_in;  /* for most of that time */
};

/* One GPU's idle gaps in the judged span. */
struct gaps {
    int64_t launch_count;        /* of gaps that are launch overhead */
    int64_t queued_count;        /* of gaps before work that stood queued */
    int64_t profiler_time;       /* the `host-code` time that was the profiler's own */
    int64_t before_uploads;      /* the `host-code` time in gaps that end in a copy to the GPU */
    int64_t behind_earlier_work; /* the `unrecorded` time in which launched work waited */
    int64_t missing_work;        /* the `unrecorded` time after launches that have no work */
    int64_t kernel_peer_wait;    /* the `peer-wait` time in kernels; the rest is in MPI */
    struct interval longest;
};

struct gpu_account {
    struct account whole;  /* of its trace */
    struct account judged; /* of the span that advice is about: see struct steps */
    struct gaps gaps;
    int64_t paused_time; /* between the windows of its trace, and so in neither account */
};

/* Whether its `queued` time is only the few microseconds that a GPU takes between two kernels. */
bool gpu_account_queues_back_to_back(const struct gpu_account *gpu);

/* The calls in which the host waited for a GPU in the judged span, and then launched more. */
struct blocking_calls {
    int64_t count, time;
    int64_t processes;                             /* that made such calls */
    int64_t copies, copied_bytes, pageable_copies; /* that those calls made, or waited for last */
    struct places places;
};

/* What the stack samples show by themselves, over the whole job. */
struct sampled_host {
    int64_t duration;            /* for which samples were taken, summed over the ranks; or 0 */
    int64_t cpu_time, core_wait; /* of all threads but a driver's own */
    struct places core_waits;

    /* Of the threads that feed a GPU that has no trace. */
    int64_t time_before_work; /* their GPUs' first */
    int64_t fed_time;         /* from their GPUs' first work on */
    int64_t
        idle_time; /* the part of that in which the GPUs were idle, and they were not in a driver */
    int64_t input_time; /* the part of that in which they read input */
    struct places idle, before_work;

    bool is_pytorch;
    int64_t lone_loader_time;     /* in which a DataLoader with no workers fetched batches */
    int64_t loader_wait;          /* in which one waited for its workers */
    struct places loader_workers; /* while they fetched */

    int64_t driver_time; /* in which a Spark driver's main threads were not waiting for others */
    struct places driver;

    int busiest_rank;          /* outside MPI */
    struct places rank_excess; /* in which it spent more time than the others */
};

/* What a replay takes away. */
enum remedy {
    REMEDY_NOTHING, /* so this replay must take as long as the real trace */
    REMEDY_INPUT,
    REMEDY_ALLOCATION,
    REMEDY_LAUNCH,    /* the host's time between launches under GAP_LONG apart */
    REMEDY_HOST_CODE, /* its time between the other launches */
    /* Blocking calls. With input gone too, since waiting for a GPU is not why input is slow; so the
     * saving is what REMEDY_INPUT would leave to save. */
    REMEDY_SYNC,
    /* Those above can only shorten the gaps. Those below also shorten work. */
    REMEDY_COMMUNICATION, /* the kernels, the host's time in issuing them, and MPI */
    REMEDY_COPY,
    REMEDY_HALF_COMPUTE, /* half of each kernel's time */
    REMEDIES,
};

struct accounts {
    ARRAY(struct gpu_account) by_device; /* see result_account() */
    struct account whole, judged;        /* of all the traced GPUs */
    struct account warm_up;              /* before the judged span */
    size_t judged_gpus;       /* a GPU that ran only a stray operation or two is not judged */
    int64_t request_time;     /* left out of `judged`: the gaps in which a server had no request */
    int64_t paused_time;      /* on the judged GPU that has least */
    int64_t missing_work;     /* of all the GPUs: see struct gaps */
    int64_t judged_time;      /* how much of that span was traced, on the GPU that has most */
    struct overlaps overlaps; /* of the judged GPUs, if the analysis was asked for them */

    /* Where the host was in the judged span's gaps, for each cause that the host is blamed for. */
    struct places places[CAUSES];
    struct places warm_up_places; /* in all the gaps before that span */
    struct blocking_calls blocking;
    ARRAY(struct line_result) lines; /* the most time first */
    struct sampled_host sampled;
    struct stack_profile profile;
    struct call_paths paths;
    struct cause_logs cause_logs;

    int64_t savings[REMEDIES]; /* by how much the judged span would be shorter */
    struct names texts;        /* that places and lines point to */
};

void accounts_free(struct accounts *accounts);
