#include "sensors/nvml_links.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "sensors/rate.h"

#define GPM_SHORTEST_SPAN (101 * MILLISECOND)

struct links {
    struct nvml_gpu *gpu;
    unsigned
        counted; /* a bit for each NVLink in `tx` and `rx`, where they are counted one by one */
    struct nvml_newer_call gpm_call;
    bool counters_tried;
    struct rate tx;
    struct rate rx;
    struct nvml_gpm_request *gpm;
    int64_t gpm_time; /* of gpm->earlier, or 0 */
};

static bool read_pcie_state(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = ((struct links *)state)->gpu;
    const struct {
        enum nvml_status (*get)(struct nvml_device *, uint32_t *);
        enum metric metric;
    } calls[] = {{nvml.DeviceGetCurrPcieLinkGeneration, METRIC_PCIE_GEN},
                 {nvml.DeviceGetCurrPcieLinkWidth, METRIC_PCIE_WIDTH},
                 {nvml.DeviceGetMaxPcieLinkGeneration, METRIC_PCIE_GEN_MAX},
                 {nvml.DeviceGetMaxPcieLinkWidth, METRIC_PCIE_WIDTH_MAX}};
    bool again = false;

    for (size_t i = 0; i < LENGTH(calls); i++) {
        uint32_t value;
        enum nvml_status status =
            calls[i].get ? calls[i].get(gpu->handle, &value) : NVML_NO_FUNCTION;
        if (status == NVML_OK)
            reading_set(out, calls[i].metric, value);
        again |= nvml_gpu_check_status(gpu, status);
    }
    return again;
}

/* The byte counters in fields 197 and 198 would not block, but wrap several times a second. */
static bool read_pcie_traffic(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = ((struct links *)state)->gpu;
    uint32_t kilobytes;

    if (NVML(DeviceGetPcieThroughput, gpu->handle, NVML_PCIE_TX, &kilobytes) == NVML_OK)
        reading_set(out, METRIC_PCIE_TX, kilobytes * KIB);
    enum nvml_status status = NVML(DeviceGetPcieThroughput, gpu->handle, NVML_PCIE_RX, &kilobytes);
    if (status == NVML_OK)
        reading_set(out, METRIC_PCIE_RX, kilobytes * KIB);
    return nvml_gpu_check_status(gpu, status);
}

/* Sets a bit of `active` for each link that is up. A GPU with no links is unsupported. */
static enum nvml_status find_active_links(struct nvml_gpu *gpu, unsigned *active)
{
    enum nvml_status outcome = NVML_UNSUPPORTED;

    *active = 0;
    for (uint32_t link = 0; link < NVML_LINKS_MAX; link++) {
        uint32_t up;
        enum nvml_status status = NVML(DeviceGetNvLinkState, gpu->handle, link, &up);
        if (status == NVML_OK) {
            outcome = NVML_OK;
            *active |= (unsigned)(up != 0) << link;
        } else if (!nvml_status_is_final(status)) {
            return status;
        }
    }
    return outcome;
}

static bool read_nvlink_state(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = ((struct links *)state)->gpu;
    unsigned active;
    enum nvml_status status = find_active_links(gpu, &active);

    if (status == NVML_OK)
        reading_set(out, METRIC_NVLINK_LINKS, __builtin_popcount(active));
    return nvml_gpu_check_status(gpu, status);
}

static enum nvml_status count_all_links(struct links *links, double *sent, double *received)
{
    struct nvml_device *handle = links->gpu->handle;
    enum nvml_status status =
        nvml_read_field(handle, NVML_FIELD_NVLINK_TX_KIB, NVML_ALL_LINKS, sent);

    if (status == NVML_OK)
        status = nvml_read_field(handle, NVML_FIELD_NVLINK_RX_KIB, NVML_ALL_LINKS, received);
    *sent *= KIB;
    *received *= KIB;
    return status;
}

/* NVLink 5 counts bytes, link by link. Sums over different sets of links give no rate. */
static enum nvml_status count_each_link(struct links *links, double *sent, double *received)
{
    struct nvml_device *handle = links->gpu->handle;
    unsigned active;
    enum nvml_status status = find_active_links(links->gpu, &active);

    if (status != NVML_OK)
        return status;
    if (active != links->counted)
        links->tx = links->rx = (struct rate){0};
    links->counted = active;
    *sent = *received = 0;
    for (unsigned left = active; left && status == NVML_OK; left &= left - 1) {
        uint32_t link = (uint32_t)__builtin_ctz(left);
        double tx = 0, rx = 0;
        status = nvml_read_field(handle, NVML_FIELD_NVLINK_TX_BYTES, link, &tx);
        if (status == NVML_OK)
            status = nvml_read_field(handle, NVML_FIELD_NVLINK_RX_BYTES, link, &rx);
        *sent += tx;
        *received += rx;
    }
    return active ? status : NVML_UNSUPPORTED;
}

static bool read_nvlink_traffic(void *state, struct reading *out)
{
    struct links *links = state;
    enum nvml_status status = NVML_UNSUPPORTED;
    double sent = 0, received = 0;

    if (!links->counted)
        status = count_all_links(links, &sent, &received);
    if (nvml_status_is_final(status))
        status = count_each_link(links, &sent, &received);
    if (status == NVML_OK) {
        int64_t now = clock_now();
        reading_put(out, METRIC_NVLINK_TX, rate_update(&links->tx, sent, now));
        reading_put(out, METRIC_NVLINK_RX, rate_update(&links->rx, received, now));
    } else if (!links->counters_tried && !nvml_status_is_final(status) && status != NVML_GPU_LOST) {
        sensor_note(links->gpu->registry, links->gpu->id, "reading-failed",
                    "GPU %d's NVLink traffic could not be read (%s), and no older call gives it.",
                    links->gpu->index, nvml_status_text(status));
    }
    links->counters_tried = true;
    return nvml_gpu_check_status(links->gpu, status);
}

