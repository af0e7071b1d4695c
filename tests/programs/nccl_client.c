/* nccl-client STEP...: makes the NVTX calls that NCCL makes, which the real library cannot do for a
 * communicator without a GPU. Kernels run on the double of the CUDA driver. The steps are
 *   init:SIZE:RANK  split:SIZE:RANK   make a communicator, which later steps use
 *   allreduce:BYTES  allgather:BYTES  send:BYTES:PEER  recv:BYTES:PEER
 *   launch   the kernel for the calls since the last
 *   sleep    for good */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuLaunchKernel(const void *function, unsigned grid, unsigned, unsigned, unsigned block,
                   unsigned, unsigned, unsigned, void *, void **, void **);
int cuCtxSynchronize(void);

enum { INIT = 0, ALL_GATHER = 4, ALL_REDUCE = 5, SEND = 9, RECEIVE = 10, SPLIT = 13 };

static nvtxDomainHandle_t domain;
static uint64_t hash = 0x1234567890abcdef;

static nvtxEventAttributes_t named(const char *name)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
}

static nvtxPayloadData_t payload_of(int schema, const void *data, size_t size)
{
    return (nvtxPayloadData_t){NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + (uint64_t)schema, size, data};
}

static void make_communicator(int schema, int size, int rank)
{
    struct {
        uint64_t hash;
        int size, rank, device;
    } init = {++hash, size, rank, 0};
    struct {
        uint64_t hash, parent;
        int size, rank, device, colour, key;
    } split = {hash, hash - 1, size, rank, 0, 0, 0};
    nvtxEventAttributes_t range = named(schema == INIT ? "ncclCommInitRank" : "ncclCommSplit");
    nvtxPayloadData_t payload = schema == INIT ? payload_of(schema, &init, sizeof init)
                                               : payload_of(schema, &split, sizeof split);

    nvtxDomainRangePushEx(domain, &range);
    nvtxRangePopPayload(domain, &payload, 1);
}

static void call(int schema, const char *name, long bytes, long peer)
{
    struct {
        uint64_t hash, bytes;
        int peer;
    } data = {hash, (uint64_t)bytes, (int)peer};
    nvtxPayloadData_t payload = payload_of(schema, &data, schema == ALL_GATHER ? 16 : sizeof data);
    nvtxEventAttributes_t range = named(name);

    range.payloadType = NVTX_PAYLOAD_TYPE_EXT;
    range.reserved0 = 1;
    range.payload.ullValue = (uintptr_t)&payload;
    nvtxDomainRangePushEx(domain, &range);
    nvtxDomainRangePop(domain);
}

int main(int argc, char **argv)
{
    domain = nvtxDomainCreateA("NCCL");
    cuInit(0);
    cuDevicePrimaryCtxRetain(&(void *){NULL}, 0);
    for (int i = 1; i < argc; i++) {
        char *rest = argv[i], *step = strsep(&rest, ":");
        long first = rest ? strtol(rest, &rest, 10) : 0;
        long second = rest && *rest ? strtol(rest + 1, NULL, 10) : 0;
        if (strcmp(step, "init") == 0 || strcmp(step, "split") == 0)
            make_communicator(*step == 'i' ? INIT : SPLIT, (int)first, (int)second);
        else if (strcmp(step, "allreduce") == 0)
            call(ALL_REDUCE, "ncclAllReduce", first, 0);
        else if (strcmp(step, "allgather") == 0)
            call(ALL_GATHER, "ncclAllGather", first, 0);
        else if (strcmp(step, "send") == 0 || strcmp(step, "recv") == 0)
            call(*step == 's' ? SEND : RECEIVE, *step == 's' ? "ncclSend" : "ncclRecv", first,
                 second);
        else if (strcmp(step, "launch") == 0)
            cuLaunchKernel("ncclDevKernel_Generic", 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
        else
            pause();
    }
    return cuCtxSynchronize();
}
