/* Matches sends with receives, and finds who waited for a late sender. MPI delivers the messages
 * that share a *channel* (run, sender, receiver, communicator and tag) in order. So whichever end
 * of a message is seen first is queued on its channel until the other end comes, perhaps from a
 * later file. */
#pragma once

#include "analysis/ranks/mpi_record.h"
#include "analysis/ranks/rank_table.h"

struct unmatched_message {
    int64_t start, end;
    uint32_t next; /* a channel's queue is a ring: the newest is followed by the oldest */
    bool sends;
    bool shares_call;
};

/* Zero it. */
struct messages {
    ARRAY(struct route) routes;
    bool overflowed; /* there were too many to match them all */

    struct map routes_by_ranks;
    struct map channels; /* each channel's newest message in `unmatched` */
    ARRAY(struct unmatched_message) unmatched;
    uint32_t first_free;   /* in `unmatched`, plus one */
    struct map call_waits; /* the longest wait so far of each call that has several messages */
};

/* Takes one of `rank`'s sends or receives, and adds to the ranks' `sender_wait` and `caused_wait`.
 */
void messages_add(struct messages *messages, struct rank_table *ranks,
                  const struct mpi_record *record, int rank, uint32_t run);

/* Drops the routes on which no send was seen, and puts those with the most bytes first. */
void messages_sort_routes(struct messages *messages);

void messages_free(struct messages *messages);
