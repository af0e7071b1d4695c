#include "timeline/activity.h"

#include <ctype.h>

#include "base/text.h"

enum { WORDS_MAX = 8, WORD_SIZE = 16 };

/* A range's first words in lower case: "loadBatch #3" has "load" and "batch". */
struct words {
    size_t count;
    char at[WORDS_MAX][WORD_SIZE];
};

static struct words split_words(const char *name)
{
    struct words words = {0};
    size_t length = 0;

    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (!isalpha(*at) || (length > 0 && isupper(*at) && islower(at[-1])))
            length = 0;
        if (!isalpha(*at))
            continue;
        if (length == 0 && words.count == WORDS_MAX)
            break;
        words.count += length == 0;
        if (length < WORD_SIZE - 1)
            words.at[words.count - 1][length++] = (char)tolower(*at);
    }
    return words;
}

static bool is_among(const char *word, const char *const *list)
{
    while (*list && !text_equal(word, *list))
        list++;
    return *list != NULL;
}

/* Whether the words, run together, are this one. */
static bool spell(const struct words *words, const char *word)
{
    for (size_t i = 0; word && i < words->count; i++)
        word = text_after(word, words->at[i]);
    return word && !*word;
}

static bool mean_input(const struct words *words)
{
    const char *const alone[] = {"load", "loading", "read", "reading", "input", "data", NULL};
    const char *const anywhere[] = {"dataloader", "dataloading", "dataload", NULL};
    const char *const verbs[] = {"load",  "loading",  "loader", "read", "reading",
                                 "fetch", "fetching", "next",   NULL};
    const char *const nouns[] = {"data",    "batch",     "batches", "input",  "inputs",
                                 "file",    "files",     "image",   "images", "samples",
                                 "dataset", "minibatch", "frames",  NULL};
    bool has_verb = false, has_noun = false;

    for (size_t i = 0; i < words->count; i++) {
        if (is_among(words->at[i], anywhere))
            return true;
        has_verb |= is_among(words->at[i], verbs);
        has_noun |= is_among(words->at[i], nouns);
    }
    return (has_verb && has_noun) || (words->count == 1 && is_among(words->at[0], alone)) ||
           spell(words, "getbatch") || spell(words, "iteratorgetnext");
}

static enum activity of_range(const char *name)
{
    /* An NVTX domain comes before one colon. Two belong to an operator's name. */
    const char *colon = strchr(name, ':');
    if (colon && colon[1] == ':')
        return ACTIVITY_UNKNOWN;
    struct words all = split_words(name), own = colon ? split_words(colon + 1) : all;

    own = own.count > 0 ? own : all;
    if (spell(&own, "profilerstep"))
        return ACTIVITY_PROFILER_STEP;
    if (spell(&own, "iteration"))
        return ACTIVITY_ITERATION;
    if (spell(&own, "step"))
        return ACTIVITY_STEP;
    if (strcasestr(name, "warmup") || spell(&own, "warmup"))
        return ACTIVITY_WARM_UP;
    return mean_input(&own) ? ACTIVITY_INPUT : ACTIVITY_UNKNOWN;
}

static bool holds_any(const char *name, const char *const *parts)
{
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts != NULL;
}

static enum activity of_call(const char *name)
{
    const char *const waits[] = {"Synchronize",   "clFinish",    "clWaitForEvents",
                                 "urQueueFinish", "urEventWait", NULL};
    const char *const allocations[] = {
        "Malloc",         "MemAlloc",       "HostAlloc",      "Free",
        "HostRegister",   "MemCreate",      "HostUnregister", "clReleaseMemObject",
        "MemRelease",     "MemSetAccess",   "MemMap",         "MemUnmap",
        "clCreateBuffer", "USMDeviceAlloc", "USMSharedAlloc", NULL};
    const char *const setups[] = {"cuInit",        "hipInit",          "InitDevice",
                                  "CtxCreate",     "CtxRetain",        "ModuleLoad",
                                  "LibraryLoad",   "GraphInstantiate", "clBuildProgram",
                                  "CreateContext", "clCreateKernel",   NULL};
    const char *const launches[] = {"LaunchKernel", "LaunchCooperativeKernel", "GraphLaunch",
                                    "KernelLaunch", NULL};

