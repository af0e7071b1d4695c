/* What the analysis keeps of a job's whole length, in bounded memory: the trends of its readings,
 * and how far each rank has come. A live view analyses only its last minute again and again, so it
 * keeps one of these beside that. */
#pragma once

#include "model/sink.h"

struct job_history {
    struct tee tee; /* its sink takes the facts and samples of the merged job */
    struct trend_log *trends;
};

struct job_history *job_history_new(void);
void job_history_free(struct job_history *history);
