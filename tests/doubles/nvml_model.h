/* The simulated machine behind the NVML double. README.md lists what SIM_NVML can set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sensors/nvml_abi.h"

enum { SIM_GPUS_MAX = 64, SIM_JOBS_MAX = 512, SIM_INSTANCES = 2 };

struct nvml_device {
    int index;
    int instance; /* 0 for the whole GPU */
};

struct sim_state {
    unsigned utilisation;
    uint64_t memory;
    double watts, mean_watts, joules, celsius;
    unsigned sm_clock;
    double pcie_rx, pcie_tx; /* bytes a second */
};

struct sim_job {
    int pid, gpu;
    long mebibytes;
    int utilisation;
    char type; /* 'C', 'G' or 'M' */
};

void sim_start(void);

/* Seconds since sim_start(). */
double sim_time(void);

/* The value of a setting, or NULL. */
const char *sim_setting(const char *key);
double sim_number(const char *key, double otherwise);

/* Takes the time that the call costs, and applies any fault. `device` may be NULL. */
enum nvml_status sim_enter(const char *call, const struct nvml_device *device, double cost);

struct sim_state sim_state(const struct nvml_device *device);
int sim_jobs(struct sim_job jobs[SIM_JOBS_MAX]);
