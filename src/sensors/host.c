/* The host's CPUs, memory, disks and network, from /proc. */
#include <ctype.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "sensors/backends.h"
#include "sensors/rate.h"
#include "sensors/sysfs.h"

enum { SECTOR_SIZE = 512, FEWEST_JIFFIES = 5 };

struct cpu {
    uint64_t busy;
    uint64_t total;
    _Atomic int64_t fresh; /* set by the host's reader, and picked up by the core's */
};

struct part {
    char name[32];
    bool physical;
};

/* A file with a line of counters for each disk, or each network interface. */
struct traffic {
    int fd;
    const char *sysfs_class;
    size_t name_at, in_at, out_at; /* which words of a line */
    double scale;
    enum metric in_metric, out_metric;
    struct rate in, out;
    ARRAY(struct part) parts;
    struct buffer text;
};

struct host {
    int stat;
    int meminfo;
    struct buffer text;
    struct cpu all;
    struct cpu *cores;
    size_t core_count;
    struct traffic disks;
    struct traffic network;
};

/* The counts are user, nice, system, idle, iowait, irq, softirq and steal. */
static void update_cpu(struct cpu *cpu, char *counts)
{
    uint64_t busy = 0, total = 0;

    for (int i = 0; i < 8; i++) {
        uint64_t jiffies = strtoull(counts, &counts, 10);
        total += jiffies;
        busy += i == 3 || i == 4 ? 0 : jiffies;
    }
    if (total >= cpu->total && total - cpu->total < FEWEST_JIFFIES)
        return;
    if (cpu->total && total > cpu->total && busy >= cpu->busy) {
        double share = (double)(busy - cpu->busy) / (double)(total - cpu->total);
        cpu->fresh = metric_store(METRIC_CPU, 100 * fmin(share, 1));
    }
    cpu->busy = busy;
    cpu->total = total;
}

static bool read_core(void *state, struct reading *out)
{
    struct cpu *cpu = state;
    reading_set(out, METRIC_CPU, atomic_exchange(&cpu->fresh, UNKNOWN));
    return true;
}

static bool read_cpus(void *state, struct reading *out)
{
    struct host *host = state;

    if (!file_reread_all(host->stat, &host->text))
        return host->stat >= 0;
    char *text = buffer_text(&host->text);
    for (char *line; (line = strsep(&text, "\n")) && text_after(line, "cpu");) {
        char *counts = line + strlen("cpu");
        if (!isdigit((unsigned char)*counts)) {
            update_cpu(&host->all, counts);
            continue;
        }
        size_t core = strtoul(counts, &counts, 10);
        if (core < host->core_count)
            update_cpu(&host->cores[core], counts);
    }
    return read_core(&host->all, out);
}

static double bytes_after(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? strtod(line + strlen(key), NULL) * KIB : NAN;
}

static bool read_memory(void *state, struct reading *out)
{
    struct host *host = state;
    char text[256];

    file_reread(host->meminfo, text, sizeof text);
    double total = bytes_after(text, "MemTotal:");
    reading_put(out, METRIC_RAM_TOTAL, total);
    reading_put(out, METRIC_RAM_USED, total - bytes_after(text, "MemAvailable:"));
    return host->meminfo >= 0;
}

/* With NVMe multipath, nvme0n1 stands for its paths, nvme0c0n1 and the like. All kernels count I/O
 * on the paths, and newer ones count it on nvme0n1 as well. */
static bool has_nvme_paths(const char *name)
{
    const char *subsystem = text_after(name, "nvme");
    char pattern[64];

    if (!subsystem)
        return false;
    int digits = (int)strspn(subsystem, "0123456789");
    TEXT_FORMAT(pattern, "nvme%.*sc+([0-9])%s", digits, subsystem, subsystem + digits);
    int disks = file_open("/sys/class/block");
    struct sysfs_names paths = sysfs_list(disks, pattern);
    free(paths.list.at);
    sysfs_close(disks);
    return paths.list.count > 0;
}

/* Partitions, RAID sets, bridges and bonds repeat their members' traffic, and have no `device`.
 * A container's eth0 has none either, but is all that the container has. */
