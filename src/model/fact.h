/* Facts: everything from a producer that is neither a sample nor an event. They are rare, so they
 * are plain values that can be copied. An unknown text is empty, an unknown int is -1, and an
 * unknown int64_t is UNKNOWN; fact_new() sets them so. Times and durations are in nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "model/labels.h"
#include "model/metric.h"

enum { DEVICES_MAX = 1 << 20, MIG_INDICES_PER_GPU = 100 };

enum job_mode { JOB_LOG, JOB_RUN, JOB_MONITOR, JOB_POWER, JOB_PROFILE };

enum job_clock {
    JOB_CLOCK_WALL,     /* times are Unix times */
    JOB_CLOCK_RELATIVE, /* only their differences mean anything */
    JOB_CLOCK_ASSUMED,  /* the input has no times, and these are a guess */
    JOB_CLOCK_BOOT,     /* times count from the host's boot, so the files of one host share them */
};

/* The job fact. It describes one file: one rank of a job, or a period of monitoring. It comes
 * before all other facts, and again whenever more is known. */
struct job {
    int source;      /* the file's number in a merged job; see source/merge.h */
    char id[96];     /* shared by the ranks of one run; see model/job.h */
    char driver[96]; /* in a Spark job, the id of its driver's recording */
    int64_t run;     /* its run's number in a merged job */
    enum job_mode mode;
    enum job_clock clock;
    char format[32]; /* "gpuwhy 1.2.3", or the kind of foreign log */
    char host[72];
    int rank;
    int ranks;
    int local_rank;
    int64_t part;      /* its number in a file of several recordings, such as an export */
    bool samples_only; /* --rank leaves this file out; it is read only for its samples */
    int64_t start;
    int64_t interval; /* between samples */

    char user[40];
    char batch[64]; /* the batch job's id */
    char name[128], account[64], partition[64];
    int step;        /* the Slurm step, if Slurm itself started this rank */
    int64_t attempt; /* how often the batch job had been requeued */
    bool allocation; /* it is of the batch job's GPUs on this host, whatever ran on them */
    char labels[LABELS_SIZE];

    char command[1024];
    char environment[1024]; /* a fixed list of launcher and GPU variables */
    char launcher[32];      /* such as srun or docker, if the job starts its work through one */
    int pid;
    int64_t baseline; /* idle time recorded before and after the command */
    int64_t command_start;
    int64_t command_end;
    int exit_code;
    int64_t cpu_time;       /* the command's, user plus system */
    int64_t selected_until; /* the time that --to names, or 0; exports keep it */
    int64_t last_event; /* the last event's start, if an importer knows, or 0. Never recorded. */
    char traced[48];    /* what the probe was asked for: "cuda,nvtx" */
    bool stacks;        /* call stacks were asked for */
};

enum device_kind {
    DEVICE_OTHER, /* from a later version */
    DEVICE_GPU,
    DEVICE_MIG,
    DEVICE_HOST,
    DEVICE_CORE,
    DEVICE_JOB, /* the job's processes, taken together */
    /* Power meters */
    DEVICE_CPU,
    DEVICE_DRAM,
    DEVICE_ACCELERATOR, /* a GPU's board, measured from outside */
    DEVICE_MODULE,      /* a CPU, its memory and its GPU together */
    DEVICE_NODE,
};

enum vendor {
    VENDOR_NONE,
    VENDOR_NVIDIA,
    VENDOR_AMD,
    VENDOR_INTEL,
    VENDOR_RAPL,
    VENDOR_CRAY,
    VENDOR_GRACE,
};

/* Anything that has samples. This fact comes before the samples, and again if the device
 * changes. */
struct device {
    int id; /* from 0 to DEVICES_MAX - 1, without large holes */
    enum device_kind kind;
    enum vendor vendor;
    int index;           /* as the vendor's own tool numbers it */
    int ordinal;         /* as its compute runtime numbers it, where the driver says */
    int minor;           /* the N of an NVIDIA GPU's /dev/nvidiaN */
    int partitions;      /* AMD partitions or Intel tiles, if it has several */
    int parent;          /* the GPU of a MIG instance, or the die that reports this one's power */
    int instance;        /* a MIG instance's GPU instance id */
    int multiprocessors; /* the SMs or CUs that a process sees */
    /* NVIDIA's compute capability, or what HIP makes of AMD's target: gfx942 is 9.4. */
    int compute_major, compute_minor;
    char host[72];
    char name[96];
    char uuid[96];
    char pci[24];
    char serial[40];
    char vbios[40];
    char driver[40];
    char links[200]; /* its NVLink peers, if asked for: PCI addresses or "switch", with commas */
    int64_t sockets; /* a bit for each CPU socket that it is near, if the host has several */
    bool given;      /* the job was told to use it */
    int64_t given_parts; /* a bit for each partition, tile or MIG instance given to the job */
    bool given_in_part;  /* it has parts that are left out, since they are not the job's */
    bool given_to_peers; /* it was given to a rank that --rank leaves out. Never recorded. */
    bool forbidden;      /* the job's cgroup does not let it open this GPU */
    bool lost;           /* it could not be opened, so only its index is known */
    bool integrated;     /* its power is the whole processor's */
};

