/* A wait-for graph. An edge goes from whatever waits to what it waits for. Each function takes time
 * in proportion to the nodes and edges. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct wait_edge {
    uint32_t from, to;
    uint32_t reason; /* the owner's */
};

/* Zero it, and set `nodes`. */
struct wait_graph {
    uint32_t nodes;
    ARRAY(struct wait_edge) edges;
    bool overflowed; /* edges were left out */

    /* For each direction, the edges' indices in the order of the node that they leave from, and
     * where each node's begin. */
    uint32_t *order[2], *first[2];
};

enum direction { TO_AWAITED, TO_WAITERS };

void wait_graph_add_edge(struct wait_graph *graph, struct wait_edge edge);

/* Call it when all nodes and edges have been added, and before the functions below. */
void wait_graph_finish(struct wait_graph *graph);

/* `marks` has a flag for each node. Sets those of all that can be reached from a marked one. */
void wait_graph_spread(const struct wait_graph *graph, enum direction direction, bool *marks);

/* Numbers the knots from 1, and returns each node's knot or 0, for free(). A knot is a set of nodes
 * that all reach each other and nothing else, so nothing outside it can release them. */
uint32_t *wait_graph_find_knots(const struct wait_graph *graph);

void wait_graph_free(struct wait_graph *graph);
