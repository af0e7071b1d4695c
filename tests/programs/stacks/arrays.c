/* Two functions share a fixed amount of stack between their variable-length arrays. So each launch
 * is made at the same depth, and the return addresses above it are in other places. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <alloca.h>

enum { FEW = 16, MANY = 1 << 20 };

static cl_command_queue queue;
static cl_kernel kernel;
static char *volatile sink;

static void inner(int size)
{
    sink = alloca(size);
    clEnqueueTask(queue, kernel, 0, NULL, NULL);
    clFinish(queue);
    sink = NULL;
}

static void left(int size)
{
    sink = alloca(size);
    inner(FEW + MANY - size);
    sink = NULL;
}

static void right(int size)
{
    sink = alloca(size);
    inner(FEW + MANY - size);
    sink = NULL;
}

int main(void)
{
    const char *source = "kernel void spin(void) { for (volatile int i = 0; i < 100000; i++); }";
    cl_platform_id platform;
    cl_device_id device;

    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    kernel = clCreateKernel(program, "spin", NULL);
    left(MANY); /* first */
    right(FEW); /* second */
    left(FEW);  /* third */
    return 0;
}
