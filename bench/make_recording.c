/* make-recording FILE GPUS DURATION: writes what `gpuwhy monitor` would in that time on a host of
 * 64 cores, with the same tables and blocks, without taking that long. The values are noisy, so
 * that they compress no better than real ones. */
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "model/device.h"
#include "store/writer.h"

#define INTERVAL (100 * MILLISECOND)
#define START (20000 * DAY)

enum { CORES = 64, GPUS_MAX = 256 };

static double noise(double size)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (double)(int)((double)(state >> 40) / (1 << 24) * size);
}

/* Training, with a pause for a checkpoint every 97 minutes. */
static void read_gpu(struct reading *out, int gpu, int64_t time)
{
    bool busy = (time - START) % (97 * MINUTE) > 6 * MINUTE;
    double use = busy ? 92 - (gpu % 7 == 3) * 30 + noise(8) : 0;

    reading_put(out, METRIC_UTIL, use);
    reading_put(out, METRIC_MEM_UTIL, busy ? 40 + noise(6) : 0);
    reading_put(out, METRIC_MEM_USED,
                (40000.0 + gpu * 100 + (double)(time - START) / HOUR * 64) * MIB);
    reading_put(out, METRIC_MEM_TOTAL, 80.0 * GIB);
    reading_put(out, METRIC_POWER, 60 + 3 * use + noise(20000) / 1000);
    reading_put(out, METRIC_TEMP, (busy ? 62 : 40) + gpu % 8 + noise(2));
    reading_put(out, METRIC_SM_CLOCK, busy ? 1380 + 15 * noise(3) : 210);
    reading_put(out, METRIC_MEM_CLOCK, 1593);
    reading_put(out, METRIC_PSTATE, 0);
    reading_put(out, METRIC_THROTTLE, busy ? 4 * noise(2) : 1);
}

static void send_one_row(struct sink *sink, int device, int64_t time, struct metric_set metrics,
                         double size)
{
    struct table table = {.samples.device = device};
    struct reading reading = {0};

    FOR_EACH_METRIC(metric, metrics)
        reading_set(&reading, metric, (int64_t)noise(size));
    table_add(&table, time + (int64_t)noise(300) * MICROSECOND, &reading);
    sink_samples(sink, &table.samples);
    table_free(&table);
}

static void send_second(struct sink *sink, int gpus, int64_t second)
{
    static struct table ticks = {.samples.ticks = true};

    for (int gpu = 0; gpu < gpus; gpu++) {
        ticks.samples.device = gpu;
        for (int64_t time = second; time < second + SECOND; time += INTERVAL) {
            struct reading reading = {0};
            read_gpu(&reading, gpu, time);
            table_add(&ticks, time + (int64_t)noise(100) * MICROSECOND, &reading);
        }
        sink_samples(sink, &ticks.samples);
        table_clear(&ticks);
        if (second % (2 * SECOND) == 0) {
            send_one_row(sink, gpu, second, METRIC_SET(METRIC_PCIE_RX, METRIC_PCIE_TX), 2e9);
            send_one_row(sink, gpu, second, METRIC_SET(METRIC_NVLINK_RX, METRIC_NVLINK_TX), 2e9);
        }
    }
    send_one_row(sink, gpus, second,
                 METRIC_SET(METRIC_CPU, METRIC_RAM_USED, METRIC_RAM_TOTAL, METRIC_DISK_READ,
                            METRIC_DISK_WRITE, METRIC_NET_RX, METRIC_NET_TX),
                 3000);
    for (int core = 0; core < CORES; core++)
        send_one_row(sink, gpus + 1 + core, second, METRIC_SET(METRIC_CPU), 10000);
    sink_flush(sink);
}

static void define(struct sink *sink, int gpus)
{
    struct job job = fact_new(FACT_JOB).job;

    job.mode = JOB_MONITOR;
    job.start = START;
    job.interval = INTERVAL;
    sink_job(sink, &job);
    for (int id = 0; id <= gpus + CORES; id++) {
        struct device device = id < gpus    ? device_new(DEVICE_GPU, VENDOR_NVIDIA, id)
                               : id == gpus ? device_new(DEVICE_HOST, VENDOR_NONE, -1)
                                            : device_new(DEVICE_CORE, VENDOR_NONE, id - gpus - 1);
        device.id = id;
        TEXT_COPY(device.name, "Simulated");
        sink_device(sink, &device);
    }
}

int main(int argc, char **argv)
{
    struct fact end = fact_new(FACT_END);
    struct output output;
    int64_t gpus, duration;

    if (argc != 4 || !text_to_integer(argv[2], &gpus) || gpus < 1 || gpus > GPUS_MAX ||
        !units_parse_duration(argv[3], SECOND, &duration)) {
        fputs("Usage: make-recording FILE GPUS DURATION\n", stderr);
        return 2;
    }
    output_open(&output, argv[1]);
    struct sink *sink = store_writer_new(&output);
    define(sink, (int)gpus);
    for (int64_t second = START; second < START + duration; second += SECOND)
        send_second(sink, (int)gpus, second);
    sink_fact(sink, &end);
    store_writer_close(sink);
    output_close(&output);
    return output.failure != 0;
}
