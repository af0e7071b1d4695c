/* The process that the user started. It starts the recorder and the job, passes signals on, prints
 * the recorder's warnings, and has the closed recording analysed. It touches no driver and no
 * output file, so nothing that goes wrong with those can reach the job. */
#pragma once

#include "record/analyzer.h"
#include "record/recorder.h"

struct outcome {
    int exit_status;  /* for this process: the job's, if there is one */
    int fatal_signal; /* if not 0, this process should die of it, as the job did */
    enum {
        ANALYSIS_NOT_WANTED, /* nothing was recorded, or rank 0 will report */
        ANALYSIS_DONE,
        ANALYSIS_FAILED,
    } analysis;
    struct error error;  /* why the analysis failed */
    struct buffer saved; /* shell words that name the output, if it is in files and whole */
};

/* Returns when the job, the recorder and the analysis have ended, with every signal blocked. The
 * analysis has 5 minutes; or 5 s if the job was sent SIGTERM or is a rank that failed, since a
 * scheduler is then about to kill us, or a launcher is waiting to end the other ranks. */
struct outcome supervisor_run(const struct recording *recording, struct analyzer_task *analysis);
