#include "analysis/rules/program.h"

#include <string.h>

#include "base/text.h"

#define COMPILED_SHARE 0.1   /* of the trace, in compiled regions */
#define GENERATED_SHARE 0.02 /* of the kernels' time, in those that the compiler wrote */

/* An operator is a range where NVTX carried it. */
static double host_time_in(const struct result *result, const char *text)
{
    return result_time_named(result, EVENT_OPERATOR, text) +
           result_time_named(result, FOLDED_RANGES, text) +
           result_time_named(result, EVENT_PYTHON, text);
}

static enum gpu_api find_api(const struct result *result)
{
    FOR_EACH(row, result->events.tables[EVENT_API].rows) {
        const char *name = (*row)->name;
        if (text_after(name, "cu") || text_after(name, "hip") || text_after(name, "cl"))
            return name[0] == 'h' ? API_HIP : name[1] == 'u' ? API_CUDA : API_OPENCL;
    }
    return API_UNKNOWN;
}

static bool is_compiled(const struct result *result)
{
    double regions = host_time_in(result, "CompiledFunction") +
                     host_time_in(result, "Torch-Compiled Region") +
                     host_time_in(result, "CompiledFxGraph");

    double generated = result_time_named(result, EVENT_KERNEL, "triton_poi_fused") +
                       result_time_named(result, EVENT_KERNEL, "triton_red_fused") +
                       result_time_named(result, EVENT_KERNEL, "triton_per_fused");

    return regions > COMPILED_SHARE * (double)result_traced_time(result) ||
           generated > GENERATED_SHARE * (double)result->events.tables[EVENT_KERNEL].total;
}

/* SGLang uses some of vLLM's kernels, so it is looked for first. */
static enum server find_server(const struct result *result)
{
    const char *command = result_subject(result)->command;

    if (host_time_in(result, "Backward") > 0)
        return SERVER_NONE; /* It trains, and uses a server's code at most to generate. */
    if (host_time_in(result, "sglang") > 0 || strstr(command, "sglang"))
        return SERVER_SGLANG;
    return host_time_in(result, "vllm") > 0 || strstr(command, "vllm") ? SERVER_VLLM : SERVER_NONE;
}

struct program program_identify(const struct result *result)
{
    const struct sampled_host *sampled = &result->accounts.sampled;
    double with_workers = host_time_in(result, "_MultiProcessingDataLoaderIter") +
                          (double)sampled->loader_wait,
           without = host_time_in(result, "_SingleProcessDataLoaderIter") +
                     (double)sampled->lone_loader_time;
    enum gpu_api api = find_api(result);

    return (struct program){
        .api = api,
        .is_amd = api == API_HIP || result->telemetry.gpu_vendors == 1U << VENDOR_AMD,
        .is_pytorch = sampled->is_pytorch || host_time_in(result, "aten::") > 0 ||
                      result_time_named(result, EVENT_KERNEL, "at::native::") > 0,
        .is_openacc = result->events.tables[EVENT_OPENACC].count > 0,
        .is_compiled = is_compiled(result),
        .uses_graphs = result_time_named(result, EVENT_API, "GraphLaunch") > 0,
        .uses_ddp = host_time_in(result, "DistributedDataParallel") > 0,
        .has_loader_workers = with_workers > without,
        .has_lone_loader = without > with_workers,
        .server = find_server(result),
    };
}
