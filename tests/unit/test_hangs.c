/* Hangs among made-up ranks. Each rank has a file, and the job is seen from 0 s until `now`. */
#include "analysis/analysis.h"
#include "analysis/hangs/process_samples.h"
#include "analysis/hangs/wait_graph.h"
#include "base/text.h"
#include "model/batch.h"
#include "unit.h"

#define START (20000 * DAY)
#define SAMPLE (500 * MILLISECOND)

enum { RANKS_MAX = 1024, ANY = -1 };

struct transfer {
    const char *name;
    unsigned flags;
    int peer, tag, communicator, ranks;
    int64_t bytes;
    bool is_awaited; /* of a request */
};

/* Times are in seconds. */
struct made_rank {
    bool is_absent;
    struct transfer call; /* open from `since`, if it has a name */
    struct transfer requests[3];
    struct transfer done;    /* a collective that it has completed */
    double since;            /* until which it works; 1 by default */
    double rested;           /* for so long in its past work */
    enum thread_state state; /* after that, outside a call; asleep by default */
    bool in_driver, other_thread_works, has_driver_thread;
    double ends, is_cut_at;
    const char *host;
};

static struct made_ranks {
    struct producer producer;
    int count;
    double now;
    struct made_rank at[RANKS_MAX];
} job;

static int64_t time_at(double seconds)
{
    return START + (int64_t)(seconds * 1e9);
}

static bool play_jobs(struct producer *producer, struct sink *sink, struct error *error)
{
    (void)producer, (void)error;
    for (int rank = 0, file = 0; rank < job.count; rank++) {
        struct job fact = fact_new(FACT_JOB).job;
        fact.source = file;
        fact.rank = rank;
        fact.ranks = job.count;
        fact.start = START;
        fact.run = 0;
        TEXT_COPY(fact.traced, "mpi");
        TEXT_COPY(fact.host, job.at[rank].host ? job.at[rank].host : "n1");
        if (!job.at[rank].is_absent)
            sink_job(sink, &fact);
        file += !job.at[rank].is_absent;
    }
    return true;
}

static struct event event_of(int rank, enum event_kind kind, int64_t start, int64_t end)
{
    struct event event = event_make(kind, start, end);

    event.rank = rank;
    event.pid = event.track = 100 + rank;
    return event;
}

static void add_transfer(struct batch *batch, struct event event, const struct transfer *transfer,
                         const char *key, int64_t value)
{
    struct argument arguments[] = {{ARGUMENT_GROUP_SIZE, ARGUMENT_INTEGER,
                                    .integer = transfer->ranks ? transfer->ranks : job.count},
                                   {key, ARGUMENT_INTEGER, .integer = value}};

    event.flags = (uint16_t)transfer->flags;
    event.mpi.peer = transfer->peer;
    event.mpi.tag = event.mpi.sequence = transfer->tag;
    event.mpi.communicator = transfer->communicator;
    event.bytes = transfer->bytes ? transfer->bytes : -1;
    event.arguments = arguments_add(&batch->arguments, (struct argument_list){2, arguments});
    event.stack = stacks_add(&batch->stacks, (struct stack_frame){0, 20, "exchange", "a.c"});
    batch_add(batch, &event, transfer->name, NULL);
}

static void add_sample(struct batch *batch, struct event sample, enum thread_state state)
{
    sample.stack = stacks_add(&batch->stacks, (struct stack_frame){0, 10, "load", "a.c"});
    batch_add(batch, &sample, thread_states[state].name, NULL);
}

