/* The protocol between the probe, inside a job's process, and the recorder.
 *
 * The probe connects to the recorder's socket, sends a hello with a sealed memfd, and hangs up, so
 * it keeps no descriptor. That memory is a header and a pool of chunks. The probe maps it in
 * extents, as it needs them, since mlockall() counts all of a mapping.
 *
 * A thread writes records into a chunk of its own, and publishes each by storing `used`. When the
 * chunk is full it takes another, from the free list or else a new one, and stores its number in
 * `next`. A thread's first chunk goes on the list `new_threads`. The recorder follows each thread's
 * chain, and puts the chunks that it has finished on the free list.
 *
 * An MPI call may never return, so while it is open it is also described in the thread's chunk, and
 * the process's incomplete requests are listed in the header. The recorder believes what it read
 * there only if the call's `start` was the same before and after.
 *
 * Neither side waits for the other here, so either may be killed at any instruction. The job can
 * overwrite all of this memory, so the recorder checks everything that it reads. */
#pragma once

#include <stdatomic.h>
#include <time.h>

#include "model/event.h"

/* "SOCKET CYCLES PARTS FROM UNTIL TRIGGER CAPTURES RANGE", as in struct probe_settings. */
#define PROBE_VARIABLE "GPUWHY_PROBE"

enum {
    PROBE_VERSION = 7,
    PROBE_CHUNK_SIZE = 64 << 10,
    PROBE_CHUNKS_MAX = 4096, /* the header takes the first */
    PROBE_NAME_SLOTS = 1024,
    PROBE_DOMAINS = 64,
    PROBE_FRAMES_MAX = 1 << 18, /* of all of a process's call stacks */
    PROBE_CUDA_GPUS = 64,       /* the header's first GPUs, by CUDA's ordinal; OpenCL's follow */
    PROBE_GPUS = 128,
    PROBE_REQUESTS = 512,
};

/* What the probe is asked to do: a bit for each API to trace, and then its options. */
enum probe_part {
    PROBE_CUDA = 1 << 0,
    PROBE_NVTX = 1 << 1,
    PROBE_MPI = 1 << 2,
    PROBE_OPENACC = 1 << 3,
    PROBE_OPENCL = 1 << 4,
    PROBE_NOTIFY = 1 << 5,    /* print OpenACC's launches and transfers as they happen */
    PROBE_ALL_CALLS = 1 << 6, /* also keep CUDA's query calls, such as cudaGetDevice */
    PROBE_STACKS = 1 << 7,    /* take the call stack of each call */
};

enum probe_trigger { TRIGGER_NONE, TRIGGER_PROFILER_API, TRIGGER_NVTX };

enum { CAPTURE_NEVER_ENDS = -1 };

struct probe_settings {
    char socket[64]; /* an abstract name */
    bool cycles;     /* ticks are the cycle counter's, not CLOCK_MONOTONIC's */
    unsigned parts;
    int64_t from, until; /* CLOCK_MONOTONIC ns; events outside this span are not wanted */
    enum probe_trigger trigger;
    int captures;    /* how many capture ranges count; 0 for all, or CAPTURE_NEVER_ENDS */
    char range[256]; /* the name of the NVTX range that triggers */
};

enum probe_query {
    PROBE_HELLO,
    PROBE_TRY_CUPTI, /* The reply is CUPTI's version in a uint32_t; none if the trial crashed. */
    PROBE_NAME_SITE, /* The reply is the name of the call site that the text describes. */
};

struct probe_hello {
    uint32_t version;
    uint32_t request;
    /* The sender. The socket's credentials can be wrong: gVisor has given a thread's id. */
    uint64_t pid_namespace; /* its inode, or 0 */
    int32_t pid;
    uint64_t image;  /* identifies the process image, so it changes at exec */
    int64_t sent;    /* by the monotonic clock */
    char text[4096]; /* the program's name, a library's path, or a call site */
};

struct probe_gpu {
    _Atomic uint32_t known;
    char uuid[48];
    char pci[24];
    char name[96];
};

/* A message or a collective that is under way. The fields are as in an event's `mpi`, and a `peer`
 * or `tag` of -1 is a wildcard. */
struct probe_transfer {
    uint32_t flags; /* enum event_flag; 0 if there is no transfer, or nothing is known of it */
    int32_t peer, tag, communicator, sequence, ranks;
};

struct probe_request {
    struct probe_transfer transfer;
    int64_t bytes;
    int64_t awaited; /* the `start` of the last call that waited for it, or 0 */
    char name[32];   /* of the call that began a collective */
};

/* An open call may stand for polls that found nothing, and its thread may have moved on since. */
enum probe_polls { POLLS_NONE, POLLS_ALIKE, POLLS_VARIOUS /* so its peers are unknown */ };

