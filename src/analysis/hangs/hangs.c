/* The pass that finds a hang. A rank hangs if it waits, and nothing that it waits for, however
 * indirectly, can go on. The culprits are the stuck or dead ranks at the ends of those waits, or
 * else the knot in which the waits go round. It ends in result->hang. */
#include "analysis/hangs/hung_ranks.h"
#include "analysis/hangs/mpi_waits.h"
#include "analysis/hangs/nccl_waits.h"
#include "analysis/hangs/standings.h"
#include "analysis/job_history.h"
#include "analysis/pass.h"
#include "base/text.h"

/* Each has a flag for each of the graph's nodes. */
struct verdict {
    bool *may_go_on;
    bool *awaited;  /* where the waits end: the culprits, and with a mismatch their knot */
    bool *involved; /* those, and all that wait for them in vain */
};

static bool has_edges(const struct wait_graph *graph, uint32_t node)
{
    return graph->first[TO_AWAITED][node] < graph->first[TO_AWAITED][node + 1];
}

static bool is_waiting(const struct standstill *standstill, uint32_t rank)
{
    return standstill->ranks.at[rank].standing == STANDING_WAITING &&
           has_edges(&standstill->graph, rank);
}

/* It has called nothing for a while, though it is at work. */
static bool works_alone(const struct standing_rank *rank)
{
    return rank->standing == STANDING_WORKING && rank->process &&
           !process_progress_is_in_call(rank->process) && rank->process->first_call &&
           rank->until - rank->process->call.time >= SHORTEST_HANG;
}

static bool is_stopped(const struct standing_rank *rank, bool counts_work)
{
    return rank->standing == STANDING_STUCK || rank->standing == STANDING_DEAD ||
           (counts_work && works_alone(rank));
}

/* Marks the dead ranks that others wait for in vain, or else the stuck ones; or with `counts_work`,
 * those that work alone. Returns their standing, or STANDING_UNKNOWN if there are none. */
static enum standing find_stopped(const struct standstill *standstill, bool counts_work,
                                  struct verdict *verdict)
{
    const struct wait_graph *graph = &standstill->graph;
    enum standing gravest = STANDING_UNKNOWN;

    memset(verdict->may_go_on, 0, graph->nodes);
    memset(verdict->awaited, 0, graph->nodes);
    for (uint32_t rank = 0; rank < standstill->everyone; rank++)
        verdict->may_go_on[rank] =
            !is_waiting(standstill, rank) && !is_stopped(&standstill->ranks.at[rank], counts_work);
    wait_graph_spread(graph, TO_WAITERS, verdict->may_go_on);
    for (uint32_t rank = 0; rank < standstill->everyone; rank++)
        verdict->awaited[rank] = is_waiting(standstill, rank) && !verdict->may_go_on[rank];
    wait_graph_spread(graph, TO_AWAITED, verdict->awaited);
    for (uint32_t rank = 0; rank < standstill->everyone; rank++) {
        enum standing standing = standstill->ranks.at[rank].standing;
        if (verdict->awaited[rank] && standing != STANDING_WAITING &&
            (standing == STANDING_WORKING) == counts_work)
            gravest = MAX(gravest, standing);
    }
    for (uint32_t node = 0; node < graph->nodes; node++)
        verdict->awaited[node] &=
            node < standstill->everyone && standstill->ranks.at[node].standing == gravest;
    return gravest;
}

/* Marks the ranks of the knots that have no doubtful rank. */
static bool find_knots(const struct standstill *standstill, struct verdict *verdict)
{
    uint32_t *knots = wait_graph_find_knots(&standstill->graph);
    bool *is_doubtful = memory_new(standstill->graph.nodes + 1), found = false;

    is_doubtful[0] = true;
    for (uint32_t rank = 0; rank < standstill->everyone; rank++)
        is_doubtful[knots[rank]] |= standstill->ranks.at[rank].is_doubtful;
    for (uint32_t rank = 0; rank < standstill->everyone; rank++)
        found |= verdict->awaited[rank] = !is_doubtful[knots[rank]];
    free(is_doubtful);
    free(knots);
    return found;
}

