#include "analysis/rules/host_fixes.h"

#include <string.h>

#include "base/units.h"

#define SMALL_COPY (4 * KIB)

/* Advice that names one vendor's library. */
#define REPLAY_COMPILED(api)                              \
    "The model is compiled already, so replay it as " api \
    " graphs, with mode=\"reduce-overhead\", or use larger batches."
#define REPLAY_EAGER(api)                       \
    "This ran in eager mode. Replay it as " api \
    " graphs, with torch.compile(model, mode=\"reduce-overhead\"), or use larger batches."
#define MARK_PYTORCH(library)                                                              \
    "Find what the host does then: profile with with_stack=True, or mark its phases with " \
    "record_function or " library " ranges."
#define MARK_PHASES(library)                                      \
    "Find what the host does then: mark its phases with " library \
    " ranges. Then make that faster, or do it while the GPU works."

static bool is_mostly_in(const struct places *places, const char *text)
{
    return places->count > 0 && places->at[0].share > places->untraced_share &&
           strstr(places->at[0].description, text);
}

const char *host_fix_for_input(const struct program *program)
{
    if (program->has_lone_loader)
        return "Load data in worker processes: DataLoader(num_workers=4).";
    if (program->has_loader_workers)
        return "The DataLoader's workers cannot keep up. Give it more, with a core for each, and "
               "persistent_workers=True; or prepare the data beforehand.";
    return "Read the next step's input in another thread while the GPU works, or read it once and "
           "keep it.";
}

const char *host_fix_for_allocation(const struct program *program, const struct places *places)
{
    if (is_mostly_in(places, "Host"))
        return "Pinning memory is slow. Pin the host's buffers once, and use them again.";
    if (program->is_pytorch)
        return "Let PyTorch keep its memory: do not call empty_cache() in the loop, and if shapes "
               "vary, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
    if (program->is_openacc)
        return "Create the arrays once, in a data region round the whole loop.";
    return "Allocate the buffers once, before the loop, and use them again.";
}

const char *host_fix_for_launches(const struct program *program, const struct places *places)
{
    if (is_mostly_in(places, "GraphLaunch"))
        return "The graphs hold too little work for what launching them costs. Put more in each, "
               "or use larger batches.";
    if (program->uses_graphs)
        return "The program uses graphs already. Capture these launches in them too, or do more "
               "work in each.";
    if (program->server == SERVER_VLLM)
        return "This ran in eager mode. Let vLLM replay graphs: drop --enforce-eager, and have its "
               "capture sizes cover this batch.";
    if (program->server == SERVER_SGLANG)
        return "This ran in eager mode. Let SGLang replay graphs: drop --disable-cuda-graph, and "
               "have --cuda-graph-max-bs cover this batch.";
    if (program->is_compiled)
        return program->is_amd ? REPLAY_COMPILED("HIP") : REPLAY_COMPILED("CUDA");
    if (program->is_pytorch)
        return program->is_amd ? REPLAY_EAGER("HIP") : REPLAY_EAGER("CUDA");
    if (program->is_openacc)
        return "Merge neighbouring loops into fewer parallel regions, and mark them async.";
    if (program->api == API_CUDA || program->api == API_HIP)
        return "Launch fewer and larger kernels: do more work in each, fuse them, or replay them "
               "as "
               "a graph.";
    return "Launch fewer and larger kernels: do more work in each, or fuse them.";
}

const char *host_fix_for_code(const struct program *program, const struct places *places,
                              size_t gpus)
{
    if (gpus > 1 && (is_mostly_in(places, "Synchronize") || is_mostly_in(places, "clFinish")))
        return "The host waits there for another GPU, so the GPUs take turns. Launch work on all "
               "of "
               "them before waiting, or pipeline smaller batches.";
    enum thread_state state = is_mostly_in(places, "") ? places->at[0].state : THREAD_UNSAMPLED;
    if (state == THREAD_RUNNABLE)
        return "The host waits for a core there. Give the job more cores, or start fewer threads.";
    if (state == THREAD_WRITING)
        return "Write less often, or in another thread while the GPU works.";
    if (is_mostly_in(places, "") && places->at[0].is_waiting)
        return "The host sleeps or is blocked there. Speed up what it waits for, or launch the "
               "GPU's work before it waits.";
    if (places->untraced_share < 0.5)
        return "Make that host work faster, or do it while the GPU works: launch first, or use "
               "another thread.";
    if (program->is_pytorch)
        return program->is_amd ? MARK_PYTORCH("ROCTx") : MARK_PYTORCH("NVTX");
    return program->is_amd ? MARK_PHASES("ROCTx") : MARK_PHASES("NVTX");
}

const char *host_fix_for_blocking(const struct program *program,
                                  const struct blocking_calls *blocking)
{
    bool copies = blocking->copies > blocking->count / 2;
    bool are_small = copies && blocking->copied_bytes / blocking->copies <= SMALL_COPY;

    /* A server does need each step's tokens. */
    if (program->server == SERVER_VLLM)
        return "Let vLLM prepare the next step while the GPU works: --async-scheduling.";
    if (program->server == SERVER_SGLANG)
        return "Let SGLang prepare the next step while the GPU works, with its overlap scheduler.";
    if (program->is_pytorch && is_mostly_in(&blocking->places, "aten::item"))
        return "Keep those values on the GPU, and call .item() only now and then.";
    if (is_mostly_in(&blocking->places, "aten::nonzero") ||
        is_mostly_in(&blocking->places, "aten::index") ||
        is_mostly_in(&blocking->places, "aten::masked_select") ||
        is_mostly_in(&blocking->places, "unique"))
        return "The host waits to learn the size of that result. Keep shapes fixed: use a mask and "
               "torch.where.";
    if (program->is_pytorch && are_small)
        return "Keep those small tensors on the GPU, or copy them through pinned memory with "
               "non_blocking=True.";
    if (program->is_pytorch && copies)
        return "Copy through pinned memory with non_blocking=True, and wait only where the host "
               "reads the result.";
    if (program->is_openacc)
        return "Mark the regions and updates async, and wait only where the host reads a result.";
    if (is_mostly_in(&blocking->places, "Memcpy") || is_mostly_in(&blocking->places, "clEnqueue"))
        return program->api == API_OPENCL
                   ? "Make the copy non-blocking, with CL_FALSE, and wait for its event only where "
                     "the host needs the data."
                   : "Copy asynchronously, from or to pinned memory, and wait only where the host "
                     "needs the data.";
    return "Drop the wait, or move it to where the host needs the result, so that the host works "
           "while the GPU does.";
}