#define PCIE_TRAFFIC METRIC_SET(METRIC_PCIE_TX, METRIC_PCIE_RX)
#define NVLINK_TRAFFIC METRIC_SET(METRIC_NVLINK_TX, METRIC_NVLINK_RX)

static void add_traffic_readers(struct links *links)
{
    const struct reader readers[] = {
        {"nvmlDeviceGetPcieThroughput", read_pcie_traffic, PCIE_TRAFFIC, .cost = 40 * MILLISECOND,
         .period = 2 * SECOND},
        {"Reading NVLink traffic", read_nvlink_traffic, NVLINK_TRAFFIC, .cost = 2 * MILLISECOND,
         .period = 2 * SECOND},
    };
    struct registry *registry = links->gpu->registry;
    registry->add_readers(registry, links->gpu->id, links, readers, LENGTH(readers));
}

static const struct {
    enum nvml_gpm_id id;
    enum metric metric;
    double scale;
} gpm_metrics[] = {
    {NVML_GPM_SM, METRIC_SM_ACTIVE, 1},          {NVML_GPM_OCCUPANCY, METRIC_SM_OCCUPANCY, 1},
    {NVML_GPM_TENSOR, METRIC_TENSOR_ACTIVE, 1},  {NVML_GPM_DRAM, METRIC_DRAM_ACTIVE, 1},
    {NVML_GPM_PCIE_TX, METRIC_PCIE_TX, MIB},     {NVML_GPM_PCIE_RX, METRIC_PCIE_RX, MIB},
    {NVML_GPM_NVLINK_TX, METRIC_NVLINK_TX, MIB}, {NVML_GPM_NVLINK_RX, METRIC_NVLINK_RX, MIB},
};

static enum nvml_status compare_gpm_samples(struct nvml_gpm_request *request, struct reading *out)
{
    request->version = NVML_GPM_VERSION;
    request->count = LENGTH(gpm_metrics);
    for (size_t i = 0; i < LENGTH(gpm_metrics); i++)
        request->metrics[i] =
            (struct nvml_gpm_metric){.id = gpm_metrics[i].id, .status = NVML_UNSUPPORTED};

    enum nvml_status status = NVML(GpmMetricsGet, request);
    for (size_t i = 0; status == NVML_OK && i < LENGTH(gpm_metrics); i++) {
        if (request->metrics[i].status == NVML_OK)
            reading_put(out, gpm_metrics[i].metric,
                        request->metrics[i].value * gpm_metrics[i].scale);
    }
    return status;
}

static bool read_gpm(void *state, struct reading *out)
{
    struct links *links = state;
    struct nvml_gpm_request *request = links->gpm;
    struct nvml_gpm_sample *fresh = request->later;
    int64_t now = clock_now();

    if (now - links->gpm_time < GPM_SHORTEST_SPAN)
        return true;
    enum nvml_status status = NVML(GpmSampleGet, links->gpu->handle, fresh);
    if (status == NVML_OK) {
        bool first = !links->gpm_time;
        status = first ? status : compare_gpm_samples(request, out);
        request->later = request->earlier;
        request->earlier = fresh;
        links->gpm_time = now;
        if (first)
            return true;
    }
    nvml_gpu_check_status(links->gpu, status);
    if (!nvml_gpu_should_fall_back(&links->gpm_call, status))
        return true;
    add_traffic_readers(links);
    return false;
}

static bool open_gpm(struct links *links)
{
    struct nvml_gpm_support support = {.version = NVML_GPM_VERSION};
    const char *wanted = getenv("GPUWHY_GPM");

    if ((wanted && text_equal(wanted, "0")) ||
        NVML(GpmQueryDeviceSupport, links->gpu->handle, &support) != NVML_OK || !support.supported)
        return false;
    links->gpm = memory_new(sizeof *links->gpm);
    return NVML(GpmSampleAlloc, &links->gpm->earlier) == NVML_OK &&
           NVML(GpmSampleAlloc, &links->gpm->later) == NVML_OK;
}

void nvml_find_links(void *state)
{
    const struct reader link_state[] = {
        {"Reading the PCIe link", read_pcie_state,
         METRIC_SET(METRIC_PCIE_GEN, METRIC_PCIE_WIDTH, METRIC_PCIE_GEN_MAX, METRIC_PCIE_WIDTH_MAX),
         .cost = 2 * MILLISECOND},
        {"nvmlDeviceGetNvLinkState", read_nvlink_state, METRIC_SET(METRIC_NVLINK_LINKS),
         .cost = 2 * MILLISECOND},
    };
    const struct reader gpm = {"nvmlGpmSampleGet", read_gpm,
                               METRIC_SET(METRIC_SM_ACTIVE, METRIC_SM_OCCUPANCY,
                                          METRIC_TENSOR_ACTIVE, METRIC_DRAM_ACTIVE, METRIC_PCIE_TX,
                                          METRIC_PCIE_RX, METRIC_NVLINK_TX, METRIC_NVLINK_RX),
                               .cost = 2 * MILLISECOND};
    struct nvml_gpu *gpu = state;
    struct links *links = memory_new(sizeof *links);

    links->gpu = gpu;
    gpu->registry->add_readers(gpu->registry, gpu->id, links, link_state, LENGTH(link_state));
    if (open_gpm(links))
        gpu->registry->add_readers(gpu->registry, gpu->id, links, &gpm, 1);
    else
        add_traffic_readers(links);
}
