/* OpenCL, as a layer of the ICD loader. Queues are made to keep times, and every command gets an
 * event. */
#include <errno.h>
#include <stdlib.h>

#include "probe/core/capture_range.h"
#include "probe/core/probe.h"
#include "probe/core/writer.h"
#include "probe/opencl/opencl_queue.h"
#include "probe/stacks/call_stack.h"

enum { PROPERTIES_MAX = 64 };

struct call {
    struct event event;
    cl_event own; /* if the job wants none */
};

static struct call begin(void)
{
    uint32_t stack =
        capture_range_is_open() ? call_stack_take(__builtin_frame_address(0), writer_now()) : 0;
    struct call call = {event_make(EVENT_API, probe_monotonic(), 0), NULL};

    call.event.stack = stack;
    return call;
}

static void end(struct call *call, const char *name)
{
    call->event.end = probe_monotonic();
    if (capture_range_is_open())
        writer_event(OP_TIMED_EVENT, &call->event, name);
}

/* CUDA's correlation ids in the same process count up from 1. */
static void end_enqueue(struct call *call, const char *name, bool succeeded, cl_command_queue queue,
                        cl_event *event, struct event work, const char *work_name)
{
    static _Atomic uint32_t correlations = UINT32_C(1) << 31;
    int saved = errno;

    work.correlation = call->event.correlation = ++correlations;
    end(call, name);
    if (succeeded && capture_range_is_open())
        opencl_follow(queue, *event, &work, work_name, &call->event);
    if (succeeded && call->own)
        opencl->clReleaseEvent(call->own);
    errno = saved;
}

static struct event transfer(size_t bytes)
{
    struct event event = event_make(EVENT_TRANSFER, 0, 0);

    event.bytes = (int64_t)bytes;
    return event;
}

static size_t volume(const size_t *region)
{
    return region[0] * region[1] * region[2];
}

static size_t image_bytes(cl_mem image, const size_t *region)
{
    size_t pixel = 0;

    opencl->clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof pixel, &pixel, NULL);
    return pixel * volume(region);
}

/* The parameters that end every enqueue. */
#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *event
#define UNWRAP(...) __VA_ARGS__

