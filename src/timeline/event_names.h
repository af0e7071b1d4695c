/* The names of events, numbered from 0, with what each name says about its events. A name belongs
 * to one table, which is normally its event's kind, so a kernel and a range with the same text
 * differ.
 *
 * A table holds up to NAMES_PER_TABLE_MAX names. After that, a new name is added only once it
 * proves to take much time (Estan and Varghese's "sample and hold"), and the rest share OTHER_NAME.
 */
#pragma once

#include "base/names.h"
#include "model/kernel_class.h"
#include "model/thread_state.h"
#include "timeline/activity.h"
#include "timeline/communication.h"

#define NO_NAME UINT32_MAX
#define OTHER_NAME "(other)"

enum {
    /* The table of ranges' names without their per-call suffixes, such as ", op_id = 12". */
    FOLDED_RANGES = EVENT_KINDS,
    NAME_TABLES,
    NAMES_PER_TABLE_MAX = 100000,
};

struct event_name {
    const char *text;
    uint32_t folded; /* for a range, its name's number in FOLDED_RANGES; otherwise its own */
    uint8_t table;
    uint8_t activity;     /* the host's */
    uint8_t thread_state; /* of a stack sample */
    uint8_t direction;    /* of a copy between the host and a GPU; otherwise 0 */
    bool launches;        /* a call that may put operations on a GPU */
    bool launches_many;   /* any number of them, as a graph's launch does */
    bool exchanges;       /* a call that both sends and receives */
    bool starts_mpi, ends_mpi;
    bool communicates; /* a kernel that moves data between GPUs */
    bool copies;       /* a copy or a memset, or a kernel with which HIP makes one */

    enum communication
        communication; /* the operation of such a kernel, or of a collective's call */

    bool is_operator;           /* of that kind, or a range that PyTorch's emit_nvtx made for one */
    struct kernel_class kernel; /* zeroed for any other event */
};

/* A zeroed set is empty. */
struct event_names {
    ARRAY(struct event_name) list;
    struct name_table {
        struct names texts;
        ARRAY(uint32_t) numbers; /* in `list`, for each of `texts` */
        bool overflowed;
        /* The nanoseconds of the events whose names were refused: now, and when a name was last
         * admitted. */
        double refused_time, refused_time_before;
    } tables[NAME_TABLES];
};

/* A message is counted with its call. */
static inline int event_names_table_of(enum event_kind kind)
{
    return event_kinds[kind].role == ROLE_MESSAGE ? EVENT_MPI : (int)kind;
}

/* Returns the name's number, or NO_NAME. */
uint32_t event_names_find(const struct event_names *names, int table, const char *text);

/* Returns the name's number, adding the name if it is new. `time` is the nanoseconds that its
 * events took, and matters only in a full table. A range that a full table refuses gets its folded
 * name's number. */
uint32_t event_names_add(struct event_names *names, int table, const char *text, int64_t time);

void event_names_free(struct event_names *names);
