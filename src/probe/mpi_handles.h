/* What the probe remembers of MPI's communicators, windows, requests and matched messages. With no
 * memory it forgets, and the events then lack their peers. */
#pragma once

#include "probe/mpi_library.h"

/* The ranks of a communicator. */
struct mpi_group {
    /* From its members and how many communicators with those members came before it, so all of them
     * find the same number without a word between them. */
    int32_t id;
    int rank;
    int size; /* of its peers, who are the other side's if it is `inter` */
    bool inter;
    int *world_ranks; /* NULL if they are the same */
    uint32_t synchronizations;
    uint32_t members; /* a hash */
    _Atomic int users;
};

struct mpi_request {
    struct mpi_group *group; /* held */
    const char *name;        /* of the call that made it */
    bool persistent, active;
    bool sends;
    int peer, tag; /* of a send */
    int64_t bytes;
};

/* Learns the world. */
void mpi_handles_start(void);

/* Of a communicator or a window, with a hold on it; NULL if it cannot be known. */
struct mpi_group *mpi_group_of(word handle);
struct mpi_group *mpi_group_of_window(word handle);

/* `like` is given for a communicator that may not be used yet, and has that one's members. */
void mpi_add_communicator(word handle, const struct mpi_group *like);
void mpi_add_window(word handle, struct mpi_group *group);
void mpi_remove_group(word handle);

static inline int mpi_world_rank(const struct mpi_group *group, int rank)
{
    return !group || rank < 0 || rank >= group->size ? -1
           : group->world_ranks                      ? group->world_ranks[rank]
                                                     : rank;
}

void mpi_hold_group(struct mpi_group *group);
void mpi_release_group(struct mpi_group *group);

/* Only receives and persistent requests are remembered. This takes over a hold on the group. */
extern _Atomic size_t mpi_request_count;
void mpi_add_request(word handle, const struct mpi_request *request);

enum request_step { REQUEST_STARTS, REQUEST_COMPLETES, REQUEST_IS_FREED };

/* Copies the request as it was before this step, with a hold on its group. False if it is unknown.
 */
bool mpi_step_request(word handle, enum request_step step, struct mpi_request *out);