    if (holds_any(name, launches))
        return ACTIVITY_KERNEL_LAUNCH;
    if (strstr(name, "Memset"))
        return ACTIVITY_FILL;
    if (strstr(name, "StreamBeginCapture"))
        return ACTIVITY_BEGIN_CAPTURE;
    if (strstr(name, "StreamEndCapture"))
        return ACTIVITY_END_CAPTURE;
    if (strstr(name, "ProfilerStart"))
        return ACTIVITY_PROFILER_START;
    if (holds_any(name, waits))
        return ACTIVITY_SYNC;
    if (holds_any(name, allocations))
        return ACTIVITY_ALLOCATION;
    if (holds_any(name, setups))
        return ACTIVITY_SETUP;
    return strstr(name, "Memcpy") && strstr(name, "Async") ? ACTIVITY_ASYNC_COPY : ACTIVITY_UNKNOWN;
}

static bool python_reads_input(const char *file, const char *function)
{
    const char *const readers[] = {"pandas/io/parsers/", "pyarrow/parquet/", NULL};

    return (strstr(file, "torch/utils/data/dataloader.py") &&
            is_among(function, (const char *[]){"__next__", "__iter__", NULL})) ||
           (holds_any(file, readers) && !strstr(function, "write"));
}

/* A frame's name is "FILE(LINE): FUNCTION", or Python's own for a built-in function. */
static bool frame_reads_input(const char *name)
{
    const char *const built_in[] = {"of _io.BufferedReader object", "of _io.FileIO object",
                                    "<built-in function fromfile>", "<built-in function imread>",
                                    NULL};
    const char *function = strstr(name, "): ");

    return function ? python_reads_input(name, function + strlen("): "))
                    : holds_any(name, built_in) && !strstr(name, "write");
}

/* A stack has no frames of built-in functions, so Python's readers are known by their callers. */
bool activity_frame_reads_input(const struct stack_frame *frame)
{
    const char *const native[] = {
        "read",    "__read",      "pread",           "pread64",           "__pread64",
        "fread",   "_IO_fread",   "fgets",           "_IO_fgets",         "getdelim",
        "H5Dread", "nc_get_vara", "__isoc99_fscanf", "_gfortran_st_read", "_gfortran_st_read_done",
        NULL};
    const char *const loaders[] = {"load",       "loadtxt",   "genfromtxt",
                                   "read_bytes", "read_text", NULL};
    const char *const libraries[] = {"/numpy/lib/", "/PIL/ImageFile.py", "/pathlib", NULL};

    if (frame->line <= 0)
        return *frame->file && is_among(frame->function, native);
    return python_reads_input(frame->file, frame->function) ||
           (is_among(frame->function, loaders) && holds_any(frame->file, libraries));
}

enum activity activity_of(enum event_kind kind, const char *name)
{
    if (text_after(name, "c10d::") || text_after(name, "nccl:") || text_after(name, "NCCL:") ||
        text_after(name, "RCCL:"))
        return ACTIVITY_COLLECTIVE;
    if (text_after(name, "gloo:"))
        return ACTIVITY_MPI;
    switch (event_kinds[kind].role) {
    case ROLE_RANGE:
        return of_range(name);
    case ROLE_OPERATOR: /* Older PyTorch gave its own annotations as operators. */
        return text_after(name, "enumerate(DataLoader)") ? ACTIVITY_INPUT
               : text_after(name, "ProfilerStep#")       ? ACTIVITY_PROFILER_STEP
                                                         : ACTIVITY_UNKNOWN;
    case ROLE_FRAME:
        return frame_reads_input(name) ? ACTIVITY_INPUT : ACTIVITY_UNKNOWN;
    case ROLE_CALL:
        if (event_kind_is_gpu_api(kind))
            return of_call(name);
        if (text_equal(name, "MPI_Session_init"))
            return ACTIVITY_SETUP;
        return text_after(name, "MPI_Init")        ? ACTIVITY_SETUP
               : text_after(name, "MPI_File_read") ? ACTIVITY_INPUT
               : text_after(name, "MPI_File_")     ? ACTIVITY_UNKNOWN
                                                   : ACTIVITY_MPI;
    default:
        return ACTIVITY_UNKNOWN;
    }
}
