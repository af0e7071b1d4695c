#include "analysis/hangs/wait_graph.h"

enum { EDGES_MAX = 1 << 23 };

void wait_graph_add_edge(struct wait_graph *graph, struct wait_edge edge)
{
    if (graph->edges.count == EDGES_MAX)
        graph->overflowed = true;
    else
        ARRAY_PUSH(graph->edges, edge);
}

static uint32_t tail_of(const struct wait_edge *edge, enum direction direction)
{
    return direction == TO_AWAITED ? edge->from : edge->to;
}

/* A counting sort. */
void wait_graph_finish(struct wait_graph *graph)
{
    for (enum direction direction = TO_AWAITED; direction <= TO_WAITERS; direction++) {
        uint32_t *first = graph->first[direction] = memory_new((graph->nodes + 2) * sizeof *first);
        uint32_t *order = graph->order[direction] =
            memory_new((graph->edges.count + 1) * sizeof *order);
        FOR_EACH(edge, graph->edges)
            first[tail_of(edge, direction) + 2]++;
        for (uint32_t node = 0; node < graph->nodes; node++)
            first[node + 2] += first[node + 1];
        for (uint32_t i = 0; i < graph->edges.count; i++)
            order[first[tail_of(&graph->edges.at[i], direction) + 1]++] = i;
    }
}

struct queue {
    uint32_t *at;
    uint32_t count;
};

/* The queue's nodes are marked already. It ends up with all that were reached. */
static void search(const struct wait_graph *graph, enum direction direction, bool *marks,
                   struct queue *queue)
{
    const uint32_t *first = graph->first[direction];

    for (uint32_t done = 0; done < queue->count; done++) {
        for (uint32_t i = first[queue->at[done]]; i < first[queue->at[done] + 1]; i++) {
            uint32_t next = tail_of(&graph->edges.at[graph->order[direction][i]], !direction);
            if (!marks[next])
                queue->at[queue->count++] = next;
            marks[next] = true;
        }
    }
}

static void search_from(const struct wait_graph *graph, enum direction direction, uint32_t node,
                        bool *marks, struct queue *queue)
{
    marks[node] = true;
    queue->at[0] = node;
    queue->count = 1;
    search(graph, direction, marks, queue);
}

void wait_graph_spread(const struct wait_graph *graph, enum direction direction, bool *marks)
{
    struct queue queue = {memory_new((graph->nodes + 1) * sizeof *queue.at), 0};

    for (uint32_t node = 0; node < graph->nodes; node++) {
        if (marks[node])
            queue.at[queue.count++] = node;
    }
    search(graph, direction, marks, &queue);
    free(queue.at);
}

/* As in Kosaraju's algorithm: of searches towards waiters that each start at a node not yet
 * reached, the last starts in a knot. So does the last of the rest, once all that wait for that
 * knot are taken away. */
uint32_t *wait_graph_find_knots(const struct wait_graph *graph)
{
    size_t size = graph->nodes + 1;
    uint32_t *knots = memory_new(size * sizeof *knots), count = 0;
    struct queue queue = {memory_new(size * sizeof *queue.at), 0};
    bool *reached = memory_new(size), *starts = memory_new(size), *taken = memory_new(size),
         *in_knot = memory_new(size);

    for (uint32_t node = 0; node < graph->nodes; node++) {
        starts[node] = !reached[node];
        if (starts[node])
            search_from(graph, TO_WAITERS, node, reached, &queue);
    }
    for (uint32_t node = graph->nodes; node-- > 0;) {
        if (!starts[node] || taken[node])
            continue;
        search_from(graph, TO_WAITERS, node, taken, &queue);
        search_from(graph, TO_AWAITED, node, in_knot, &queue);
        count += queue.count > 1;
        for (uint32_t i = 0; queue.count > 1 && i < queue.count; i++)
            knots[queue.at[i]] = count;
    }
    free(queue.at);
    free(reached);
    free(starts);
    free(taken);
    free(in_knot);
    return knots;
}

void wait_graph_free(struct wait_graph *graph)
{
    free(graph->edges.at);
    for (enum direction direction = TO_AWAITED; direction <= TO_WAITERS; direction++) {
        free(graph->order[direction]);
        free(graph->first[direction]);
    }
}