static void add_moment(struct batch *batch, int number, int64_t time, int64_t since)
{
    const struct made_rank *rank = &job.at[number];
    struct event sample = event_of(number, EVENT_STACK, time - SAMPLE, time);
    struct event status = event_of(number, EVENT_PENDING, time, time);
    bool is_in_call = rank->call.name && time > since;
    bool rests = time > time_at(1) && time <= time_at(1 + rank->rested);

    if (is_in_call)
        add_transfer(batch, status, &rank->call, ARGUMENT_WAITED, time - since);
    for (const struct transfer *each = rank->requests; is_in_call && each->name; each++)
        add_transfer(batch, status, each, ARGUMENT_AWAITED, each->is_awaited);
    sample.flags = rank->in_driver ? EVENT_IN_DRIVER : 0;
    add_sample(batch, sample,
               (time <= since && !rests) || is_in_call ? THREAD_COMPUTING
               : rank->state                           ? rank->state
                                                       : THREAD_SLEEP);
    sample.track++;
    if (rank->other_thread_works)
        add_sample(batch, sample, THREAD_COMPUTING);
    sample.flags = EVENT_IN_DRIVER;
    sample.stack = stacks_add(&batch->stacks, (struct stack_frame){0, -1, "poll", "libcuda.so.1"});
    if (rank->has_driver_thread)
        batch_add(batch, &sample, thread_states[THREAD_BLOCKED].name, NULL);
}

static bool play_events(struct producer *producer, int file, struct sink *sink, struct error *error)
{
    int number = 0;

    (void)producer, (void)error;
    while (job.at[number].is_absent || file-- > 0)
        number++;
    const struct made_rank *rank = &job.at[number];
    struct batch batch = {.sink = sink};
    struct event first = event_of(number, EVENT_MPI, START, START + MILLISECOND);
    int64_t until = time_at(rank->ends ? rank->ends : rank->is_cut_at ? rank->is_cut_at : job.now);

    batch_add(&batch, &first, "MPI_Init", NULL);
    if (rank->done.name)
        add_transfer(&batch, first, &rank->done, "", 0);
    for (int64_t time = START + SAMPLE; time <= until; time += SAMPLE)
        add_moment(&batch, number, time, time_at(rank->since ? rank->since : 1));
    struct event exit = event_of(number, EVENT_EXIT, until, until);
    if (rank->ends)
        batch_add(&batch, &exit, "exit", NULL);
    batch_deliver(&batch);
    batch_free(&batch);
    return true;
}

static struct transfer collective(const char *name, int number)
{
    bool synchronizes = text_equal(name, "MPI_Barrier") || text_equal(name, "MPI_Allreduce");
    return (struct transfer){name, EVENT_COLLECTIVE | synchronizes * EVENT_SYNCHRONIZES, -1,
                             .tag = number};
}

static struct transfer message(const char *name, int peer, int tag, int64_t bytes)
{
    return (struct transfer){
        name,           strcasestr(name, "send") ? EVENT_SENDS : EVENT_RECEIVES,
        peer,           tag,
        .bytes = bytes, .is_awaited = true};
}

/* All ranks wait in the first barrier, until a test changes some. */
static struct made_rank *begin(int count, double now)
{
    job = (struct made_ranks){{true, play_jobs, play_events}, count, .now = now};
    for (int rank = 0; rank < count; rank++)
        job.at[rank].call = collective("MPI_Barrier", 1);
    return job.at;
}

static struct result *analyze(void)
{
    struct error error;
    struct result *result =
        analysis_run(&job.producer, &(struct analysis_options){.threads = 2}, &error);

    assert_non_null(result);
    return result;
}

static void expect_at(int line, enum hang_kind kind, const char *culprits, const char *words)
{
    struct result *result = analyze();
    const struct finding *finding = result->findings.list.at;
    struct buffer named = {0};

    if (result->hang.kind != HANG_NONE)
        hang_name_ranks(finding->ranks.at, finding->ranks.count, &named);
    if (result->hang.kind != kind || !text_equal(buffer_text(&named), culprits) ||
        (*words && !strstr(finding->message.data, words)))
        fail_msg("line %d: kind %d, %s: %s", line, result->hang.kind, buffer_text(&named),
                 finding ? finding->message.data : "");
    buffer_free(&named);
    result_free(result);
}

#define EXPECT(...) expect_at(__LINE__, __VA_ARGS__)
#define EXPECT_NONE() EXPECT(HANG_NONE, "", "")

TEST(a_wait_is_a_hang_only_after_five_seconds)
{
    begin(4, 5.5)[2].call.name = NULL;
    EXPECT_NONE();
    job.now = 6.5;
    EXPECT(HANG_LATE, "rank 2", "Ranks 0, 1 and 3 have waited 5.50 s in MPI_Barrier for rank 2");
}

