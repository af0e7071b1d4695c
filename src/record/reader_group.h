/* The readers of one device that share a period and a thread. Calling each of them once is a round,
 * and a round's readings make one row of samples. Nothing here locks: the sampler pool's mutex
 * guards every group, except where a function says otherwise. */
#pragma once

#include "model/sink.h"
#include "record/schedule.h"
#include "record/use_jump.h"

struct reader_call {
    struct reader reader;
    void (*find)(void *state); /* called in place of reader.read, for discovery */
    int64_t hung_since;        /* 0 unless a thread was abandoned inside this call */
    int64_t paused_until;      /* SCHEDULE_NEVER once the reader has nothing more to give */
    int hangs;                 /* in a row */
    bool noted;                /* the user has been told that it hung */
};

struct reader_group {
    int device;
    enum thread_class class;
    int64_t period;
    ARRAY(struct reader_call *) calls;
    int64_t due;        /* when the next round is, or SCHEDULE_NEVER */
    int64_t cost;       /* a round's estimated duration; measured only with `low_overhead` */
    int64_t last_round; /* when the last round began; 0 before the first */
    bool standby;
    struct use_jump jump;

    int64_t lost_samples;   /* ticks that were missed, since the pool last took this count */
    struct table filling;   /* rows since the last reader_group_collect() */
    struct table collected; /* rows that await reader_group_deliver() */

    /* Only the pool uses these. */
    struct sampler_thread *own_thread; /* NULL until one of its calls hangs */
    int good_rounds;                   /* since a call last hung */
    size_t source;                     /* orders discovery steps by their back end */
};

struct reader_group *reader_group_new(int device, enum thread_class class, int64_t period);
void reader_group_add(struct reader_group *group, struct reader_call call);

/* On standby, a group makes only the calls that read GPU memory in use, or that have no metrics,
 * such as process lists. */
bool reader_group_wants(const struct reader_group *group, const struct reader_call *call);

/* Whether every call that the group wants has finished for good. */
bool reader_group_is_finished(const struct reader_group *group);

/* Whether the group lists a GPU's processes at least every USE_JUMP_PERIOD, which shows that an
 * extra round is affordable. */
bool reader_group_lists_processes(const struct reader_group *group);

/* Keeps the row of the round that began at `began`, and sets when the next is due. `stopped` is the
 * time at which sampling was stopped, or 0. */
void reader_group_end_round(struct reader_group *group, const struct schedule *schedule,
                            int64_t began, int64_t stopped, const struct reading *reading);

/* Makes the note for one call that has been hung since `before` or earlier. Each call gets one
 * note; it returns false when none is left to give. */
bool reader_group_note_hang(struct reader_group *group, int64_t before, struct fact *note);

/* Sets its rows aside for delivery. Returns false if it has none. */
bool reader_group_collect(struct reader_group *group);

/* Gives the sink the rows that were set aside. The thread that collected them needs no lock. */
void reader_group_deliver(struct reader_group *group, struct sink *sink);
