/* The metric table. Every sensor, writer, chart and report reads it, so a new metric is one row. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A value's *stored form* is a whole number of 10^-decimals of its unit (power_w counts
 * milliwatts), or UNKNOWN. */
#define UNKNOWN INT64_MIN

enum metric_kind {
    KIND_GAUGE,
    KIND_COUNTER, /* only grows, unless it is reset */
    KIND_FLAGS,   /* a set of bits */
};

/* The columns are: id, name, label, unit, decimals, least and greatest possible value, kind,
 * shortest useful period in ms, and Prometheus name. Names must never change. Ids and their order
 * may, since a recording stores the names. */
/* clang-format off */
#define METRIC_TABLE(X) \
    X(UTIL,            "util_pct",               "Utilisation",          "%",     2, 0,    100,    GAUGE,   100,   "utilization_ratio") \
    X(MEM_USED,        "mem_used_bytes",         "Memory",               "B",     0, 0,    2e13,   GAUGE,   100,   "memory_used_bytes") \
    X(POWER,           "power_w",                "Power",                "W",     3, 0,    3000,   GAUGE,   0,     "power_watts") \
    X(TEMP,            "temp_c",                 "Temperature",          "°C",    3, -60,  150,    GAUGE,   100,   "temperature_celsius") \
    X(MEM_UTIL,        "mem_util_pct",           "Memory bus busy",      "%",     2, 0,    100,    GAUGE,   100,   "memory_utilization_ratio") \
    X(SM_CLOCK,        "sm_clock_mhz",           "SM clock",             "MHz",   0, 0,    1e4,    GAUGE,   10,    "sm_clock_hertz") \
    X(SM_CLOCK_MAX,    "sm_clock_max_mhz",       "Best SM clock",        "MHz",   0, 1,    1e4,    GAUGE,   30000, "sm_max_clock_hertz") \
    X(MEM_CLOCK,       "mem_clock_mhz",          "Memory clock",         "MHz",   0, 0,    5e4,    GAUGE,   10,    "memory_clock_hertz") \
    X(PSTATE,          "pstate",                 "P-state",              "",      0, 0,    15,     GAUGE,   100,   "performance_state") \
    X(SUSPENDED,       "suspended",              "Suspended",            "",      0, 0,    1,      GAUGE,   100,   "suspended") \
    X(THROTTLE,        "throttle_reasons",       "Throttle reasons",     "",      0, 0,    0xffff, FLAGS,   100,   "throttle_reasons") \
    X(MEM_TOTAL,       "mem_total_bytes",        "Memory size",          "B",     0, 0,    2e13,   GAUGE,   100,   "memory_total_bytes") \
    X(MEM_USED_PCT,    "mem_used_pct",           "Memory",               "%",     2, 0,    100,    GAUGE,   100,   "memory_used_ratio") \
    X(POWER_LIMIT,     "power_limit_w",          "Power limit",          "W",     3, 0,    3000,   GAUGE,   10000, "power_limit_watts") \
    X(ENERGY,          "energy_counter_j",       "Energy counter",       "J",     6, 0,    4e12,   COUNTER, 30000, "energy_joules_total") \
    X(MEM_TEMP,        "mem_temp_c",             "Memory temperature",   "°C",    3, -60,  150,    GAUGE,   10000, "memory_temperature_celsius") \
    X(FAN,             "fan_pct",                "Fan",                  "%",     2, 0,    200,    GAUGE,   10000, "fan_speed_ratio") \
    X(PCIE_TX,         "pcie_tx_bytes_per_s",    "PCIe sent",            "B/s",   0, 0,    1e12,   GAUGE,   1000,  "pcie_transmit_bytes_per_second") \
    X(PCIE_RX,         "pcie_rx_bytes_per_s",    "PCIe received",        "B/s",   0, 0,    1e12,   GAUGE,   1000,  "pcie_receive_bytes_per_second") \
    X(PCIE_GEN,        "pcie_gen",               "PCIe generation",      "",      0, 0,    9,      GAUGE,   10000, "pcie_generation") \
    X(PCIE_WIDTH,      "pcie_width",             "PCIe lanes",           "",      0, 0,    32,     GAUGE,   10000, "pcie_lanes") \
    X(PCIE_GEN_MAX,    "pcie_gen_max",           "Best PCIe generation", "",      0, 0,    9,      GAUGE,   10000, "pcie_max_generation") \
    X(PCIE_WIDTH_MAX,  "pcie_width_max",         "Most PCIe lanes",      "",      0, 0,    32,     GAUGE,   10000, "pcie_max_lanes") \
    X(NVLINK_TX,       "nvlink_tx_bytes_per_s",  "NVLink sent",          "B/s",   0, 0,    1e13,   GAUGE,   1000,  "nvlink_transmit_bytes_per_second") \
    X(NVLINK_RX,       "nvlink_rx_bytes_per_s",  "NVLink received",      "B/s",   0, 0,    1e13,   GAUGE,   1000,  "nvlink_receive_bytes_per_second") \
    X(NVLINK_LINKS,    "nvlink_links",           "NVLinks up",           "",      0, 0,    128,    GAUGE,   30000, "nvlink_active_links") \
    X(ECC_CORRECTED,   "ecc_corrected",          "Corrected errors",     "",      0, 0,    1e15,   COUNTER, 30000, "ecc_corrected_errors_total") \
    X(ECC_UNCORRECTED, "ecc_uncorrected",        "Uncorrected errors",   "",      0, 0,    1e15,   COUNTER, 30000, "ecc_uncorrected_errors_total") \
    X(SM_ACTIVE,       "sm_active_pct",          "SMs active",           "%",     2, 0,    105,    GAUGE,   1000,  "sm_active_ratio") \
    X(SM_OCCUPANCY,    "sm_occupancy_pct",       "SM occupancy",         "%",     2, 0,    105,    GAUGE,   1000,  "sm_occupancy_ratio") \
    X(TENSOR_ACTIVE,   "tensor_active_pct",      "Tensor cores active",  "%",     2, 0,    105,    GAUGE,   1000,  "tensor_active_ratio") \
    X(DRAM_ACTIVE,     "dram_active_pct",        "Memory bandwidth",     "%",     2, 0,    105,    GAUGE,   1000,  "dram_active_ratio") \
    X(CPU,             "cpu_pct",                "CPU",                  "%",     2, 0,    100,    GAUGE,   1000,  "cpu_utilization_ratio") \
    X(RAM_USED,        "ram_used_bytes",         "Host memory",          "B",     0, 0,    1e15,   GAUGE,   1000,  "memory_used_bytes") \
    X(RAM_TOTAL,       "ram_total_bytes",        "Host memory size",     "B",     0, 0,    1e15,   GAUGE,   1000,  "memory_total_bytes") \
    X(DISK_READ,       "disk_read_bytes_per_s",  "Disk read",            "B/s",   0, 0,    1e13,   GAUGE,   1000,  "disk_read_bytes_per_second") \
    X(DISK_WRITE,      "disk_write_bytes_per_s", "Disk written",         "B/s",   0, 0,    1e13,   GAUGE,   1000,  "disk_written_bytes_per_second") \
    X(NET_RX,          "net_rx_bytes_per_s",     "Network received",     "B/s",   0, 0,    1e13,   GAUGE,   1000,  "network_receive_bytes_per_second") \
    X(NET_TX,          "net_tx_bytes_per_s",     "Network sent",         "B/s",   0, 0,    1e13,   GAUGE,   1000,  "network_transmit_bytes_per_second") \
    X(CLOCK_OFFSET,    "clock_offset_s",         "Wall clock ahead by",  "s",     6, -4e9, 4e9,    GAUGE,   30000, "clock_offset_seconds") \
    X(JOB_CPU,         "job_cpu_cores",          "Job CPU",              "cores", 3, 0,    1e5,    GAUGE,   1000,  "cpu_cores") \
    X(JOB_RAM,         "job_ram_bytes",          "Job memory",           "B",     0, 0,    1e15,   GAUGE,   1000,  "memory_resident_bytes")

