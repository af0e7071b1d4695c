#include "analysis/analysis.h"

#include "analysis/notes.h"
#include "analysis/power_log.h"
#include "analysis/rules/rules.h"
#include "analysis/schedule.h"
#include "analysis/telemetry/telemetry.h"
#include "analysis/utilization_log.h"
#include "base/spool.h"

enum { SCRATCH_IN_MEMORY = 16 << 20 };

struct analysis {
    struct result *result;
    struct notes notes;
    struct telemetry *telemetry;
    struct power_log *power;
    struct spool *scratch;
    struct utilization_log *utilization;
    struct job_history *own_history;
    struct job_history *history; /* that the passes read: its own, or a live view's */
    struct tee input;            /* to the telemetry and the history */
};

struct analysis *analysis_new(bool is_snapshot)
{
    struct analysis *analysis = memory_new(sizeof *analysis);

    analysis->result = memory_new(sizeof *analysis->result);
    analysis->result->is_snapshot = is_snapshot;
    notes_init(&analysis->notes, analysis->result);
    analysis->notes.from_files = true;
    analysis->telemetry = telemetry_new(&analysis->result->telemetry, &analysis->notes.sink);
    analysis->power = power_log_new();
    analysis->scratch = spool_new(SCRATCH_IN_MEMORY);
    analysis->utilization = utilization_log_new(analysis->scratch);
    analysis->history = analysis->own_history = job_history_new(false);
    analysis->input = sink_tee(telemetry_sink(analysis->telemetry), &analysis->history->sink);
    return analysis;
}

struct sink *analysis_sink(struct analysis *analysis)
{
    return &analysis->input.sink;
}

static bool read_samples(struct analysis *analysis, struct producer *producer, struct sink *also,
                         struct error *error)
{
    struct sink nowhere = {0};
    struct tee logs = sink_tee(producer->has_events ? power_log_sink(analysis->power) : &nowhere,
                               utilization_log_sink(analysis->utilization));
    struct tee others = sink_tee(&logs.sink, also ? also : &nowhere);
    struct tee all = sink_tee(analysis_sink(analysis), &others.sink);

    all.sink.events = NULL;
    return producer->play_samples(producer, &all.sink, error);
}

static bool run_passes(struct analysis *analysis, struct producer *producer,
                       const struct analysis_options *options, struct error *error)
{
    struct schedule schedule = {producer,
                                options->threads,
                                {analysis->result, &schedule.names, analysis->power,
                                 analysis->utilization, analysis->history, analysis->scratch,
                                 &options->steps, options->keeps_stacks, options->keeps_evidence,
                                 options->finds_overlaps, &options->units},
                                .facts = telemetry_sink(analysis->telemetry)};
    bool done = schedule_run(&schedule, error);

    analysis->notes.from_files = false;
    if (done)
        passes_finish(schedule.totals, &schedule.context, analysis->result, &analysis->notes.sink);
    struct spool *kept = analysis->result->accounts.cause_logs.spool;
    done = done && spool_check(analysis->scratch, error) && (!kept || spool_check(kept, error));
    schedule_free(&schedule);
    return done;
}

/* Frees the analysis. `played` says whether the samples were read without a failure. */
static struct result *conclude(struct analysis *analysis, bool played, struct producer *producer,
                               const struct analysis_options *options, struct error *error)
{
    struct result *result = analysis->result;

    telemetry_end_samples(analysis->telemetry);
    bool done = played && run_passes(analysis, producer, options, error);
    if (done)
        result->findings = rules_evaluate(result);
    notes_finish(&analysis->notes);
    telemetry_free(analysis->telemetry);
    power_log_free(analysis->power);
    utilization_log_free(analysis->utilization);
    spool_free(analysis->scratch);
    job_history_free(analysis->own_history);
    free(analysis);
    if (!done)
        result_free(result);
    return done ? result : NULL;
}

struct result *analysis_finish(struct analysis *analysis)
{
    struct error impossible;
    return conclude(analysis, true, &(struct producer){.has_events = false},
                    &(struct analysis_options){0}, &impossible);
}

struct result *analysis_finish_live(struct analysis *analysis, struct job_history *history)
{
    analysis->history = history;
    analysis->result->is_live = true;
    return analysis_finish(analysis);
}

struct result *analysis_run(struct producer *producer, const struct analysis_options *options,
                            struct error *error)
{
    struct analysis *analysis = analysis_new(options->is_snapshot);
    bool played = read_samples(analysis, producer, options->also, error);

    return conclude(analysis, played, producer, options, error);
}
