/* The timeline, from a small trace to the slices that a pass is given. */
#include <inttypes.h>

#include "timeline/timeline.h"
#include "trace.h"

enum { AMPLE_MEMORY = 64 << 20, LEAST_MEMORY = 0 };

/* Writes a line for each slice: "name in PARENT for MICROSECONDS", or "name from ...". */
struct transcriber {
    struct sink sink;
    struct timeline *timeline;
    struct buffer text;
    bool only_operations;
};

static void add_ranges(const struct timeline_tables *tables, uint32_t node, struct buffer *out)
{
    uint32_t names[16];
    size_t depth = 0;

    for (; node != NO_RANGES && depth < LENGTH(names); node = tables->ranges.nodes.at[node].parent)
        names[depth++] = tables->ranges.nodes.at[node].name;
    while (depth-- > 0)
        buffer_printf(out, "/%s", tables->names.list.at[names[depth]].text);
}

static void add_launch(const struct timeline_tables *tables, const struct launch *launch,
                       struct buffer *out)
{
    struct stack_frame frames[STACK_DEPTH_MAX];
    size_t depth = stacks_unwind(&tables->stacks, launch->stack, frames);

    buffer_printf(out, " from %" PRId64 " ", launch->start / 1000);
    add_ranges(tables, launch->ranges, out);
    if (launch->operator_name != NO_NAME)
        buffer_printf(out, " %s(%s)", tables->names.list.at[launch->operator_name].text,
                      arguments_get(&tables->arguments, launch->arguments).at[0].text);
    for (size_t i = 0; i < depth; i++)
        buffer_printf(out, " >%s", frames[i].function);
}

static void take_slices(void *context, const struct slices *slices)
{
    struct transcriber *transcriber = context;

    for (size_t i = 0; i < slices->count; i++) {
        const struct relations *relations = &slices->relations[i];
        if (transcriber->only_operations && slices->at[i].role != ROLE_GPU_OPERATION)
            continue;
        buffer_add_text(&transcriber->text, slices_name(slices, &slices->at[i])->text);
        if (relations->parent != NO_NAME)
            buffer_printf(&transcriber->text, " in %s for %" PRId64,
                          slices->tables->names.list.at[relations->parent].text,
                          relations->time_in_parent / 1000);
        if (relations->launch.track != TRACK_ABSENT)
            add_launch(slices->tables, &relations->launch, &transcriber->text);
        buffer_add_char(&transcriber->text, '\n');
    }
}

static void take_events(struct sink *sink, const struct events *events)
{
    timeline_add(((struct transcriber *)sink)->timeline, events);
}

/* Returns the lines, for free(); or NULL if the timeline gave up. */
static char *resolve(const struct trace *trace, enum sort_method method, size_t bytes,
                     bool only_operations)
{
    struct sort_memory *memory = sort_memory_new(bytes, 1);
    struct transcriber transcriber = {{.events = take_events}, .only_operations = only_operations};
    struct error error;

    transcriber.timeline =
        timeline_new(&(struct timeline_options){method, memory, take_slices, &transcriber});
    trace_play(trace, &transcriber.sink);
    assert_true(timeline_finish(transcriber.timeline, &error));
    if (timeline_gave_up(transcriber.timeline))
        buffer_free(&transcriber.text);
    char *text = timeline_gave_up(transcriber.timeline) ? NULL : buffer_text(&transcriber.text);
    timeline_free(transcriber.timeline);
    sort_memory_free(memory);
    return text;
}

static void check(const char *lines, bool only_operations, const char *expected)
{
    struct trace trace = trace_parse(lines);

    for (int order = 0; order < 20; order++, trace_shuffle(&trace)) {
        char *text = resolve(&trace, SORT_IN_WINDOW, AMPLE_MEMORY, only_operations);
        assert_string_equal(text, expected);
        free(text);
    }
    free(trace.events.at);
}

TEST(a_slice_knows_its_parent_and_its_share_of_it)
{
    check("range step 0 100\n"
          "operator mm 0 100\n"
          "api call 10 30\n"
          "range overlapping 20 50\n"
          "api other_thread 15 25 thread=-7\n"
          "range later 100 120\n",
          false,
          "step\n"
          "mm in step for 100\n"
          "call in mm for 20\n"
          "other_thread\n"
          "overlapping in call for 10\n"
          "later\n");
}

TEST(a_range_that_is_said_twice_counts_when_it_closes)
{
    check("range main 0 100\n"
          "range epoch 10 10 opens=1\n"
          "api a 20 30\n"
          "range epoch 10 60 closes=1\n"
          "api b 60 70\n",
          false,
          "main\n"
          "epoch in main for 0\n"
          "a in epoch for 10\n"
          "epoch in main for 50\n"
          "b in main for 10\n");
}

TEST(an_operation_knows_its_launch_with_ranges_operator_and_stack)
{
    check("python train 0 100\n"
          "range step 1 90\n"
          "python forward 2 50\n"
          "operator linear 3 40\n"
          "operator addmm 4 30\n"
          "api cudaLaunchKernel 10 15 id=1\n"
          "api cudaMemcpyAsync 92 95 id=2\n"
          "kernel gemm 200 210 id=1\n"
          "transfer copy 210 220 id=2\n"
          "kernel unlaunched 220 230 id=3\n",
          true,
          "gemm from 10 /step addmm(addmm) >train >forward\n"
          "copy from 92  >train\n"
          "unlaunched\n");
}

