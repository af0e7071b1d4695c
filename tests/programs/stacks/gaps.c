/* gaps [STEPS]: leaves an OpenCL device idle in two functions, and prints each one's seconds. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const char *source =
    "#define SPIN(name) kernel void name(global float *out, int rounds) "
    "{ float x = *out; for (int i = 0; i < rounds; i++) x = x * 0.5f + 1; *out = x; }\n"
    "SPIN(small) SPIN(large)";

static volatile double sink;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((always_inline)) static inline void prepare(void)
{
    for (int i = 0; i < 5000000; i++)
        sink = sink * 0.5 + i;
}

__attribute__((noinline)) static void rest(void)
{
    sink = usleep(15000); /* the sleeping line */
}

static cl_kernel make_kernel(cl_program program, const char *name, cl_mem memory, cl_int rounds)
{
    cl_kernel kernel = clCreateKernel(program, name, NULL);

    clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&memory);
    clSetKernelArg(kernel, 1, sizeof rounds, &rounds);
    return kernel;
}

int main(int argc, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    double preparing = 0, resting = 0;

    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE, 4, NULL, NULL);
    cl_kernel small = make_kernel(program, "small", memory, 1000000),
              large = make_kernel(program, "large", memory, 4000000);

    for (long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 50; steps > 0; steps--) {
        clEnqueueTask(queue, small, 0, NULL, NULL); /* launches small */
        clFinish(queue);                            /* before the gap */
        double began = now();
        prepare();
        double prepared = now();
        rest();
        preparing += prepared - began;
        resting += now() - prepared;
        clEnqueueTask(queue, large, 0, NULL, NULL); /* launches large */
        clFinish(queue);
    }
    printf("{\"prepare\": %f, \"rest\": %f}\n", preparing, resting);
    return 0;
}
