/* make-ranks FOLDER RANKS EVENTS [LATE]: writes the recordings of a made-up solver, eight ranks to
 * a host. In each step a rank launches two kernels, exchanges with both neighbours, and joins an
 * Allreduce. With LATE, that rank then sleeps for a minute, and the others wait for it until all
 * are killed. */
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/batch.h"
#include "model/device.h"
#include "store/writer.h"

#define START (20000 * DAY)
#define FLUSH_PERIOD (500 * MILLISECOND)

enum { EVENTS_PER_STEP = 10, STEP_TIME = 1000000 };

struct solver {
    struct batch batch;
    int rank, ranks;
    int64_t now;
    uint32_t noise;
};

static struct event next_event(struct solver *solver, enum event_kind kind, int64_t duration)
{
    solver->noise = solver->noise * 1664525 + 1013904223;
    struct event event = event_make(kind, solver->now + (solver->noise >> 24),
                                    solver->now + duration + (solver->noise >> 12 & 0xfff));

    solver->now = event.end;
    event.rank = solver->rank;
    event.pid = event.track = 1000 + solver->rank;
    return event;
}

static void take_step(struct solver *solver, uint32_t step)
{
    int64_t began = solver->now = START + step * (int64_t)STEP_TIME;

    for (uint32_t i = 0; i < 2; i++) {
        struct event launch = next_event(solver, EVENT_API, 5000),
                     kernel = next_event(solver, EVENT_KERNEL, 300000);
        kernel.correlation = launch.correlation = 2 * step + i + 1;
        kernel.device = 0;
        batch_add(&solver->batch, &launch, "cudaLaunchKernel", NULL);
        batch_add(&solver->batch, &kernel, i ? "update" : "stencil", NULL);
    }
    for (int i = 0; i < 4; i++) {
        struct event call = next_event(solver, EVENT_MPI, 20000);
        call.flags = i < 2 ? EVENT_SENDS : EVENT_RECEIVES;
        call.bytes = 4096;
        call.mpi.peer = (solver->rank + (i % 2 ? 1 : solver->ranks - 1)) % solver->ranks;
        call.mpi.tag = call.mpi.communicator = 0;
        batch_add(&solver->batch, &call, i < 2 ? "MPI_Send" : "MPI_Recv", NULL);
    }
    struct event sum = next_event(solver, EVENT_MPI, began + STEP_TIME - 10000 - solver->now),
                 range = sum;
    sum.flags = EVENT_COLLECTIVE | EVENT_SYNCHRONIZES;
    sum.mpi.sequence = (int32_t)step + 1;
    sum.mpi.communicator = 0;
    batch_add(&solver->batch, &sum, "MPI_Allreduce", NULL);
    if (sum.mpi.sequence >> __builtin_ctz(step + 1) < 16)
        sink_fact(solver->batch.sink,
                  &(struct fact){.kind = FACT_COLLECTIVE,
                                 .collective = {sum.mpi.sequence, sum.start, sum.end}});
    range.kind = EVENT_RANGE;
    range.start = began;
    batch_add(&solver->batch, &range, "step", NULL);
}

/* As the recorder would write it: a rank that waits in MPI spins, and is sampled 100 times a
 * second.
 */
static void hang(struct solver *solver, bool is_late, int32_t sequence)
{
    struct batch *batch = &solver->batch;
    int64_t began = solver->now, period = is_late ? FLUSH_PERIOD : 10 * MILLISECOND;

    for (int64_t time = began; time < began + MINUTE; time += period) {
        struct event event = next_event(solver, EVENT_STACK, 0);
        event.start = time;
        event.end = time + period;
        event.stack = stacks_add(&batch->stacks,
                                 (struct stack_frame){0, 40 + is_late, "take_step", "solver.c"});
        batch_add(batch, &event, is_late ? "sleep" : "computing", NULL);
        if ((event.end - began) % FLUSH_PERIOD != 0)
            continue;
        struct argument arguments[] = {
            {ARGUMENT_WAITED, ARGUMENT_INTEGER, .integer = event.end - began},
            {ARGUMENT_GROUP_SIZE, ARGUMENT_INTEGER, .integer = solver->ranks}};
        event.kind = EVENT_PENDING;
        event.start = event.end;
        event.flags = EVENT_COLLECTIVE | EVENT_SYNCHRONIZES;
        event.mpi.communicator = 0;
        event.mpi.tag = event.mpi.sequence = sequence;
        event.arguments = arguments_add(&batch->arguments, (struct argument_list){2, arguments});
        if (!is_late)
            batch_add(batch, &event, "MPI_Allreduce", NULL);
        batch_deliver(batch);
    }
}

static bool write_rank(const char *folder, int rank, int ranks, int64_t events, int64_t late,
                       struct error *error)
{
    struct device gpu = device_new(DEVICE_GPU, VENDOR_NVIDIA, rank % 8);
    struct fact end = fact_new(FACT_END);
    struct output output;
    char path[PATH_MAX];

    TEXT_FORMAT(path, "%s/rank%d.gpuwhy", folder, rank);
    output_open(&output, path);
    struct solver solver = {
        {.sink = store_writer_new(&output)}, rank, ranks, .noise = (uint32_t)rank};
    struct job job = {.id = "solver",
                      .mode = JOB_PROFILE,
                      .format = "gpuwhy bench",
                      .rank = rank,
                      .ranks = ranks,
                      .local_rank = rank % 8,
                      .start = START,
                      .interval = SECOND,
                      .command = "solver",
                      .traced = "cuda,nvtx,mpi",
                      .stacks = late >= 0,
                      .exit_code = late >= 0 ? -1 : 0,
                      .command_start = UNKNOWN,
                      .command_end = UNKNOWN,
                      .cpu_time = UNKNOWN};
    TEXT_FORMAT(job.host, "node%d", rank / 8);
    TEXT_COPY(gpu.host, job.host);
    gpu.id = 0;
    sink_job(solver.batch.sink, &job);
    sink_device(solver.batch.sink, &gpu);
    for (uint32_t step = 0; step < events / EVENTS_PER_STEP; step++) {
        take_step(&solver, step);
        if (step % 1000 == 999)
            batch_deliver(&solver.batch);
    }
    batch_deliver(&solver.batch);
    if (late >= 0)
        hang(&solver, rank == late, (int32_t)(events / EVENTS_PER_STEP + 1));
    else
        sink_fact(solver.batch.sink, &end);
    store_writer_close(solver.batch.sink);
    batch_free(&solver.batch);
    output_close(&output);
    return output_check(&output, error);
}

int main(int argc, char **argv)
{
    int64_t ranks, events, late = -1;
    struct error error;

    if (argc < 4 || (argc > 4 && !text_to_integer(argv[4], &late)) ||
        !text_to_integer(argv[2], &ranks) || !text_to_integer(argv[3], &events)) {
        fputs("Usage: make-ranks FOLDER RANKS EVENTS [LATE]\n", stderr);
        return 2;
    }
    for (int rank = 0; rank < ranks; rank++) {
        if (!write_rank(argv[1], rank, (int)ranks, events, late, &error)) {
            fprintf(stderr, "make-ranks: %s\n", error.message);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
