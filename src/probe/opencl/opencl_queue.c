#include "probe/opencl/opencl_queue.h"

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe/core/shared_memory.h"
#include "probe/core/writer.h"

enum {
    DEVICES_MAX = PROBE_GPUS - PROBE_CUDA_GPUS,
    QUEUES_MAX = 1024,
    DEVICE_UUID = 0x106a,
    DEVICE_PCI = 0x410f,
    DEVICE_TOPOLOGY_AMD = 0x4037,
    TOPOLOGY_PCIE = 1
};

struct amd_topology {
    uint32_t type;
    uint8_t unused[17];
    uint8_t bus, slot, function;
};

struct command {
    struct event work;
    int64_t call_start, call_end;
    char name[];
};

const cl_icd_dispatch *opencl;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    cl_device_id id;
    _Atomic int64_t offset; /* from its clock to ours */
} devices[DEVICES_MAX];
static cl_command_queue queues[QUEUES_MAX];
static _Atomic int64_t outstanding;
static _Atomic pid_t owner;

/* ROCm has a query of its own, which leaves out the PCI domain. Where GPUs differ in nothing else,
 * the address stays unknown. */
static void find_amd_address(cl_device_id id, char *pci, size_t size)
{
    const char *root = getenv("GPUWHY_SYSFS");
    struct amd_topology at;
    char pattern[PATH_MAX];
    glob_t found;

    if (opencl->clGetDeviceInfo(id, DEVICE_TOPOLOGY_AMD, sizeof at, &at, NULL) != CL_SUCCESS ||
        at.type != TOPOLOGY_PCIE)
        return;
    snprintf(pattern, sizeof pattern, "%s/bus/pci/drivers/amdgpu/*:%02x:%02x.%x",
             root && *root ? root : "/sys", at.bus, at.slot, at.function);
    if (glob(pattern, 0, NULL, &found) != 0)
        return;
    if (found.gl_pathc == 1)
        snprintf(pci, size, "%s", strrchr(found.gl_pathv[0], '/') + 1);
    globfree(&found);
}

static void describe_device(int number)
{
    cl_device_id id = devices[number].id;
    uint8_t uuid[16];
    uint32_t address[4];
    char name[256] = "", pci[48] = "";

    opencl->clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    if (opencl->clGetDeviceInfo(id, DEVICE_PCI, sizeof address, address, NULL) == CL_SUCCESS)
        snprintf(pci, sizeof pci, "%04x:%02x:%02x.%x", address[0], address[1], address[2],
                 address[3]);
    else
        find_amd_address(id, pci, sizeof pci);
    bool has_uuid = opencl->clGetDeviceInfo(id, DEVICE_UUID, sizeof uuid, uuid, NULL) == CL_SUCCESS;
    shared_memory_describe_gpu(PROBE_CUDA_GPUS + number, has_uuid ? uuid : NULL, pci, name);
}

/* Past the limits, the last number is shared. */
static void set_device_and_track(cl_command_queue queue, struct event *work)
{
    cl_device_id id = NULL;
    int device = 0, track = 0;

    opencl->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof id, (void *)&id, NULL);
    pthread_mutex_lock(&mutex);
    while (device < DEVICES_MAX - 1 && devices[device].id && devices[device].id != id)
        device++;
    if (!devices[device].id) {
        devices[device].id = id;
        describe_device(device);
    }
    while (track < QUEUES_MAX - 1 && queues[track] && queues[track] != queue)
        track++;
    queues[track] = queue;
    pthread_mutex_unlock(&mutex);
    work->device = PROBE_CUDA_GPUS + device;
    work->track = track;
}

/* The command was queued during its call. The offset moves only when it contradicts that, so
 * commands keep their distances while it follows any drift. */
static int64_t find_offset(const struct command *command, int64_t queued)
{
    _Atomic int64_t *known = &devices[command->work.device - PROBE_CUDA_GPUS].offset;
    int64_t least = command->call_start - queued, most = command->call_end - queued,
            offset = *known;

    if (offset < least || offset > most)
        *known = offset = offset > most && offset - most < 1000000 ? most : least;
    return offset;
}

static bool read_time(cl_event event, cl_profiling_info which, int64_t *time)
{
    return opencl->clGetEventProfilingInfo(event, which, sizeof *time, time, NULL) == CL_SUCCESS;
}

static void CL_CALLBACK on_completion(cl_event event, cl_int status, void *opaque)
{
    struct command *command = opaque;
    struct event *work = &command->work;
    int64_t queued;

    if (status == CL_COMPLETE && read_time(event, CL_PROFILING_COMMAND_QUEUED, &queued) &&
        read_time(event, CL_PROFILING_COMMAND_START, &work->start) &&
        read_time(event, CL_PROFILING_COMMAND_END, &work->end) && work->end >= work->start &&
        work->start > 0) {
        int64_t offset = find_offset(command, queued);
        work->start += offset;
        work->end += offset;
        writer_event(OP_TIMED_EVENT, work, command->name);
    } else {
        shared_memory_count_vendor_dropped(1);
    }
    opencl->clReleaseEvent(event);
    free(command);
    outstanding--;
}

/* The runtime may tell us of a command a little after it has told the job. */
void opencl_finish(void)
{
    static _Atomic bool finished;

    if (getpid() != owner || atomic_exchange(&finished, true))
        return;
    for (int waits = 0; outstanding > 0 && waits < 200; waits++)
        usleep(1000);
    shared_memory_count_vendor_dropped((uint64_t)outstanding);
}

void opencl_follow(cl_command_queue queue, cl_event event, const struct event *work,
                   const char *name, const struct event *call)
{
    size_t size = strlen(name) + 1;
    struct command *command = malloc(sizeof *command + size);

    if (!command) {
        shared_memory_count_vendor_dropped(1);
        return;
    }
    *command = (struct command){*work, call->start, call->end};
    memcpy(command->name, name, size);
    set_device_and_track(queue, &command->work);
    if (owner == 0 && atomic_exchange(&owner, getpid()) == 0)
        atexit(opencl_finish);
    outstanding++;
    opencl->clRetainEvent(event);
    if (opencl->clSetEventCallback(event, CL_COMPLETE, on_completion, command) != CL_SUCCESS)
        on_completion(event, CL_INVALID_EVENT, command);
}