TEST(a_rank_that_has_paused_before_is_given_twice_as_long)
{
    begin(2, 80)[1] = (struct made_rank){.rested = 30, .since = 40};
    job.at[0].since = 40;
    EXPECT(HANG_AT_WORK, "rank 1", "");
    job.now = 105;
    EXPECT(HANG_LATE, "rank 1", "asleep in load (a.c:10)");
}

TEST(computing_or_waiting_for_a_gpu_is_work)
{
    const struct made_rank workers[] = {{.state = THREAD_COMPUTING},
                                        {.state = THREAD_RUNNABLE},
                                        {.state = THREAD_BLOCKED, .in_driver = true},
                                        {.state = THREAD_LOCK, .other_thread_works = true}};

    for (size_t i = 0; i < LENGTH(workers); i++) {
        begin(3, 1000)[1] = workers[i];
        EXPECT(HANG_AT_WORK, "rank 1", "still at work");
    }
    job.at[1] = (struct made_rank){.has_driver_thread = true};
    EXPECT(HANG_LATE, "rank 1", "asleep");
    job.at[0].other_thread_works = true;
    job.at[2].other_thread_works = true;
    EXPECT_NONE();
}

TEST(one_sleeping_rank_is_no_hang_while_another_is_still_to_come)
{
    begin(3, 20)[1].call.name = NULL;
    job.at[2] = (struct made_rank){.state = THREAD_COMPUTING};
    EXPECT(HANG_AT_WORK, "rank 2", "");
    job.at[2].is_absent = true;
    EXPECT_NONE();
}

TEST(a_death_is_the_cause_only_if_it_came_first)
{
    begin(3, 20)[1] = (struct made_rank){.since = 3, .ends = 3};
    EXPECT(HANG_DIED, "rank 1", "died or exited, 17.0 s ago");
    job.at[1] = (struct made_rank){.call = collective("MPI_Barrier", 1), .ends = 2};
    EXPECT(HANG_DIED, "rank 1", "last seen in exchange");

    /* At the time limit, the waiting ranks ignore SIGTERM. */
    begin(3, 130)[1] = (struct made_rank){.ends = 100};
    job.at[0].ends = job.at[2].ends = 130;
    EXPECT(HANG_LATE, "rank 1", "it was asleep");
}

TEST(another_hosts_file_may_be_half_a_minute_behind)
{
    begin(3, 25)[2] = (struct made_rank){.since = 2, .is_cut_at = 2, .host = "n2"};
    EXPECT_NONE();
    job.now = 35;
    EXPECT(HANG_DIED, "rank 2", "Rank 2 on n2 stopped recording");
}

TEST(a_long_collective_is_no_hang_even_if_some_have_left_it)
{
    begin(4, 1000);
    EXPECT_NONE();
    job.at[3].done = collective("MPI_Barrier", 1);
    job.at[3].call = collective("MPI_Allreduce", 2);
    EXPECT_NONE();
    job.at[3].done = collective("MPI_Bcast", 1);
    job.at[3].call.tag = 1;
    EXPECT(HANG_MISMATCH, "rank 3", "rank 3 in MPI_Allreduce");
}

TEST(collectives_may_differ_by_root_or_communicator)
{
    struct made_rank *ranks = begin(3, 10);

    for (int i = 0; i < 3; i++) {
        ranks[i].call = collective("MPI_Bcast", 1);
        ranks[i].call.peer = i == 0;
    }
    EXPECT(HANG_MISMATCH, "rank 0", "MPI_Bcast with root 1");
    begin(2, 10)[1].call.communicator = 77;
    EXPECT(HANG_MISMATCH, "ranks 0 and 1", "on communicator 77");
}