/* A rank whose main thread is stuck is late, though its listener closes a cycle. */
static bool blame_listeners(struct standstill *standstill, struct verdict *verdict)
{
    size_t listeners = 0, knotted = 0;

    for (uint32_t number = 0; number < standstill->everyone; number++) {
        const struct standing_rank *rank = &standstill->ranks.at[number];
        listeners += verdict->awaited[number] && standings_only_listens(rank);
        knotted += verdict->awaited[number];
    }
    if (listeners == 0 || listeners == knotted)
        return false;
    for (uint32_t number = 0; number < standstill->everyone; number++) {
        struct standing_rank *rank = &standstill->ranks.at[number];
        verdict->awaited[number] &= standings_only_listens(rank);
        rank->standing = verdict->awaited[number] ? STANDING_STUCK : rank->standing;
    }
    return true;
}

static enum hang_kind judge(struct standstill *standstill, struct verdict *verdict)
{
    enum standing gravest = find_stopped(standstill, false, verdict);

    if (gravest != STANDING_UNKNOWN)
        return gravest == STANDING_DEAD ? HANG_DIED : HANG_LATE;
    if (find_knots(standstill, verdict))
        return blame_listeners(standstill, verdict) ? HANG_LATE : HANG_CYCLE;
    return find_stopped(standstill, true, verdict) == STANDING_WORKING ? HANG_AT_WORK : HANG_NONE;
}

/* For each node, an awaited rank that it is or directly contains, plus one; or 0. */
static uint32_t *find_targets(const struct standstill *standstill, const bool *awaited)
{
    uint32_t *targets = memory_new(standstill->graph.nodes * sizeof *targets);

    for (uint32_t rank = 0; rank < standstill->everyone; rank++)
        targets[rank] = awaited[rank] ? rank + 1 : 0;
    FOR_EACH(edge, standstill->graph.edges) {
        if (edge->from >= standstill->everyone && !targets[edge->from])
            targets[edge->from] = targets[edge->to];
    }
    return targets;
}

/* A send may have completed already, so it says less than a receive or a collective does. */
static const struct wait_edge *choose_edge(const struct standstill *standstill, uint32_t rank,
                                           const uint32_t *targets)
{
    const struct wait_graph *graph = &standstill->graph;
    const struct wait_edge *best = NULL;
    int best_score = -1;

    for (uint32_t i = graph->first[TO_AWAITED][rank]; i < graph->first[TO_AWAITED][rank + 1]; i++) {
        const struct wait_edge *edge = &graph->edges.at[graph->order[TO_AWAITED][i]];
        const struct reason *reason = &standstill->reasons.at[edge->reason];
        int score = 4 * (targets[edge->to] != 0) + 2 * (reason->transfer.flags != 0) +
                    !(reason->transfer.flags & EVENT_SENDS);
        best = score > best_score ? edge : best;
        best_score = MAX(best_score, score);
    }
    return best;
}

static void list_ranks(const struct standstill *standstill, const struct verdict *verdict,
                       struct hang *hang)
{
    uint32_t *targets = find_targets(standstill, verdict->awaited);

    hang->is_over = true;
    hang->when = (struct interval){TIME_MAX, 0};
    for (uint32_t number = 0; number < standstill->everyone; number++) {
        const struct standing_rank *rank = &standstill->ranks.at[number];
        if (!verdict->involved[number])
            continue;
        const struct wait_edge *edge =
            is_waiting(standstill, number) ? choose_edge(standstill, number, targets) : NULL;
        struct hung_rank hung =
            hung_rank_describe(hang, rank, edge ? &standstill->reasons.at[edge->reason] : NULL);
        hung.rank = (int)number;
        hung.is_culprit = verdict->awaited[number];
        hung.awaited = edge ? (int)targets[edge->to] - 1 : -1;
        ARRAY_PUSH(hang->ranks, hung);
        if (!edge)
            continue;
        hang->is_over &= rank->ended != 0;
        hang->when.start = MIN(hang->when.start, rank->since);
        hang->when.end = MAX(hang->when.end, rank->call ? rank->process->observed : rank->until);
    }
    free(targets);
}

