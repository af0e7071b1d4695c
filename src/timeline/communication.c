#include "timeline/communication.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* A pattern matches from the start of any word of a name, whatever the name's case and underscores.
 * So "allreduce" is in "twoShotAllReduceKernel" and in "all_reduce", but not in "small_reduce". */

/* The first row that matches counts. */
static const struct {
    const char *pattern;
    enum communication operation;
} operations[] = {
    {"barrier", COMMUNICATION_BARRIER},
    {"allreduce", COMMUNICATION_ALL_REDUCE},
    {"allgather", COMMUNICATION_ALL_GATHER},
    {"reducescatter", COMMUNICATION_REDUCE_SCATTER},
    {"alltoall", COMMUNICATION_ALL_TO_ALL},
    {"broadcast", COMMUNICATION_BROADCAST},
    {"reduce", COMMUNICATION_REDUCE},
    {"gather", COMMUNICATION_GATHER},
    {"scatter", COMMUNICATION_SCATTER},
    {"send", COMMUNICATION_SEND_RECV},
    {"recv", COMMUNICATION_SEND_RECV},
    {"bcast", COMMUNICATION_BROADCAST},
    {"scan", COMMUNICATION_SCAN},
    {"exscan", COMMUNICATION_SCAN},
};

/* The first row that matches counts. With COMMUNICATION_UNKNOWN, `operations` is tried next. */
/* clang-format off */
static const struct {
    const char *library;  /* in the function's name or its namespaces; "" for any */
    const char *function; /* in the function's own name; "" for any */
    enum communication operation;
} kernels[] = {
    /* Inductor names a kernel after the operators around it: triton_poi_fused_all_reduce_3. */
    {"triton",      "fused",            COMMUNICATION_NONE},
    /* Local work before or after an exchange, and products that overlap one. */
    {"",            "prepare",          COMMUNICATION_NONE},
    {"",            "init",             COMMUNICATION_NONE},
    {"",            "gemm",             COMMUNICATION_NONE},
    {"",            "matmul",           COMMUNICATION_NONE},
    {"deepep",      "layout",           COMMUNICATION_NONE},
    {"deepep",      "epilogue",         COMMUNICATION_NONE},
    /* Reductions among the threads of one GPU. */
    {"",            "warpallreduce",    COMMUNICATION_NONE},
    {"",            "blockallreduce",   COMMUNICATION_NONE},

    /* NCCL: ncclDevKernel_AllGather_RING_LL. RCCL: ncclDevKernel_Generic, rccl_main_kernel. */
    {"nccl",        "",                 COMMUNICATION_UNKNOWN},
    {"rccl",        "",                 COMMUNICATION_UNKNOWN},
    /* Intel's oneCCL, which PyTorch calls XCCL: oneccl_allreduce_pcie. */
    {"oneccl",      "",                 COMMUNICATION_UNKNOWN},
    /* MSCCL and MSCCL++: mscclKernel_Sum_half_Simple_false. */
    {"msccl",       "",                 COMMUNICATION_UNKNOWN},
    /* NVSHMEM: nvshmemi_proxy_rma_entrypoint, barrier_on_stream_kernel. Every rank gets the result
     * of its reductions. */
    {"nvshmem",     "reducekernel",     COMMUNICATION_ALL_REDUCE},
    {"nvshmem",     "",                 COMMUNICATION_UNKNOWN},
    {"",            "onstreamkernel",   COMMUNICATION_UNKNOWN},
    /* vLLM, SGLang and AITER: cross_device_reduce_1stage. AITER's
     * reduce_scatter_cross_device_store gives every rank the sums too. */
    {"",            "crossdevice",      COMMUNICATION_ALL_REDUCE},
    /* DeepEP: deep_ep::internode_ll::dispatch, deep_ep::intranode::cached_notify_combine. */
    {"deepep",      "dispatch",         COMMUNICATION_ALL_TO_ALL},
    {"deepep",      "combine",          COMMUNICATION_ALL_TO_ALL},
    {"deepep",      "notify",           COMMUNICATION_ALL_TO_ALL},
    {"deepep",      "barrier",          COMMUNICATION_BARRIER},
    /* The expert exchange of TensorRT-LLM and FlashInfer. */
    {"",            "moea2adispatch",   COMMUNICATION_ALL_TO_ALL},
    {"",            "moea2acombine",    COMMUNICATION_ALL_TO_ALL},
    /* Transformer Engine and TensorRT-LLM: userbuffers_fp16_sum_inplace_gpu_rw_ag. */
    {"",            "userbuffers",      COMMUNICATION_UNKNOWN},
    {"",            "kuserbuffers",     COMMUNICATION_UNKNOWN},
    /* PyTorch's symmetric memory: multimem_one_shot_reduce_kernel. */
    {"",            "multimem",         COMMUNICATION_UNKNOWN},
    /* Named after the operation, as by PyTorch (two_shot_all_reduce_kernel), QuickReduce
     * (allreduce_prototype_twoshot), TensorRT-LLM (oneShotAllReduceKernel) and FlashInfer
     * (allreduce_fusion_kernel_oneshot_lamport). */
    {"",            "allreduce",        COMMUNICATION_ALL_REDUCE},
    {"",            "allgather",        COMMUNICATION_ALL_GATHER},
    {"",            "reducescatter",    COMMUNICATION_REDUCE_SCATTER},
    {"",            "alltoall",         COMMUNICATION_ALL_TO_ALL},
};
/* clang-format on */