static bool is_physical(struct traffic *traffic, size_t line, const char *name)
{
    ARRAY_EXTEND(traffic->parts, line);
    struct part *part = &traffic->parts.at[line];

    if (!text_equal(part->name, name)) {
        char path[128];
        TEXT_FORMAT(path, "/sys/class/%s/%s/device", traffic->sysfs_class, name);
        TEXT_COPY(part->name, name);
        part->physical =
            (access(path, F_OK) == 0 && !has_nvme_paths(name)) || text_equal(name, "eth0");
    }
    return part->physical;
}

static bool read_traffic(void *state, struct reading *out)
{
    struct traffic *traffic = state;
    double in_total = 0, out_total = 0;
    size_t number = 0;
    bool any = false;

    if (!file_reread_all(traffic->fd, &traffic->text))
        return traffic->fd >= 0;
    char *text = buffer_text(&traffic->text);
    for (char *line; (line = strsep(&text, "\n")); number++) {
        char *words[10];
        char *colon = strrchr(line, ':');
        if (colon)
            *colon = ' ';
        if (text_split_words(line, words, LENGTH(words)) < LENGTH(words) ||
            !is_physical(traffic, number, words[traffic->name_at]))
            continue;
        in_total += strtod(words[traffic->in_at], NULL) * traffic->scale;
        out_total += strtod(words[traffic->out_at], NULL) * traffic->scale;
        any = true;
    }
    if (any) {
        int64_t now = clock_now();
        reading_put(out, traffic->in_metric, rate_update(&traffic->in, in_total, now));
        reading_put(out, traffic->out_metric, rate_update(&traffic->out, out_total, now));
    }
    return any;
}

/* These are the sync points that tie the timeline to the wall clock. */
static bool read_wall_clock(void *state, struct reading *out)
{
    (void)state;
    int64_t now = clock_now();
    reading_put(out, METRIC_CLOCK_OFFSET, clock_seconds(clock_read(CLOCK_REALTIME) - now));
    return true;
}

static void add_cores(struct registry *registry, struct host *host)
{
    const struct reader reader = {"Reading a core", read_core, METRIC_SET(METRIC_CPU),
                                  .cost = 2 * MILLISECOND};

    for (size_t core = 0; core < host->core_count; core++) {
        struct device device = device_new(DEVICE_CORE, VENDOR_NONE, (int)core);
        int id = registry->add_device(registry, &device);
        if (id >= 0)
            registry->add_readers(registry, id, &host->cores[core], &reader, 1);
    }
}

void host_find(void *state)
{
    struct registry *registry = state;
    struct device device = device_new(DEVICE_HOST, VENDOR_NONE, -1);
    int id = registry->add_device(registry, &device);
    if (id < 0)
        return;

    struct host *host = memory_new(sizeof *host);
    *host = (struct host){
        .stat = file_open("/proc/stat"),
        .meminfo = file_open("/proc/meminfo"),
        .all.fresh = UNKNOWN,
        .core_count = (size_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 0),
        .disks = {file_open("/proc/diskstats"), "block", 2, 5, 9, SECTOR_SIZE,
                  .in_metric = METRIC_DISK_READ, .out_metric = METRIC_DISK_WRITE},
        .network = {file_open("/proc/net/dev"), "net", 0, 1, 9, 1, .in_metric = METRIC_NET_RX,
                    .out_metric = METRIC_NET_TX},
    };
    host->cores = memory_new(host->core_count * sizeof *host->cores);
    for (size_t core = 0; core < host->core_count; core++)
        host->cores[core].fresh = UNKNOWN;

    /* With hundreds of cores or disks, each of these files takes milliseconds. */
    const int64_t cost = 2 * MILLISECOND;
    const struct reader readers[] = {
        {"Reading /proc/stat", read_cpus, METRIC_SET(METRIC_CPU), .cost = cost},
        {"Reading /proc/meminfo", read_memory, METRIC_SET(METRIC_RAM_USED, METRIC_RAM_TOTAL),
         .cost = cost},
        {"Reading /proc/diskstats", read_traffic, METRIC_SET(METRIC_DISK_READ, METRIC_DISK_WRITE),
         .cost = cost, .state = &host->disks},
        {"Reading /proc/net/dev", read_traffic, METRIC_SET(METRIC_NET_RX, METRIC_NET_TX),
         .cost = cost, .state = &host->network},
        {"Reading the wall clock", read_wall_clock, METRIC_SET(METRIC_CLOCK_OFFSET), .cost = cost},
    };
    registry->add_readers(registry, id, host, readers, LENGTH(readers));
    add_cores(registry, host);
}
