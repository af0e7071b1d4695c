/* The rule table. A new rule is one row here, and a function rule_NAME() in a file of this folder.
 * The order of the rows means nothing. The columns are:
 *
 * name      of the rule. Two rules may report the same finding from different evidence.
 * id        of its findings. Ids are a contract, and docs/findings.md lists them.
 * severity  of its findings, unless the rule lowers it.
 * order     in the report, among findings of equal gain and severity; the lowest first.
 * needs     the evidence without which it cannot judge; see needs.h.
 * explains  the rules that report its symptoms. They are evaluated after it, and skip the GPUs
 *           of its findings. This is not transitive, and must have no cycle. */
#pragma once

#include <stdint.h>

#include "analysis/result/findings.h"
#include "analysis/rules/needs.h"

/* The set that holds one rule. */
#define RULE(name) (UINT64_C(1) << RULE_NUMBER_##name)

/* The rules that find a GPU idle: by its samples; by those or in a way that a late rank explains;
 * and by any evidence. A late rank's own gaps are why it is late. */
#define SAMPLED_IDLE (RULE(busy_link) | RULE(cpu_bound) | RULE(low_utilization))
#define WAITING_IDLE                                                                 \
    (SAMPLED_IDLE | RULE(pageable_copies) | RULE(transfer_bound) | RULE(host_sync) | \
     RULE(exposed_communication) | RULE(exposed_mpi))
#define ANY_IDLE (WAITING_IDLE | RULE(launch_bound) | RULE(short_kernels) | RULE(gpu_gaps))

/* clang-format off */
#define RULE_TABLE(X) \
    X(hardware_error,  "hardware-error",  ERROR,   10, NEED_SAMPLES,                    0) \
    X(hang,            "hang",            ERROR,   11, NEED_PEERS,                      ANY_IDLE | RULE(imbalance) | RULE(stalled)) \
    X(job_failed,      "job-failed",      ERROR,   12, 0,                               0) \
    X(stalled,         "stalled",         WARNING, 13, NEED_SAMPLES | NEED_UTILIZATION | NEED_PROGRESS, RULE(imbalance)) \
    X(silent_host,     "silent-host",     WARNING, 14, 0,                               0) \
    X(periodic_stall,  "periodic-stall",  WARNING, 15, NEED_SAMPLES | NEED_UTILIZATION, RULE(imbalance)) \
    X(memory_growth,   "memory-growth",   WARNING, 16, NEED_SAMPLES,                    RULE(memory_pressure)) \
    X(throttled,       "throttled",       WARNING, 17, NEED_SAMPLES | NEED_CLOCKS,      0) \
    X(memory_pressure, "memory-pressure", WARNING, 18, NEED_SAMPLES | NEED_MEMORY,      0) \
    X(stray_context,   "stray-context",   WARNING, 20, NEED_PROCESSES,                  0) \
    X(remote_gpu,      "remote-gpu",      WARNING, 21, NEED_PROCESSES,                  0) \
    X(idle_gpu,        "idle-gpu",        WARNING, 22, NEED_SAMPLES | NEED_UTILIZATION, ANY_IDLE | RULE(imbalance) | RULE(uneven_sharing) | RULE(idle_gpu_in_log)) \
    X(idle_gpu_in_log, "idle-gpu",        INFO,    23, NEED_SAMPLES | NEED_UTILIZATION, ANY_IDLE | RULE(imbalance) | RULE(uneven_sharing)) \
    X(uneven_sharing,  "uneven-sharing",  WARNING, 24, NEED_PROCESSES,                  RULE(imbalance)) \
    X(unbound,         "unbound",         INFO,    25, NEED_PROCESSES,                  0) \
    X(straggler,       "straggler",       WARNING, 30, NEED_RANKS,                      WAITING_IDLE | RULE(imbalance)) \
    X(rank_at_work,    "straggler",       WARNING, 30, 0,                               WAITING_IDLE | RULE(imbalance)) \
    X(imbalance,       "imbalance",       WARNING, 31, NEED_UTILIZATION,                ANY_IDLE | RULE(slow_start)) \
    X(pageable_copies, "pageable-copies", WARNING, 40, NEED_TRACE,                      SAMPLED_IDLE) \
    X(transfer_bound,  "transfer-bound",  WARNING, 41, NEED_TRACE,                      SAMPLED_IDLE) \
    X(launch_bound,    "launch-bound",    WARNING, 42, NEED_TRACE,                      SAMPLED_IDLE) \
    X(gpu_gaps,        "gpu-gaps",        WARNING, 43, NEED_TRACE,                      SAMPLED_IDLE) \
    X(host_sync,       "host-sync",       WARNING, 44, NEED_TRACE,                      SAMPLED_IDLE) \
    X(traced_start_up, "slow-start",      WARNING, 45, NEED_TRACE,                      SAMPLED_IDLE | RULE(slow_start)) \
    X(exposed_communication, "exposed-communication", WARNING, 46, NEED_TRACE,          0) \
    X(unfused_attention, "unfused-attention", INFO, 60, NEED_TRACE,                     0) \
    X(no_tensor_cores, "no-tensor-cores", INFO,    61, NEED_TRACE,                      0) \
    X(unfused_kernels, "unfused-kernels", INFO,    62, NEED_TRACE,                      0) \
    X(small_grids,     "small-grids",     INFO,    63, NEED_TRACE,                      0) \
    X(slow_collective, "slow-collective", INFO,    64, 0,                               0) \
    X(exposed_mpi,     "exposed-communication", WARNING, 47, NEED_TRACE,                SAMPLED_IDLE) \
    X(short_kernels,   "launch-bound",    WARNING, 48, NEED_TRACE,                      SAMPLED_IDLE) \
    X(page_faults,     "page-faults",     WARNING, 49, NEED_TRACE,                      0) \
    X(cpu_starved,     "cpu-starved",     WARNING, 54, NEED_STACKS,                     0) \
    X(serial_driver,   "cpu-bound",       WARNING, 29, 0,                               ANY_IDLE | RULE(slow_start) | RULE(traced_start_up) | RULE(imbalance)) \
    X(busy_link,       "transfer-bound",  WARNING, 50, NEED_SAMPLES | NEED_UTILIZATION, RULE(cpu_bound) | RULE(low_utilization)) \
    X(cpu_bound,       "cpu-bound",       WARNING, 51, NEED_SAMPLES | NEED_UTILIZATION, RULE(low_utilization)) \
    X(low_utilization, "low-utilization", WARNING, 52, NEED_SAMPLES | NEED_UTILIZATION, 0) \
    X(slow_start,      "slow-start",      WARNING, 53, NEED_SAMPLES | NEED_UTILIZATION, 0)
/* clang-format on */

#define RULE_NUMBER(name, ...) RULE_NUMBER_##name,
enum { RULE_TABLE(RULE_NUMBER) RULE_COUNT };
_Static_assert(RULE_COUNT <= 64, "a set of rules is a uint64_t");

struct rule_context;

#define RULE_DECLARATION(name, ...) void rule_##name(struct rule_context *context);
RULE_TABLE(RULE_DECLARATION)

struct rule {
    const char *name;
    void (*evaluate)(struct rule_context *context);
    const char *id;
    enum severity severity;
    int order;
    unsigned needs;
    uint64_t self, explains; /* sets of rules */
};

extern const struct rule rule_table[RULE_COUNT];
