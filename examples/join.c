/* join [ROWS [ROUNDS]]: an indexed join of two time series, over every OpenCL device of every rank.
 *
 * Each trade is joined with the last quote at or before its time. A rank keeps its share of the
 * trades on its devices, and the shares of the quotes travel round a ring. The answer is checked
 * against a plain merge on the host. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

enum { DEVICES_MAX = 16 };

static const char *source =
    "kernel void join(global const long *trades, global const long *quotes, int count,\n"
    "                 global long *matches)\n"
    "{\n"
    "    size_t row = get_global_id(0);\n"
    "    int low = 0, high = count;\n"
    "    while (low < high) {\n"
    "        int middle = (low + high) / 2;\n"
    "        if (quotes[middle] <= trades[row]) low = middle + 1; else high = middle;\n"
    "    }\n"
    "    if (low > 0) matches[row] = max(matches[row], quotes[low - 1]);\n"
    "}\n";

struct worker {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem trades, quotes, matches;
    size_t first, count;
};

static int rank, ranks, rows;

static void check(cl_int status, const char *what)
{
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "join: %s failed with %d\n", what, status);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

/* Both series rise, at uneven steps. Their rows are dealt to the ranks in turn. */
static cl_long trade_time(cl_long row)
{
    return 10 * row + row * row % 7 + 5;
}

static cl_long quote_time(cl_long row)
{
    return 10 * row + row * 31 % 10;
}

/* A host's devices are dealt to its ranks, and shared if they are fewer. */
static int choose_devices(cl_device_id *chosen)
{
    cl_platform_id platforms[DEVICES_MAX];
    cl_device_id all[DEVICES_MAX];
    cl_uint platform_count, total = 0;
    MPI_Comm host;
    int local_rank, local_ranks, count = 0;

    check(clGetPlatformIDs(DEVICES_MAX, platforms, &platform_count), "finding a platform");
    for (int any_kind = 0; any_kind < 2 && total == 0; any_kind++) {
        for (cl_uint i = 0, found; i < platform_count && i < DEVICES_MAX && total < DEVICES_MAX;
             i++) {
            if (clGetDeviceIDs(platforms[i], any_kind ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_GPU,
                               DEVICES_MAX - total, all + total, &found) == CL_SUCCESS)
                total = total + found < DEVICES_MAX ? total + found : DEVICES_MAX;
        }
    }
    check(total ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "finding a device");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Comm_size(host, &local_ranks);
    MPI_Comm_free(&host);
    for (cl_uint i = (cl_uint)local_rank % total; i < total; i += (cl_uint)local_ranks)
        chosen[count++] = all[i];
    return count;
}

static struct worker start_worker(cl_device_id device, const cl_long *trades, size_t first,
                                  size_t count)
{
    struct worker worker = {.first = first, .count = count};
    size_t sizes[] = {count * sizeof(cl_long), (size_t)rows * sizeof(cl_long),
                      count * sizeof(cl_long)};
    cl_mem *buffers[] = {&worker.trades, &worker.quotes, &worker.matches};
    cl_int status;

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "making a context");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "building the kernel");
    worker.kernel = clCreateKernel(program, "join", NULL);
    worker.queue = clCreateCommandQueue(context, device, 0, NULL);
    for (cl_uint i = 0; i < 3; i++) {
        *buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, sizes[i], NULL, &status);
        check(status, "allocating");
        clSetKernelArg(worker.kernel, i == 2 ? 3 : i, sizeof(cl_mem), (void *)buffers[i]);
    }
    clSetKernelArg(worker.kernel, 2, sizeof rows, &rows);
    check(clEnqueueWriteBuffer(worker.queue, worker.trades, CL_TRUE, 0, sizes[0], trades + first, 0,
                               NULL, NULL),
          "uploading");
    return worker;
}

/* While the devices search one share of the quotes, the next is on its way. */
static cl_long join(const struct worker *workers, int count, cl_long *quotes, cl_long *matches)
{
    const struct worker *end = workers + count;
    cl_long sum = 0, total;

    for (const struct worker *each = workers; each < end; each++)
        clEnqueueFillBuffer(each->queue, each->matches, &sum, sizeof sum, 0,
                            each->count * sizeof sum, 0, NULL, NULL);
    for (int share = 0; share < ranks; share++) {
        nvtxRangePushA("search");
        for (const struct worker *each = workers; each < end; each++) {
            check(clEnqueueWriteBuffer(each->queue, each->quotes, CL_TRUE, 0,
                                       (size_t)rows * sizeof sum, quotes, 0, NULL, NULL),
                  "uploading");
            check(clEnqueueNDRangeKernel(each->queue, each->kernel, 1, NULL, &each->count, NULL, 0,
                                         NULL, NULL),
                  "launching");
            clFlush(each->queue);
        }
        nvtxRangePop();
        nvtxRangePushA("pass on");
        MPI_Sendrecv_replace(quotes, rows, MPI_INT64_T, (rank + 1) % ranks, 0,
                             (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        nvtxRangePop();
    }
    nvtxRangePushA("collect");
    for (const struct worker *each = workers; each < end; each++)
        check(clEnqueueReadBuffer(each->queue, each->matches, CL_TRUE, 0, each->count * sizeof sum,
                                  matches + each->first, 0, NULL, NULL),
              "downloading");
    for (int row = 0; row < rows; row++)
        sum += matches[row];
    MPI_Allreduce(&sum, &total, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    nvtxRangePop();
    return total;
}

static cl_long merge_on_the_host(void)
{
    cl_long all = (cl_long)rows * ranks, sum = 0;

    for (cl_long trade = 0, quote = 0; trade < all; trade++) {
        while (quote + 1 < all && quote_time(quote + 1) <= trade_time(trade))
            quote++;
        sum += quote_time(quote);
    }
    return sum;
}

int main(int argc, char **argv)
{
    cl_device_id devices[DEVICES_MAX];
    struct worker workers[DEVICES_MAX];
    int wrong = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    rows = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1000000;
    long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 20;
    check(rows >= DEVICES_MAX ? CL_SUCCESS : CL_INVALID_VALUE,
          "reading ROWS, which is at least 16,");

    nvtxRangePushA("set up");
    cl_long *trades = calloc(3 * (size_t)rows, sizeof *trades), expected = merge_on_the_host();
    check(trades ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "allocating");
    cl_long *quotes = trades + rows, *matches = quotes + rows;
    for (cl_long row = 0; row < rows; row++) {
        trades[row] = trade_time(row * ranks + rank);
        quotes[row] = quote_time(row * ranks + rank);
    }
    int count = choose_devices(devices);
    for (size_t i = 0, n = (size_t)count, all = (size_t)rows; i < n; i++)
        workers[i] = start_worker(devices[i], trades, all * i / n, all * (i + 1) / n - all * i / n);
    nvtxRangePop();

    for (long round = 0; round < rounds; round++) {
        nvtxRangePushA("join");
        wrong += join(workers, count, quotes, matches) != expected;
        nvtxRangePop();
    }
    if (rank == 0)
        printf("join: %ld rounds of %ld rows, %d wrong\n", rounds, (long)rows * ranks, wrong);
    free(trades);
    MPI_Finalize();
    return wrong != 0;
}
