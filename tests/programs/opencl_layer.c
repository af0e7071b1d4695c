/* A layer that makes PoCL answer as other runtimes do. See tests/doubles/README.md. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>

static const cl_icd_dispatch *beneath;

static cl_int answer(const void *data, size_t size, size_t room, void *value, size_t *needed)
{
    if (value && room < size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, size);
    if (needed)
        *needed = size;
    return CL_SUCCESS;
}

static cl_int CL_API_CALL get_kernel_info(cl_kernel kernel, cl_kernel_info which, size_t room,
                                          void *value, size_t *needed)
{
    const char *name = getenv("SIM_OPENCL_KERNEL");

    if (name && which == CL_KERNEL_FUNCTION_NAME)
        return answer(name, strlen(name) + 1, room, value, needed);
    return beneath->clGetKernelInfo(kernel, which, room, value, needed);
}

/* ROCm knows neither of Khronos's queries. */
static cl_int CL_API_CALL get_device_info(cl_device_id device, cl_device_info which, size_t room,
                                          void *value, size_t *needed)
{
    const char *bus = getenv("SIM_OPENCL_AMD_BUS");

    if (bus && (which == CL_DEVICE_UUID_KHR || which == CL_DEVICE_PCI_BUS_INFO_KHR))
        return CL_INVALID_VALUE;
    if (!bus || which != CL_DEVICE_TOPOLOGY_AMD)
        return beneath->clGetDeviceInfo(device, which, room, value, needed);
    cl_device_topology_amd topology = {
        .pcie = {CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD, .bus = (cl_char)strtol(bus, NULL, 16)}};
    return answer(&topology, sizeof topology, room, value, needed);
}

cl_int CL_API_CALL clGetLayerInfo(cl_layer_info which, size_t room, void *value, size_t *needed)
{
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;

    return which == CL_LAYER_API_VERSION ? answer(&version, sizeof version, room, value, needed)
                                         : CL_INVALID_VALUE;
}

cl_int CL_API_CALL clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *our_count,
                               const cl_icd_dispatch **ours)
{
    static const cl_icd_dispatch layer = {.clGetDeviceInfo = get_device_info,
                                          .clGetKernelInfo = get_kernel_info};

    (void)count;
    beneath = target;
    *our_count = sizeof layer / sizeof(void *);
    *ours = &layer;
    return CL_SUCCESS;
}