static uint64_t key_of_collective(const struct hung_rank *rank)
{
    uint64_t name = text_hash(0, rank->transfer ? rank->transfer : rank->call);

    return map_mix(map_mix(map_mix(name, (uint64_t)rank->bytes), (uint32_t)rank->peer),
                   map_key(rank->communicator, rank->tag));
}

/* If the knot has only collectives, the culprits are the ranks outside the fullest one. A rank that
 * has gone on to MPI_Finalize loses a tie. */
static void blame_minority(struct hang *hang)
{
    struct map votes = {0};
    uint64_t key, winner = 0;
    int64_t count, most = 0, winners = 0;

    FOR_EACH(rank, hang->ranks) {
        if (rank->is_culprit && rank->flags & (EVENT_SENDS | EVENT_RECEIVES))
            return;
    }
    FOR_EACH(rank, hang->ranks) {
        int64_t *its = rank->is_culprit ? map_get_or_add(&votes, key_of_collective(rank)) : NULL;
        if (its)
            *its = (*its + 2) | (rank->flags != 0);
    }
    for (size_t at = 0; map_next(&votes, &at, &key, &count);) {
        winners = count > most ? 1 : winners + (count == most);
        winner = count > most ? key : winner;
        most = MAX(most, count);
    }
    FOR_EACH(rank, hang->ranks)
        rank->is_culprit = rank->is_culprit && (winners > 1 || key_of_collective(rank) != winner);
    hang->kind = HANG_MISMATCH;
    map_free(&votes);
}

static void examine(struct standstill *standstill, struct hang *hang)
{
    standings_decide(standstill);
    mpi_waits_add(standstill);
    nccl_waits_add(standstill);
    FOR_EACH(rank, standstill->ranks)
        hang->has_long_calls |= rank->is_in_long_call || rank->standing == STANDING_WAITING;
    if (standstill->graph.overflowed || standstill->reasons.count == 0)
        return;
    wait_graph_finish(&standstill->graph);

    size_t nodes = standstill->graph.nodes;
    struct verdict verdict = {memory_new(nodes), memory_new(nodes), memory_new(nodes)};
    hang->kind = judge(standstill, &verdict);
    memcpy(verdict.involved, verdict.awaited, nodes);
    wait_graph_spread(&standstill->graph, TO_WAITERS, verdict.involved);
    if (hang->kind != HANG_NONE)
        list_ranks(standstill, &verdict, hang);
    if (hang->kind == HANG_CYCLE)
        blame_minority(hang);
    hung_ranks_fold(hang);
    free(verdict.may_go_on);
    free(verdict.awaited);
    free(verdict.involved);
}

static int compare_runs(const void *a, const void *b)
{
    const struct file_progress *x = *(const struct file_progress *const *)a,
                               *y = *(const struct file_progress *const *)b;

    return x->run != y->run ? (x->run > y->run) - (x->run < y->run) : x->job.rank - y->job.rank;
}

/* Of several runs that hung, one is shown. */
static void finish(void *total, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    ARRAY(const struct file_progress *) files = {0};

    (void)total, (void)notes;
    FOR_EACH(file, context->history->files) {
        if (*file && !(*file)->job.samples_only && !context->history->is_behind)
            ARRAY_PUSH(files, *file);
    }
    if (files.at)
        qsort((void *)files.at, files.count, sizeof *files.at, compare_runs);
    for (size_t from = 0, to = 0; from < files.count && result->hang.kind == HANG_NONE; from = to) {
        struct standstill standstill;
        while (to < files.count && files.at[to]->run == files.at[from]->run)
            to++;
        if (standstill_gather(&standstill, files.at + from, to - from))
            examine(&standstill, &result->hang);
        standstill_free(&standstill);
    }
    free((void *)files.at);
}

const struct pass hangs_pass = {.finish = finish};
