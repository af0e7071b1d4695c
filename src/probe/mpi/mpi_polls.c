#include "probe/mpi/mpi_polls.h"

#include "probe/core/capture_range.h"
#include "probe/core/writer.h"

/* A run is cut after this many calls or ticks, so that a killed job loses little of it. The
 * ticks count from the last cut, so a poll that comes after a long pause is written at once. */
enum { FUNCTIONS_MAX = 8, CALLS_MAX = 1 << 20, TICKS_MAX = 1 << 25 };

static _Thread_local struct runs {
    size_t count;
    int64_t began, cut;
    struct run {
        const char *name;
        uint32_t calls;
        uint32_t stack; /* of the first */
        int64_t ticks;
    } of[FUNCTIONS_MAX];
} runs;

/* The functions' times are laid end to end, so that they do not overlap. */
__attribute__((noinline)) static void write_runs(struct runs *mine)
{
    for (size_t i = 0; i < mine->count; i++) {
        const struct run *run = &mine->of[i];
        struct event event = event_make(EVENT_MPI, mine->began, mine->began + run->ticks);
        event.flags = run->calls > 1 ? EVENT_REPEATED : 0;
        event.mpi.calls = run->calls > 1 ? (int32_t)run->calls : -1;
        event.stack = run->stack;
        writer_event(OP_EVENT, &event, run->name);
        mine->began = event.end;
    }
    mine->count = 0;
}

void mpi_polls_flush(void)
{
    if (runs.count > 0)
        write_runs(&runs);
}

bool mpi_polls_wants_stack(const char *name)
{
    const struct runs *mine = &runs;

    for (size_t i = 0; i < mine->count; i++) {
        if (mine->of[i].name == name)
            return false;
    }
    return true;
}

void mpi_polls_add(const char *name, uint32_t stack, int64_t start, int64_t end)
{
    struct runs *mine = &runs;
    struct run *run = mine->of;

    if (!capture_range_is_open())
        return;
    if (mine->count == 0) {
        mine->began = start;
        writer_before_exit(mpi_polls_flush);
    }
    while (run < mine->of + mine->count && run->name != name)
        run++;
    if (run == mine->of + mine->count)
        mine->of[mine->count++] = (struct run){name, 0, stack, 0};
    run->ticks += end - start;
    if (++run->calls < CALLS_MAX && end - mine->cut <= TICKS_MAX && mine->count < FUNCTIONS_MAX)
        return;
    mine->cut = end;
    write_runs(mine);
}
