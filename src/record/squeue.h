/* Asks Slurm's controller, through squeue, whether a job still runs on this node. Nothing here
 * waits. The caller reaps the child process. */
#pragma once

#include "base/buffer.h"
#include "record/allocation.h"

enum squeue_answer { SQUEUE_WAITING, SQUEUE_RUNS, SQUEUE_ENDED, SQUEUE_FAILED };

/* All zero while nothing is being asked. */
struct squeue {
    bool asking;
    int output; /* -1 if squeue could not be started */
    struct buffer text;
};

void squeue_ask(struct squeue *squeue, const struct allocation *allocation);

/* Gives up the question, if there is one. */
void squeue_free(struct squeue *squeue);

/* Any answer but SQUEUE_WAITING ends the question. One comes within a minute. */
enum squeue_answer squeue_take_answer(struct squeue *squeue, const struct allocation *allocation);