TEST(a_group_hangs_while_the_other_ranks_work)
{
    struct made_rank *ranks = begin(4, 10);

    ranks[0].call = ranks[1].done = collective("MPI_Barrier", 1);
    ranks[0].call.tag = 2;
    ranks[0].call.communicator = ranks[1].done.communicator = 5;
    ranks[0].call.ranks = 2;
    ranks[1].call.name = NULL;
    ranks[2] = ranks[3] = (struct made_rank){.state = THREAD_COMPUTING};
    EXPECT(HANG_LATE, "rank 1", "Rank 0 has waited");
}

TEST(a_cycle_needs_messages_that_nothing_matches)
{
    struct made_rank *ranks = begin(3, 10);

    ranks[0].call = message("MPI_Send", 1, 3, 0);
    ranks[1].call = message("MPI_Send", 0, 3, 0);
    EXPECT(HANG_CYCLE, "ranks 0 and 1",
           "rank 0 in MPI_Send to deliver a message with tag 3 to rank 1");
    ranks[1].call = message("MPI_Recv", 0, 4, 0);
    EXPECT(HANG_CYCLE, "ranks 0 and 1", "for a message with tag 4 from rank 0");
    ranks[1].call = message("MPI_Recv", ANY, ANY, 0);
    EXPECT_NONE();
    ranks[0].call = message("MPI_Recv", ANY, 3, 0);
    EXPECT(HANG_CYCLE, "ranks 0-2", "from any rank");
}

TEST(a_receive_may_be_matched_by_a_send_that_no_call_waits_for)
{
    struct made_rank *ranks = begin(2, 30);

    for (int i = 0; i < 2; i++) {
        ranks[i].call = message("MPI_Recv", 1 - i, 0, 0);
        ranks[i].requests[0] = message("MPI_Isend", 1 - i, 0, 1 << 30);
        ranks[i].requests[0].is_awaited = false;
    }
    EXPECT_NONE();
}

TEST(a_matched_request_is_under_way_only_while_its_bytes_could_need)
{
    struct made_rank *ranks = begin(2, 30);

    ranks[0].call = ranks[1].call = (struct transfer){.name = "MPI_Waitsome"};
    ranks[0].requests[0] = message("MPI_Isend", 1, 0, 1 << 30);
    ranks[1].requests[0] = message("MPI_Irecv", 0, 0, 0);
    ranks[0].requests[1] = message("MPI_Irecv", 1, 1, 0);
    ranks[1].requests[1] = message("MPI_Irecv", 0, 2, 0);
    EXPECT_NONE();
    ranks[0].requests[0].bytes = 1000;
    EXPECT(HANG_CYCLE, "ranks 0 and 1", "MPI_Waitsome for a message with tag 1");

    /* This call needs the messages that nobody sends, too. */
    ranks[0].requests[0].bytes = 1 << 30;
    ranks[0].call.name = ranks[1].call.name = "MPI_Waitall";
    EXPECT(HANG_CYCLE, "ranks 0 and 1", "MPI_Waitall for a message with tag 1");
}

TEST(a_call_whose_peers_are_unknown_proves_no_deadlock)
{
    begin(3, 1000)[0].call = (struct transfer){.name = "MPI_Win_fence"};
    EXPECT_NONE();
    job.at[2].call.name = NULL;
    EXPECT(HANG_LATE, "rank 2", "");
    job.at[1].call = (struct transfer){.name = "MPI_File_write_at"};
    EXPECT_NONE();
    job.at[1].call = (struct transfer){.name = "MPI_Comm_accept"};
    EXPECT_NONE();
}

TEST(a_thousand_ranks_fold_into_a_few_stacks)
{
    struct made_rank *ranks = begin(RANKS_MAX, 7);

    ranks[700].call.name = NULL;
    for (int rank = 1; rank < RANKS_MAX; rank += 2)
        ranks[rank].call = message("MPI_Recv", rank - 1, 0, 0);
    struct result *result = analyze();
    assert_int_equal(result->hang.groups.count, 3);
    assert_int_equal(result->hang.groups.at[0].ranks.at[0], 700);
    assert_int_equal(result->hang.groups.at[1].ranks.count, 512);
    assert_int_equal(result->hang.groups.at[2].ranks.count, 511);
    assert_false(result->findings.all_clear);
    result_free(result);
}