#define TIMED(type, name, parameters, arguments)     \
    static type CL_API_CALL name##_traced parameters \
    {                                                \
        struct call call = begin();                  \
        type result = opencl->name arguments;        \
        end(&call, #name);                           \
        return result;                               \
    }

#define TRANSFER(name, parameters, arguments, what, bytes)                                    \
    static cl_int CL_API_CALL name##_traced(cl_command_queue queue, UNWRAP parameters, WAITS) \
    {                                                                                         \
        struct call call = begin();                                                           \
        event = event ? event : &call.own;                                                    \
        cl_int status = opencl->name(queue, UNWRAP arguments, wait_count, waits, event);      \
        end_enqueue(&call, #name, status == CL_SUCCESS, queue, event,                         \
                    transfer(status == CL_SUCCESS ? (bytes) : 0), what);                      \
        return status;                                                                        \
    }

/* clang-format off */
#define UP event_copy_name(COPY_TO_DEVICE)
#define DOWN event_copy_name(COPY_TO_HOST)
#define ACROSS event_copy_name(COPY_ON_DEVICE)
#define RECTANGLE const size_t *from, const size_t *to, const size_t *region, size_t a, size_t b, size_t c, size_t d

#define TRANSFERS(X) \
    X(clEnqueueWriteBuffer, (cl_mem m, cl_bool block, size_t at, size_t size, const void *p), (m, block, at, size, p), UP, size) \
    X(clEnqueueReadBuffer, (cl_mem m, cl_bool block, size_t at, size_t size, void *p), (m, block, at, size, p), DOWN, size) \
    X(clEnqueueCopyBuffer, (cl_mem m, cl_mem n, size_t from, size_t to, size_t size), (m, n, from, to, size), ACROSS, size) \
    X(clEnqueueFillBuffer, (cl_mem m, const void *p, size_t unit, size_t at, size_t size), (m, p, unit, at, size), "memset", size) \
    X(clEnqueueWriteBufferRect, (cl_mem m, cl_bool block, RECTANGLE, const void *p), (m, block, from, to, region, a, b, c, d, p), UP, volume(region)) \
    X(clEnqueueReadBufferRect, (cl_mem m, cl_bool block, RECTANGLE, void *p), (m, block, from, to, region, a, b, c, d, p), DOWN, volume(region)) \
    X(clEnqueueCopyBufferRect, (cl_mem m, cl_mem n, RECTANGLE), (m, n, from, to, region, a, b, c, d), ACROSS, volume(region)) \
    X(clEnqueueWriteImage, (cl_mem m, cl_bool block, const size_t *at, const size_t *region, size_t a, size_t b, const void *p), (m, block, at, region, a, b, p), UP, image_bytes(m, region)) \
    X(clEnqueueReadImage, (cl_mem m, cl_bool block, const size_t *at, const size_t *region, size_t a, size_t b, void *p), (m, block, at, region, a, b, p), DOWN, image_bytes(m, region)) \
    X(clEnqueueCopyImage, (cl_mem m, cl_mem n, const size_t *from, const size_t *to, const size_t *region), (m, n, from, to, region), ACROSS, image_bytes(m, region)) \
    X(clEnqueueSVMMemcpy, (cl_bool block, void *to, const void *from, size_t size), (block, to, from, size), "memcpy", size) \
    X(clEnqueueSVMMemFill, (void *to, const void *p, size_t unit, size_t size), (to, p, unit, size), "memset", size)

typedef void CL_CALLBACK built_callback(cl_program, void *);
typedef void CL_CALLBACK error_callback(const char *, const void *, size_t, void *);

#define CALLS(X) \
    X(cl_int, clFinish, (cl_command_queue queue), (queue)) \
    X(cl_int, clFlush, (cl_command_queue queue), (queue)) \
    X(cl_int, clWaitForEvents, (cl_uint count, const cl_event *events), (count, events)) \
    X(cl_int, clBuildProgram, (cl_program p, cl_uint count, const cl_device_id *ids, const char *options, built_callback *built, void *user), (p, count, ids, options, built, user)) \
    X(cl_context, clCreateContext, (const cl_context_properties *p, cl_uint count, const cl_device_id *ids, error_callback *failed, void *user, cl_int *status), (p, count, ids, failed, user, status)) \
    X(cl_context, clCreateContextFromType, (const cl_context_properties *p, cl_device_type type, error_callback *failed, void *user, cl_int *status), (p, type, failed, user, status)) \
    X(cl_kernel, clCreateKernel, (cl_program p, const char *name, cl_int *status), (p, name, status)) \
    X(cl_mem, clCreateBuffer, (cl_context c, cl_mem_flags flags, size_t size, void *p, cl_int *status), (c, flags, size, p, status)) \
    X(cl_int, clReleaseMemObject, (cl_mem m), (m)) \
    X(void *, clEnqueueMapBuffer, (cl_command_queue queue, cl_mem m, cl_bool block, cl_map_flags flags, size_t at, size_t size, WAITS, cl_int *status), (queue, m, block, flags, at, size, wait_count, waits, event, status)) \
    X(cl_int, clEnqueueUnmapMemObject, (cl_command_queue queue, cl_mem m, void *p, WAITS), (queue, m, p, wait_count, waits, event))
/* clang-format on */

TRANSFERS(TRANSFER)
CALLS(TIMED)

/* A name that does not fit is refused, not cut. The caller frees it. */
static char *name_of(cl_kernel kernel)
{
    size_t size = 0;

    opencl->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char *name = size ? malloc(size) : NULL;
    if (name &&
        opencl->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL) == CL_SUCCESS)
        return name;
    free(name);
    return NULL;
}

static void end_launch(struct call *call, const char *name, cl_int status, cl_command_queue queue,
                       cl_kernel kernel, cl_event *event, struct event work)
{
    char *kernel_name = status == CL_SUCCESS ? name_of(kernel) : NULL;

    end_enqueue(call, name, status == CL_SUCCESS, queue, event, work,
                kernel_name ? kernel_name : "(unnamed)");
    free(kernel_name);
}

static cl_int CL_API_CALL clEnqueueNDRangeKernel_traced(cl_command_queue queue, cl_kernel kernel,
                                                        cl_uint dimensions, const size_t *offset,
                                                        const size_t *global, const size_t *local,
                                                        WAITS)
{
    struct event work = event_make(EVENT_KERNEL, 0, 0);
    struct call call = begin();

    event = event ? event : &call.own;
    cl_int status = opencl->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                   wait_count, waits, event);
    /* Where the runtime chooses the groups, the grid counts work items. */
    for (cl_uint i = 0; status == CL_SUCCESS && global && i < 3; i++) {
        size_t block = i < dimensions && local && local[i] ? local[i] : 1;
        work.kernel.grid[i] =
            i < dimensions ? (int32_t)((global[i] + block - 1) / block & INT32_MAX) : 1;
        work.kernel.block[i] = local ? (int32_t)block : -1;
    }
    end_launch(&call, "clEnqueueNDRangeKernel", status, queue, kernel, event, work);
    return status;
}