enum metric {
#define X(id, ...) METRIC_##id,
    METRIC_TABLE(X)
#undef X
    METRIC_COUNT,
    METRIC_NONE = METRIC_COUNT,
};
/* clang-format on */

/* A set of metrics, as a bitmap. A zeroed set is empty. */
enum { METRIC_SET_WORDS = (METRIC_COUNT + 63) / 64 };
struct metric_set {
    uint64_t words[METRIC_SET_WORDS];
};

/* The set of the metrics listed: METRIC_SET(METRIC_UTIL, METRIC_POWER). It is not a constant
 * expression, so it cannot initialise a static variable. */
#define METRIC_SET(...) metric_set_from((const enum metric[]){__VA_ARGS__, METRIC_NONE})
#define METRIC_SET_EMPTY ((struct metric_set){{0}})

/* Visits a set's members in the order of the table. `set` is evaluated at every step. */
/* NOLINTBEGIN(*-parentheses) */
#define FOR_EACH_METRIC(member, set)                                          \
    for (enum metric member = metric_set_next(set, 0); member != METRIC_NONE; \
         member = metric_set_next(set, member + 1))
/* NOLINTEND(*-parentheses) */

/* The test of METRIC_SET_WORDS lets the compiler keep a set of one word in a register. */
static inline unsigned metric_set_word(enum metric metric)
{
    return METRIC_SET_WORDS > 1 ? metric / 64 : 0;
}