struct probe_open_call {
    _Atomic int64_t start; /* in ticks; 0 if the thread is in no call */
    uint32_t stack;
    uint16_t name;  /* a slot */
    uint16_t polls; /* an enum probe_polls */
    struct probe_transfer transfers[2];
};

/* A chunk is named by its number, and 0 is none. */
struct probe_header {
    _Atomic uint32_t chunks_taken;   /* how many chunks were ever taken */
    _Atomic uint32_t new_threads;    /* a list of first chunks, linked by `next_in_list` */
    _Atomic uint64_t free;           /* the free list, with an ABA counter in the high half */
    _Atomic uint64_t dropped;        /* events dropped because all chunks were full */
    _Atomic uint64_t vendor_dropped; /* events that a vendor's library dropped or could not time */
    _Atomic int32_t rank, ranks;
    _Atomic uint64_t dropped_for_threads; /* events dropped because threads held the chunks */
    _Atomic int32_t threads;              /* that are alive and have a chunk */
    _Atomic int32_t cuda_buffers;         /* that CUPTI has not handed back */
    _Atomic uint32_t cuda_live;           /* CUDA has a context, and is still being traced */
    _Atomic uint32_t unlisted_requests;   /* that found no room below */
    struct probe_gpu gpus[PROBE_GPUS];
    struct probe_request requests[PROBE_REQUESTS];
};

struct probe_chunk {
    _Atomic uint32_t used; /* words */
    _Atomic uint32_t next;
    _Atomic uint32_t next_in_list;
    int32_t thread;
    struct probe_open_call call;
    uint64_t words[(PROBE_CHUNK_SIZE - sizeof(struct probe_open_call)) / 8 - 2];
};

/* A record starts with a word of an operation (6 bits), a slot (10) and a value (48). Most values
 * are the low bits of the time in ticks. A slot holds one of the thread's recent names. */
enum probe_operation {
    OP_PUSH = 1,
    OP_PUSH_UNSEEN, /* outside the capture range; it is sent only to match a pop */
    OP_POP,
    OP_MARK,
    OP_START,       /* a start/end range begins; the next word is its id */
    OP_END,         /* such a range ends; the next word is its id */
    OP_DOMAIN,      /* the slot field is the NVTX domain of later pushes and pops */
    OP_NAME,        /* fills the slot; the value is the length of the text that follows */
    OP_EVENT,       /* part of a struct event follows, timed in ticks; see PROBE_EVENT_SIZE_BITS */
    OP_TIMED_EVENT, /* the same, timed by CLOCK_MONOTONIC */
    OP_THREAD_NAME, /* the slot holds the name; the value is the thread's id */
    OP_NOTE,        /* the slot holds "CODE TEXT"; the value is its time, or 0 */
    OP_GAP,         /* records were dropped here */
    OP_EXIT,        /* the thread has ended, and so has its chain */
    OP_SITE_NAME,   /* as OP_NAME; the text is a call site, a NUL, and a suffix for its name */
    OP_FRAME,       /* as OP_NAME, but with no slot; the text starts with a probe_frame_header */
    OP_MPI,         /* a struct probe_mpi follows; the value is its start */
    OP_PAYLOAD,     /* the next word is the next range's or mark's number; the slot is its type */
};

enum probe_payload_type { PAYLOAD_NONE, PAYLOAD_INTEGER, PAYLOAD_REAL };

struct probe_payload {
    enum probe_payload_type type;
    union {
        int64_t integer;
        double real;
    };
};

enum {
    PROBE_VALUE_BITS = 48,
    /* The low bits of an event's value count the words that follow, and the rest are its stack. */
    PROBE_EVENT_SIZE_BITS = 8,
};

/* A frame of a call stack, which a thread sends after the frame's caller and before an event that
 * has it. A Python frame's function and file follow, or a native one's call site; each ends in a
 * NUL. */
struct probe_frame_header {
    uint32_t number; /* from 1 to PROBE_FRAMES_MAX, and the same on all threads */
    uint32_t caller; /* or 0 */
    int32_t line;    /* 0 for a native frame */
};

/* A short MPI call or a message, with no link. It is cheaper to write than an OP_EVENT. */
struct probe_mpi {
    uint32_t ticks, stack;
    int32_t peer, tag, communicator;
    uint16_t kind, flags;
    int64_t bytes;
};

static inline uint64_t probe_word(enum probe_operation operation, unsigned slot, uint64_t value)
{
    return value << 16 | slot << 6 | operation;
}

static inline int64_t probe_monotonic(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t probe_ticks(bool cycles)
{
    if (!cycles)
        return probe_monotonic();
#if defined(__x86_64__)
    return (int64_t)__builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    int64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#else
    return probe_monotonic();
#endif
}

_Static_assert(sizeof(struct probe_chunk) == PROBE_CHUNK_SIZE, "chunks tile the memory");
_Static_assert(sizeof(struct probe_header) <= PROBE_CHUNK_SIZE, "the header takes one chunk");
