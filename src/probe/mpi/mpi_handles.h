/* The probe's tables of MPI sessions, communicators, windows, requests and matched messages. If
 * memory runs out, a handle is not stored, and its events lack their peers. */
#pragma once

#include "probe/core/writer.h"
#include "probe/mpi/mpi_library.h"

/* The ranks of a communicator. */
struct mpi_group {
    /* A hash of its members and of how many earlier communicators had the same members. Every
     * member computes the same id without communicating. */
    int32_t id;
    int rank;
    int size; /* the number of peers; the remote group's if `inter` */
    bool inter;
    int *world_ranks;                /* by rank; NULL if they equal the ranks */
    uint32_t synchronizations;       /* how many synchronizing collectives there have been */
    uint32_t collectives;            /* how many of any kind */
    uint32_t persistent_collectives; /* how many have been made */
    uint32_t members;                /* a hash of the members' world ranks */
    _Atomic int users;               /* reference count */
};

enum request_kind { REQUEST_RECEIVE, REQUEST_SEND, REQUEST_COLLECTIVE };

struct mpi_request {
    struct mpi_group *group;        /* a counted reference */
    const struct hashed_name *name; /* of the call that made it */
    enum request_kind kind;
    bool persistent, active;
    bool lacks_status; /* a receive that is known by its arguments, and not by its status */
    bool hides_peers;  /* the fields below do not say all that it waits for */
    bool awaits_all;   /* a collective that no rank completes before all have started it */
    int peer, tag;     /* of a collective, its root and its number in the communicator */
    int64_t bytes;
    uint64_t posted; /* its place in the order in which requests were made or started */
    uint32_t starts; /* how often it has been started */
    int listing;     /* its place in probe/mpi/mpi_request_list.h while it is active; or 0 */
    int partitions, unready; /* of a partitioned send; otherwise 0 */
};

/* Each registers what has just started, and returns the ranks of the whole job; or NULL. */
const struct mpi_group *mpi_add_world(void);
const struct mpi_group *mpi_add_session(word handle);

/* Call it before the session ends. */
void mpi_remove_session(word handle);

/* The group of a communicator or of a window, or NULL if unknown. The caller releases it. The first
 * asks MPI about a communicator that is new to it, so the handle must be valid. */
struct mpi_group *mpi_group_of(word handle);
struct mpi_group *mpi_find_group(word handle);

/* Registers a communicator. If it may not be queried yet, as after MPI_Comm_idup, `like` is a group
 * with the same members; otherwise `like` is NULL. */
void mpi_add_communicator(word handle, const struct mpi_group *like);
void mpi_add_window(word handle, struct mpi_group *group);
void mpi_remove_group(word handle);

static inline int mpi_world_rank(const struct mpi_group *group, int rank)
{
    return !group || rank < 0 || rank >= group->size ? -1
           : group->world_ranks                      ? group->world_ranks[rank]
                                                     : rank;
}

static inline int32_t mpi_next_collective(const struct mpi_group *group)
{
    return (int32_t)((group->collectives + 1) & INT32_MAX);
}

/* `peer` and `tag` are a call's arguments. An intercommunicator's peers may be another job's, so
 * its transfers are left unknown. */
static inline void mpi_describe_transfer(struct probe_transfer *transfer,
                                         const struct mpi_group *group, int peer, int tag,
                                         unsigned flags)
{
    bool has_no_peer = peer == mpi.no_rank && !(flags & EVENT_COLLECTIVE);

    *transfer = (struct probe_transfer){group->inter || has_no_peer ? 0 : flags,
                                        mpi_world_rank(group, peer),
                                        MAX(tag, -1),
                                        group->id,
                                        -1,
                                        group->size};
}

void mpi_hold_group(struct mpi_group *group);
void mpi_release_group(struct mpi_group *group);

/* The requests of messages and collectives are stored, and matched messages. Adding one takes over
 * the caller's reference to its group. */
void mpi_add_request(word handle, const struct mpi_request *request);

/* Marks the request as awaited by the call that began at `start`. Returns its `posted`, or 0 if it
 * is unknown. */
uint64_t mpi_await_request(word handle, int64_t start);

enum request_step { REQUEST_STARTS, REQUEST_COMPLETES, REQUEST_IS_FREED };

/* Advances a request, and copies its earlier state to `out`. The caller releases out->group. False
 * if the request is unknown. */
bool mpi_step_request(word handle, enum request_step step, struct mpi_request *out);

/* Counts partitions of a send as ready. If they are its last, it returns true, and sets `out` as
 * mpi_step_request() does. */
bool mpi_ready_partitions(word handle, int64_t count, struct mpi_request *out);