static inline bool metric_set_has(struct metric_set set, enum metric metric)
{
    return set.words[metric_set_word(metric)] >> metric % 64 & 1;
}

static inline void metric_set_add(struct metric_set *set, enum metric metric)
{
    set->words[metric_set_word(metric)] |= UINT64_C(1) << metric % 64;
}

static inline void metric_set_remove(struct metric_set *set, enum metric metric)
{
    set->words[metric_set_word(metric)] &= ~(UINT64_C(1) << metric % 64);
}

/* `list` ends with METRIC_NONE. */
static inline struct metric_set metric_set_from(const enum metric *list)
{
    struct metric_set set = {0};
    for (; *list != METRIC_NONE; list++)
        metric_set_add(&set, *list);
    return set;
}

/* The first member that is `from` or later, or METRIC_NONE. */
static inline enum metric metric_set_next(struct metric_set set, unsigned from)
{
    for (unsigned i = from / 64; i < METRIC_SET_WORDS; from = 64 * ++i) {
        uint64_t rest = set.words[i] >> from % 64;
        if (rest)
            return (enum metric)(from + (unsigned)__builtin_ctzll(rest));
    }
    return METRIC_NONE;
}

static inline bool metric_set_is_empty(struct metric_set set)
{
    return metric_set_next(set, 0) == METRIC_NONE;
}

static inline struct metric_set metric_set_union(struct metric_set a, struct metric_set b)
{
    for (int i = 0; i < METRIC_SET_WORDS; i++)
        a.words[i] |= b.words[i];
    return a;
}

static inline struct metric_set metric_set_intersection(struct metric_set a, struct metric_set b)
{
    for (int i = 0; i < METRIC_SET_WORDS; i++)
        a.words[i] &= b.words[i];
    return a;
}

/* The members of `a` that are not in `b`. */
static inline struct metric_set metric_set_difference(struct metric_set a, struct metric_set b)
{
    for (int i = 0; i < METRIC_SET_WORDS; i++)
        a.words[i] &= ~b.words[i];
    return a;
}

static inline bool metric_set_overlaps(struct metric_set a, struct metric_set b)
{
    return !metric_set_is_empty(metric_set_intersection(a, b));
}

/* The bits of throttle_reasons, which are NVML's. */
enum throttle_reason {
    THROTTLE_POWER_CAP = 0x04,
    THROTTLE_HARDWARE = 0x08,
    THROTTLE_SOFTWARE_THERMAL = 0x20,
    THROTTLE_HARDWARE_THERMAL = 0x40,
    THROTTLE_POWER_BRAKE = 0x80,
    /* The power cap is left out: a busy GPU at its cap is working as it should. */
    THROTTLE_HARMFUL = THROTTLE_HARDWARE | THROTTLE_SOFTWARE_THERMAL | THROTTLE_HARDWARE_THERMAL |
                       THROTTLE_POWER_BRAKE,
};

struct metric_info {
    const char *name;
    const char *label;
    const char *unit;
    int decimals;
    int64_t least, most; /* possible values, in their stored form; see model/validator.h */
    enum metric_kind kind;
    int64_t period;         /* the shortest useful one, in nanoseconds */
    const char *prometheus; /* what follows "gpuwhy_gpu_", or the like; it names a base unit */
};

extern const struct metric_info metric_table[METRIC_COUNT];

/* METRIC_NONE if no metric has this name. */
enum metric metric_named(const char *name);

/* Converts between the metric's unit and its stored form. What cannot be stored is UNKNOWN. */
int64_t metric_store(enum metric metric, double in_units);
double metric_in_units(enum metric metric, double stored);

/* What was read from one device at one time. */
struct reading {
    struct metric_set known; /* which of `value` hold something */
    int64_t value[METRIC_COUNT];
};

/* Sets a value in its stored form. UNKNOWN changes nothing. */
static inline void reading_set(struct reading *reading, enum metric metric, int64_t stored)
{
    if (stored == UNKNOWN)
        return;
    metric_set_add(&reading->known, metric);
    reading->value[metric] = stored;
}

/* Sets a value given in the metric's unit. NaN changes nothing. */
static inline void reading_put(struct reading *reading, enum metric metric, double in_units)
{
    reading_set(reading, metric, metric_store(metric, in_units));
}

static inline int64_t reading_get(const struct reading *reading, enum metric metric)
{
    return metric_set_has(reading->known, metric) ? reading->value[metric] : UNKNOWN;
}
