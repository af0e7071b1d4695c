/* Runs real kernels, and prints how long its own events say that they took. */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>

enum { COUNT = 1 << 16 };

int main(void)
{
    static const char *source = "kernel void spin(global float *x) { size_t i = get_global_id(0); "
                                "for (int n = 0; n < 200; n++) x[i] = x[i] * 0.5f + 1; }";
    static float values[COUNT];
    cl_platform_id platform;
    cl_device_id device;
    cl_ulong total = 0;

    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue plain = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_command_queue timed = clCreateCommandQueueWithProperties(
        context, device, (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
        NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "spin", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof values, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, (void *)&buffer);

    clEnqueueWriteBuffer(plain, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
    if (clEnqueueWriteBuffer(plain, buffer, CL_TRUE, 1, sizeof values, values, 0, NULL, NULL) !=
        CL_INVALID_VALUE)
        return 1;
    for (int i = 0; i < 20; i++) {
        cl_event event;
        cl_ulong start, end;
        clEnqueueNDRangeKernel(timed, kernel, 1, NULL, &(size_t){COUNT}, &(size_t){64}, 0, NULL,
                               &event);
        clWaitForEvents(1, &event);
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
        clReleaseEvent(event);
        total += end - start;
    }
    clEnqueueReadBuffer(plain, buffer, CL_TRUE, 0, sizeof values / 2, values, 0, NULL, NULL);
    printf("%g %llu\n", values[7], (unsigned long long)total);
    return 0;
}