TEST(clocks_that_disagree_a_little_do_not_part_an_operation_from_its_launch)
{
    check("range before 0 10.1\n"
          "range during 10.1 20\n"
          "api cudaGraphLaunch 10 15 id=1\n"
          "kernel early 5 6 id=1\n"
          "kernel also_early 7 8 id=1\n"
          "kernel late 30 31 id=1\n",
          true,
          "early from 10 /during\n"
          "also_early from 10 /during\n"
          "late from 10 /during\n");
}

TEST(a_backward_thread_works_under_the_main_threads_ranges)
{
    check("range step 0 100\n"
          "api cudaLaunchKernel 10 12 id=1 thread=5\n"
          "range ncclAllReduce 20 30 thread=5\n"
          "api cudaLaunchKernel 22 24 id=2 thread=5\n"
          "range independent 40 90 thread=6\n"
          "api cudaLaunchKernel 50 52 id=3\n"
          "api cudaLaunchKernel 60 62 id=4 thread=6\n"
          "kernel a 101 102 id=1\nkernel b 102 103 id=2\nkernel c 103 104 id=3\nkernel d 104 105 "
          "id=4",
          true,
          "a from 10 /step\n"
          "b from 22 /step/ncclAllReduce\n"
          "c from 50 /step\n"
          "d from 60 /independent\n");
}

TEST(ranks_with_one_pid_keep_their_own_launches)
{
    check("range first 0 10 rank=0\napi cudaLaunchKernel 1 2 id=1 rank=0\nkernel a 20 21 id=1 "
          "rank=0\n"
          "range other 0 10 rank=512\napi cudaLaunchKernel 3 4 id=1 rank=512\n"
          "kernel b 22 23 id=1 rank=512",
          true, "a from 1 /first\nb from 3 /other\n");
}

TEST(launches_far_ahead_of_the_gpu_are_all_remembered)
{
    enum { LAUNCHES = 50000 };
    struct trace trace = {0};
    size_t found = 0;

    trace_add(&trace, EVENT_RANGE, "all", 0, LAUNCHES * 10);
    for (uint32_t i = 1; i < LAUNCHES; i++) {
        trace_add(&trace, EVENT_API, "cudaLaunchKernel", i * 10L, i * 10L + 1)->correlation = i;
        trace_add(&trace, EVENT_KERNEL, "k", SECOND + i, SECOND + i + 1)->correlation = i;
    }
    char *text = resolve(&trace, SORT_EXTERNALLY, AMPLE_MEMORY, true);
    for (const char *at = text; *at; at++)
        found += *at == '/';
    assert_int_equal(found, LAUNCHES - 1);
    free(text);
    free(trace.events.at);
}

/* Many events share a time, and each comes up to 1,000 events late. */
static struct trace random_trace(size_t count)
{
    static const enum event_kind kinds[] = {EVENT_RANGE, EVENT_OPERATOR, EVENT_PYTHON, EVENT_API,
                                            EVENT_KERNEL};
    static const char *const names[] = {"aLaunch", "bLaunch", "cLaunch"};
    struct trace trace = {0};

    for (size_t i = 0; i < count; i++) {
        int64_t start = ((int64_t)i + random_below(1000)) / 8 * 1000;
        struct event *event =
            trace_add(&trace, kinds[random_below(LENGTH(kinds))],
                      names[random_below(LENGTH(names))], start, start + random_below(6) * 1000);
        event->track += (int32_t)random_below(2);
        event->correlation = (uint32_t)(start / 5000 + 1 + random_below(3));
    }
    return trace;
}

TEST(any_order_and_any_memory_give_the_same_slices)
{
    struct trace trace = random_trace(40000);
    char *expected = resolve(&trace, SORT_IN_WINDOW, AMPLE_MEMORY, false);
    char *in_window = resolve(&trace, SORT_IN_WINDOW, LEAST_MEMORY, false);

    trace_shuffle(&trace);
    char *external = resolve(&trace, SORT_EXTERNALLY, LEAST_MEMORY, false);
    assert_true(text_equal(in_window, expected));
    assert_true(text_equal(external, expected));
    assert_null(resolve(&trace, SORT_IN_WINDOW, LEAST_MEMORY, false));
    free(expected);
    free(in_window);
    free(external);
    free(trace.events.at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slice_knows_its_parent_and_its_share_of_it),
        cmocka_unit_test(a_range_that_is_said_twice_counts_when_it_closes),
        cmocka_unit_test(an_operation_knows_its_launch_with_ranges_operator_and_stack),
        cmocka_unit_test(clocks_that_disagree_a_little_do_not_part_an_operation_from_its_launch),
        cmocka_unit_test(a_backward_thread_works_under_the_main_threads_ranges),
        cmocka_unit_test(ranks_with_one_pid_keep_their_own_launches),
        cmocka_unit_test(launches_far_ahead_of_the_gpu_are_all_remembered),
        cmocka_unit_test(any_order_and_any_memory_give_the_same_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
