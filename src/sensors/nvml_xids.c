#include "sensors/nvml_xids.h"

#include <inttypes.h>
#include <limits.h>

#include "base/text.h"

enum { XIDS_MAX = 100 }; /* A failing card can send thousands. */

struct xids {
    struct nvml_gpu *gpu;
    struct nvml_event_set *set;
    int reported;
};

static bool read_xids(void *state, struct reading *out)
{
    struct xids *xids = state;
    struct nvml_gpu *gpu = xids->gpu;

    (void)out;
    for (; xids->reported < XIDS_MAX; xids->reported++) {
        struct nvml_event event;
        enum nvml_status status = NVML(EventSetWait_v2, xids->set, &event, 0);
        if (status != NVML_OK)
            return nvml_gpu_check_status(gpu, status);
        struct note note = {.device = gpu->id, .code = "xid"};
        note.xid = event.data < INT_MAX ? (int)event.data : -1;
        TEXT_FORMAT(note.text, "GPU %d reported Xid %" PRIu64 ".", gpu->index, event.data);
        gpu->registry->note(gpu->registry, &note);
    }
    return false;
}

void nvml_find_xids(void *state)
{
    static const struct reader reader = {"nvmlEventSetWait", read_xids, .cost = 2 * MILLISECOND,
                                         .period = 2 * SECOND};
    struct nvml_gpu *gpu = state;
    struct nvml_event_set *set;

    if (NVML(EventSetCreate, &set) != NVML_OK ||
        NVML(DeviceRegisterEvents, gpu->handle, NVML_EVENT_XID, set) != NVML_OK)
        return;
    struct xids *xids = memory_new(sizeof *xids);
    *xids = (struct xids){.gpu = gpu, .set = set};
    gpu->registry->add_readers(gpu->registry, gpu->id, xids, &reader, 1);
}