TEST(knots_are_the_sets_that_reach_each_other_and_nothing_else)
{
    enum { NODES = 9 };

    for (int round = 0; round < 2000; round++) {
        struct wait_graph graph = {.nodes = NODES};
        bool reaches[NODES][NODES] = {0};
        for (int64_t edges = random_below(20); edges > 0; edges--)
            wait_graph_add_edge(&graph, (struct wait_edge){(uint32_t)random_below(NODES),
                                                           (uint32_t)random_below(NODES), 0});
        wait_graph_finish(&graph);
        FOR_EACH(edge, graph.edges)
            reaches[edge->from][edge->to] = true;
        for (int i = 0; i < NODES * NODES * NODES; i++) {
            int via = i / NODES / NODES, from = i / NODES % NODES, to = i % NODES;
            reaches[from][to] |= reaches[from][via] && reaches[via][to];
        }
        uint32_t *knots = wait_graph_find_knots(&graph);
        for (int node = 0; node < NODES; node++) {
            bool is_closed = true, has_other = false;
            for (int other = 0; other < NODES; other++) {
                is_closed &= !reaches[node][other] || reaches[other][node];
                has_other |= other != node && reaches[node][other];
                if (knots[node] && other != node)
                    assert_int_equal(knots[other] == knots[node], reaches[node][other]);
            }
            assert_int_equal(knots[node] != 0, is_closed && has_other);
        }
        free(knots);
        wait_graph_free(&graph);
    }
}

/* For half a second, a thread has one stack, which is in its own code. It polls ten times in each
 * 10 ms, of which `between` is not in the polls. */
static bool starved_poller_works(int64_t between)
{
    struct process_progress process = {.polled = START, .observed = START};

    ARRAY_PUSH(process.pending, (struct operation){.thread = 1, .is_call = true, .polls = true});
    for (int64_t at = START; at < START + SAMPLE; at += 10 * MILLISECOND) {
        struct event poll = event_make(EVENT_MPI, at + between, at + 10 * MILLISECOND);
        struct event sample = event_make(EVENT_STACK, at, poll.end);
        poll.track = sample.track = 1;
        poll.flags = EVENT_REPEATED;
        poll.mpi.calls = 10;
        sample.stack = at == START;
        process_samples_add(&process, &(struct progress_event){&sample, .state = THREAD_RUNNABLE,
                                                               .stack_class = STACK_WORKS});
        process_progress_add(&process, &(struct progress_event){&poll, .class = CALL_POLL});
    }
    process_progress_free(&process);
    return process.own_code_ran > 0;
}

TEST(one_stack_between_bare_polls_is_no_work)
{
    assert_false(starved_poller_works(4 * MICROSECOND));
    assert_true(starved_poller_works(500 * MICROSECOND));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_is_a_hang_only_after_five_seconds),
        cmocka_unit_test(a_rank_that_has_paused_before_is_given_twice_as_long),
        cmocka_unit_test(computing_or_waiting_for_a_gpu_is_work),
        cmocka_unit_test(one_sleeping_rank_is_no_hang_while_another_is_still_to_come),
        cmocka_unit_test(a_death_is_the_cause_only_if_it_came_first),
        cmocka_unit_test(another_hosts_file_may_be_half_a_minute_behind),
        cmocka_unit_test(a_long_collective_is_no_hang_even_if_some_have_left_it),
        cmocka_unit_test(collectives_may_differ_by_root_or_communicator),
        cmocka_unit_test(a_group_hangs_while_the_other_ranks_work),
        cmocka_unit_test(a_cycle_needs_messages_that_nothing_matches),
        cmocka_unit_test(a_receive_may_be_matched_by_a_send_that_no_call_waits_for),
        cmocka_unit_test(a_matched_request_is_under_way_only_while_its_bytes_could_need),
        cmocka_unit_test(a_call_whose_peers_are_unknown_proves_no_deadlock),
        cmocka_unit_test(one_stack_between_bare_polls_is_no_work),
        cmocka_unit_test(a_thousand_ranks_fold_into_a_few_stacks),
        cmocka_unit_test(knots_are_the_sets_that_reach_each_other_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
