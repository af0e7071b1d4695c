/* What the analysis found. Each part is filled in by one pass, and nothing changes afterwards:
 * rules, reports and live views only read it. Times are in nanoseconds. */
#pragma once

#include "analysis/result/collectives.h"
#include "analysis/result/events.h"
#include "analysis/result/failure.h"
#include "analysis/result/findings.h"
#include "analysis/result/hang.h"
#include "analysis/result/operators.h"
#include "analysis/result/paging.h"
#include "analysis/result/ranks.h"
#include "analysis/result/steps.h"
#include "analysis/result/telemetry.h"
#include "analysis/result/trends.h"
#include "model/sink.h"

struct result {
    bool is_snapshot; /* it leaves out the job's start, as a live view, `check` or --from does */
    bool is_live;     /* it is a live view's: a snapshot, with trends from before that */

    struct telemetry_result telemetry;
    struct event_stats events;
    struct gpu_times gpu_times;
    struct range_works range_works;
    struct work_units per_unit;
    struct steps steps;
    struct accounts accounts;
    struct overlaps sampled_overlaps;
    struct driver_cpu driver_cpu;
    struct ranks ranks;
    struct hang hang;
    struct collective_rows collectives;
    struct energy_attribution attribution;
    struct wall_energy wall_energy;
    struct operators operators;
    struct kernel_mix kernel_mix;
    struct paging paging;
    struct trends trends;

    ARRAY(struct note) notes;
    struct findings findings;
};

void result_free(struct result *result);

/* The job */

/* The first file's job fact, skipping the files of ranks that --rank leaves out. */
const struct job *result_subject(const struct result *result);

/* The batch job's id for several of its runs; for Spark, the application's; or else the run's. */
const char *result_job_id(const struct result *result);

/* From the first sample or event to the last, without the time between runs. */
int64_t result_duration(const struct result *result);

/* From the first event to the last, without the time between runs. */
int64_t result_traced_time(const struct result *result);

/* The time between runs that lies within a span. */
int64_t result_pauses_within(const struct result *result, struct interval span);

/* The time from which events' times, --from and --to count. */
int64_t result_origin(const struct result *result);

/* The time that --to names, or TIME_MAX. */
int64_t result_selected_until(const struct result *result);

/* Whether no file is of a later attempt than this one. */
bool result_is_in_last_attempt(const struct result *result, int source);

struct failure result_failure(const struct result *result);

/* The job fact of the rank that is to blame for the job's failure, or NULL. */
const struct job *result_first_failure(const struct result *result);

bool result_has_note(const struct result *result, const char *code);

/* Whether some ranks have no file, or were not traced. */
bool result_lacks_ranks(const struct result *result);
bool result_note_is_of_missing_ranks(const char *code);

/* Whether some process's GPU work went untraced, or may have. A GPU that looks idle may then have
 * been busy. */
bool result_trace_is_partial(const struct result *result);

/* The name of the thread that an event is on, or NULL. */
const char *result_thread_name(const struct result *result, const struct event *event);

struct thread_key {
    char text[40];
};

struct thread_key result_thread_key(int rank, int pid, int thread);

/* Devices */

/* NULL if no device has this id. */
const struct device_result *result_device(const struct result *result, int id);

/* The index after the last of the devices that share a host with devices.at[from]. */
size_t result_host_end(const struct result *result, size_t from);

/* The GPU as a job can use it. One that is divided into MIG instances or partitions has no peaks,
 * and only the number of SMs that its trace states. */
struct card result_card(const struct result *result, int device);

/* How a report names a GPU: "0", "amd 0", "node1:0". */
struct gpu_name {
    char text[112];
};

struct gpu_name result_gpu_name(const struct result *result, const struct device *gpu);

/* In the metric's unit; NaN if the metric was never known. */
double device_result_mean(const struct device_result *device, enum metric metric);
double device_result_min(const struct device_result *device, enum metric metric);
double device_result_max(const struct device_result *device, enum metric metric);

/* Whether a GPU's samples are of the job: it is the job's, and not only other jobs were on it. */
bool device_result_shows_job(const struct device_result *gpu);

/* How long a GPU was the job's. With several runs, only the runs that were given the GPU or used it
 * count. */
int64_t result_gpu_time(const struct result *result, const struct device_result *gpu);

/* A GPU's mean utilization or, if that was not sampled, the share of time that it ran operations.
 */
double result_busy_percent(const struct result *result, const struct device_result *gpu);

/* These return NULL if no operation was traced on the device. */
const struct busy *result_busy(const struct result *result, int device);
const struct gpu_account *result_account(const struct result *result, int device);
const struct time_log *result_cause_log(const struct result *result, int device);

size_t result_traced_gpus(const struct result *result);

/* Whether steady steps and the traced part of the judged span are much the same time, so that a
 * share of that is a share of each step. */
bool result_is_by_step(const struct result *result);

/* The median steady step, or the mean if that is over a tenth away: the account is of all the
 * steps, and would not fit the median then. There must be a steady step. */
int64_t result_typical_step(const struct result *result);

/* A duration as a part of the judged span's traced time, from 0 to 1; with no GPU traced, of the
 * whole trace. */
double result_share_of_judged(const struct result *result, int64_t duration);

/* Whether so much GPU work may be missing from the trace that no gap can be explained. */
bool result_lacks_work(const struct result *result);

/* Where the host was while GPUs that have no trace were idle, once they had begun to work; or
 * before that, if that is the longer time; or where a driver was that they waited for. NULL if the
 * stack samples do not tell. */
const struct places *result_sampled_idle(const struct result *result);

/* Whether every GPU's `queued` time is little, or only the gaps between back-to-back kernels. */
bool result_queues_back_to_back(const struct result *result);

/* Whether most of the judged span's unrecorded time is behind work from before the trace. */
bool result_is_behind_earlier_work(const struct result *result);

/* Whether a process had an operation traced on the device. */
bool result_worked_on(const struct result *result, int pid, int device);

/* Gives the sink utilization samples, made from the busy time, for each GPU that was traced and not
 * sampled. */
void result_replay_busy(const struct result *result, struct sink *sink);

/* NULL if the GPU's energy was not divided among its work. */
const struct sensor_model *result_sensor_model(const struct result *result, int device);

/* What the fit says that the GPU draws between kernels; NaN if that is not known well. */
double result_fitted_idle_watts(const struct result *result, int device);

/* Rows of event statistics. These give zeros where a figure does not apply. */

/* The total time of a table's rows whose names contain the text. It is 0 only if there are none. */
double result_time_named(const struct result *result, int table, const char *text);

/* The computing kernel whose time differs most between ranks, or NULL if none differs by 2% of the
 * trace. A rank that computes for longer keeps the others waiting. */
const struct stats_row *result_uneven_kernel(const struct result *result);

struct range_work result_range_work(const struct result *result, const struct stats_row *row);
struct row_energy result_row_energy(const struct result *result, const struct stats_row *row);

/* NaN if the row has no energy figure of its own. */
double result_row_joules(const struct result *result, const struct stats_row *row);

/* What the job's GPUs drew while a range of this name was open; or NaN. */
double result_wall_joules(const struct result *result, const struct stats_row *row);

/* Energy */

/* What the GPUs drew in a step; or NaN. */
double result_step_joules(const struct result *result, const struct step *step);

const char *energy_part_kind_name(enum energy_part_kind kind);

/* The cost or the CO2 of this energy, at a rate of struct tariff. */
double energy_at_rate(double joules, double per_kilowatt_hour);