const char *communication_name(enum communication operation)
{
#define COMMUNICATION_NAME(id, name) name,
    static const char *const names[COMMUNICATIONS] = {"", COMMUNICATION_TABLE(COMMUNICATION_NAME)};

    return names[operation];
}

enum { WORDS_MAX = 64 };

/* A name's letters and digits in lower case, and where each word starts. A long name is cut. */
struct words {
    char text[256];
    size_t length, count;
    size_t starts[WORDS_MAX];
    size_t first_own; /* the words before this one are namespaces */
};

static void add_words(struct words *words, const char *text, size_t length)
{
    for (size_t i = 0; i < length && words->length + 1 < sizeof words->text; i++) {
        unsigned char letter = (unsigned char)text[i], before = i ? (unsigned char)text[i - 1] : 0;
        if (!isalnum(letter))
            continue;
        if (words->count < WORDS_MAX && (!isalnum(before) || (isupper(letter) && !isupper(before))))
            words->starts[words->count++] = words->length;
        words->text[words->length++] = (char)tolower(letter);
    }
}

static bool has(const struct words *words, size_t first, const char *pattern)
{
    for (size_t i = first; *pattern && i < words->count; i++) {
        const char *word = words->text + words->starts[i];
        if (*word == *pattern && text_after(word, pattern))
            return true;
    }
    return !*pattern;
}

/* In the Itanium ABI, each part of a name follows its length. N opens a name of several parts, and
 * L marks a static one. */
static void read_mangled(struct words *words, const char *at)
{
    bool is_nested = *at == 'N';

    at += is_nested;
    do {
        char *part;
        at += *at == 'L';
        if (!isdigit((unsigned char)*at))
            return;
        size_t length = strtoul(at, &part, 10);
        length = strnlen(part, length);
        words->first_own = words->count;
        /* An anonymous namespace is named after its source file. */
        if (!text_after(part, "_GLOBAL__N"))
            add_words(words, part, length);
        at = part + length;
    } while (is_nested);
}

static void read_demangled(struct words *words, const char *at)
{
    static const char anonymous[] = "(anonymous namespace)";

    for (int depth = 0; *at;) {
        size_t length = strcspn(at, "<>(:");
        if (depth == 0)
            add_words(words, at, length);
        at += length;
        if (text_after(at, anonymous)) {
            at += strlen(anonymous);
            continue;
        }
        if (!*at || (depth == 0 && *at == '('))
            return;
        if (depth == 0 && text_after(at, "::"))
            words->first_own = words->count;
        depth += (*at == '<') - (*at == '>');
        at++;
    }
}

static enum communication find_operation(const struct words *words)
{
    for (size_t i = 0; i < LENGTH(operations); i++) {
        if (has(words, words->first_own, operations[i].pattern))
            return operations[i].operation;
    }
    return COMMUNICATION_UNKNOWN;
}

enum communication communication_of_kernel(const char *symbol)
{
    struct words words = {0};
    const char *mangled = text_after(symbol, "_Z");

    if (mangled)
        read_mangled(&words, mangled);
    else
        read_demangled(&words, symbol);
    for (size_t i = 0; i < LENGTH(kernels); i++) {
        if (has(&words, 0, kernels[i].library) && has(&words, words.first_own, kernels[i].function))
            return kernels[i].operation == COMMUNICATION_UNKNOWN ? find_operation(&words)
                                                                 : kernels[i].operation;
    }
    return COMMUNICATION_NONE;
}

enum communication communication_named(const char *name)
{
    struct words words = {0};

    add_words(&words, name, strlen(name));
    return find_operation(&words);
}