static cl_int CL_API_CALL clEnqueueTask_traced(cl_command_queue queue, cl_kernel kernel, WAITS)
{
    struct call call = begin();

    event = event ? event : &call.own;
    cl_int status = opencl->clEnqueueTask(queue, kernel, wait_count, waits, event);
    end_launch(&call, "clEnqueueTask", status, queue, kernel, event,
               event_make(EVENT_KERNEL, 0, 0));
    return status;
}

static cl_command_queue CL_API_CALL clCreateCommandQueue_traced(
    cl_context context, cl_device_id device, cl_command_queue_properties properties, cl_int *status)
{
    return opencl->clCreateCommandQueue(context, device, properties | CL_QUEUE_PROFILING_ENABLE,
                                        status);
}

static cl_command_queue CL_API_CALL clCreateCommandQueueWithProperties_traced(
    cl_context context, cl_device_id device, const cl_queue_properties *given, cl_int *status)
{
    cl_queue_properties properties[PROPERTIES_MAX + 1] = {CL_QUEUE_PROPERTIES,
                                                          CL_QUEUE_PROFILING_ENABLE};
    size_t count = 2;

    for (const cl_queue_properties *pair = given; pair && *pair; pair += 2) {
        if (count == PROPERTIES_MAX)
            return opencl->clCreateCommandQueueWithProperties(context, device, given, status);
        if (*pair == CL_QUEUE_PROPERTIES) {
            properties[1] |= pair[1];
        } else {
            properties[count++] = pair[0];
            properties[count++] = pair[1];
        }
    }
    return opencl->clCreateCommandQueueWithProperties(context, device, properties, status);
}

PROBE_ENTRY cl_int CL_API_CALL clGetLayerInfo(cl_layer_info which, size_t size, void *value,
                                              size_t *size_needed)
{
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;

    if (which != CL_LAYER_API_VERSION || (value && size < sizeof version))
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, &version, sizeof version);
    if (size_needed)
        *size_needed = sizeof version;
    return CL_SUCCESS;
}

/* The loader fills what we leave empty from the layer beneath. */
static cl_int init_layer(cl_uint count, const cl_icd_dispatch *beneath, cl_uint *our_count,
                         const cl_icd_dispatch **ours)
{
    static cl_icd_dispatch layer;
    cl_uint needed = (cl_uint)(offsetof(cl_icd_dispatch, clEnqueueSVMMap) / sizeof(void *));

    if (!beneath || !our_count || !ours || opencl)
        return CL_INVALID_VALUE;
    opencl = beneath;
    *our_count = count < needed ? count : needed;
    *ours = &layer;
    if (count < needed || !probe_start(PROBE_OPENCL))
        return CL_SUCCESS;
    call_stack_start();
#define HOOK(name, ...) layer.name = name##_traced;
#define HOOK_TYPED(type, name, ...) HOOK(name, )
    TRANSFERS(HOOK)
    CALLS(HOOK_TYPED)
    HOOK(clEnqueueNDRangeKernel, )
    HOOK(clEnqueueTask, )
    HOOK(clCreateCommandQueue, )
    HOOK(clCreateCommandQueueWithProperties, )
    return CL_SUCCESS;
}

PROBE_ENTRY cl_int CL_API_CALL clInitLayer(cl_uint count, const cl_icd_dispatch *beneath,
                                           cl_uint *our_count, const cl_icd_dispatch **ours)
{
    return init_layer(count, beneath, our_count, ours);
}

/* Newer loaders take only a layer that has these two. No property is defined yet. */
PROBE_ENTRY cl_int CL_API_CALL clInitLayerWithProperties(cl_uint count,
                                                         const cl_icd_dispatch *beneath,
                                                         cl_uint *our_count,
                                                         const cl_icd_dispatch **ours,
                                                         const cl_ulong *properties)
{
    (void)properties;
    return init_layer(count, beneath, our_count, ours);
}

PROBE_ENTRY cl_int CL_API_CALL clDeinitLayer(void)
{
    opencl_finish();
    return CL_SUCCESS;
}
