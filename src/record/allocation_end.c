#include "record/allocation_end.h"

#include "base/memory.h"
#include "record/proc.h"

/* Long enough for the extern step to have begun, or for the epilog to have come after its end. */
#define FIRST_PAUSE (3 * SECOND)
#define LONGEST_PAUSE (10 * MINUTE)
#define STEP_CHECK_PERIOD SECOND

struct allocation_end allocation_end_new(const struct allocation *allocation, int64_t now)
{
    return (struct allocation_end){allocation, .next_look = now + FIRST_PAUSE,
                                   .pause = FIRST_PAUSE};
}

static void look(struct allocation_end *end, int64_t now)
{
    if (end->step.pid && proc_running_since(end->step.pid) == end->step.started) {
        end->next_look = now + STEP_CHECK_PERIOD;
        return;
    }
    if (end->step.pid) {
        end->step.pid = 0;
        end->pause = FIRST_PAUSE;
        end->next_look = now + FIRST_PAUSE;
        return;
    }
    struct slurm_step step = slurm_steps_find(end->allocation->job);
    if (step.spans_job) {
        end->step = step;
        return;
    }
    if (!step.pid)
        squeue_ask(&end->squeue, end->allocation);
    end->pause = MIN(2 * end->pause, LONGEST_PAUSE);
    end->next_look = now + end->pause;
}

bool allocation_end_has_come(struct allocation_end *end, int64_t now)
{
    if (!end->squeue.asking) {
        if (now >= end->next_look)
            look(end, now);
        return false;
    }
    enum squeue_answer answer = squeue_take_answer(&end->squeue, end->allocation);
    if (answer == SQUEUE_RUNS)
        end->step.spans_job = false;
    return answer == SQUEUE_ENDED || (answer == SQUEUE_FAILED && end->step.spans_job);
}