enum owner {
    OWNER_UNKNOWN,
    OWNER_JOB,
    OWNER_OTHER,
    OWNER_PEER, /* a rank that --rank leaves out; it has no pid */
};

/* A process on a GPU, reported when it appears, changes and leaves. Pid -1 means that the GPU's
 * processes cannot be listed or, with OWNER_OTHER, that the GPU has other jobs' processes, which
 * are not named. */
struct process {
    int64_t time;
    int device;
    int pid;
    enum owner owner;
    bool service; /* it only draws, like a display server, or works for others, like MPS */
    bool gone;
    int64_t memory; /* on the GPU, in bytes */
    int uid;
    char name[128];
    bool foreign;    /* the pid is another namespace's, so nothing more is known */
    char cpus[64];   /* on which it may run */
    int64_t sockets; /* a bit for each socket of `cpus`, as in struct device */

    /* These are never recorded. */
    bool local; /* it runs on this host, so its uid can be looked up here */
    char command[256];
    char part[32];     /* "rank 3", "executor 1" */
    int64_t since;     /* when it was first seen on the GPU */
    int64_t batch_job; /* its Slurm job's id, if above 0 */
};

/* A process of the job, or one of its threads, that has events. */
struct task {
    int pid;
    int thread; /* -1 for the process itself */
    int rank;
    int ranks;
    char name[128];
};

/* When this rank entered and left a synchronizing collective of the world communicator. Hosts'
 * clocks are aligned by these times. In a recording, the fact's kind is "meeting". */
struct collective_time {
    int64_t number; /* the event's `mpi.sequence` */
    int64_t start, end;
};

/* The code of a note that says that a trace lacks GPU work, or may: its tool warned of loss, or the
 * work is in a form that is not read. A GPU that looks idle may then have been busy. */
#define NOTE_WORK_MISSING "work-missing"

/* The code of a note that says that a tracer held ranks up for long enough to make others wait. */
#define NOTE_TRACER_STALLED "tracer-stalled"

/* The code of a note that says that a profiler's own work took a good part of the trace. */
#define NOTE_PROFILER_OVERHEAD "profiler-overhead"

/* The code of a note that says that running native code could not be sampled. */
#define NOTE_STACKS_NO_PERF "stacks-no-perf"

/* Something that the user should be told. */
struct note {
    int64_t time;
    int device;
    char code[32];
    int xid; /* with the code "xid": NVIDIA's number for the fault */
    char text[640];
};

/* What went missing since the last such fact. */
struct loss {
    int64_t samples;
    int64_t events;
    int64_t blocks;
};

/* The last fact of a file that was not cut short. */
struct end {
    int64_t time;
    int64_t recorder_cpu_time;
};

enum fact_kind {
    FACT_JOB,
    FACT_DEVICE,
    FACT_PROCESS,
    FACT_NOTE,
    FACT_LOSS,
    FACT_END,
    FACT_TASK,
    FACT_COLLECTIVE
};

struct fact {
    enum fact_kind kind;
    union {
        struct job job;
        struct device device;
        struct process process;
        struct note note;
        struct loss loss;
        struct end end;
        struct task task;
        struct collective_time collective;
    };
};

struct fact fact_new(enum fact_kind kind);
const char *fact_kind_name(enum fact_kind kind);

/* The text form is `key=value` words, with %XX for special bytes and quotes around spaces. */
void fact_format(const struct fact *fact, struct buffer *out);

/* Modifies `words`, and skips unknown keys. Fails for an unknown kind or an impossible value. */
bool fact_parse(const char *kind, char *words, struct fact *fact);

const char *job_mode_name(enum job_mode mode);
const char *device_kind_name(enum device_kind kind);
const char *vendor_name(enum vendor vendor);
const char *owner_name(enum owner owner);
