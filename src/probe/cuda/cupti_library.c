#include "probe/cuda/cupti_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "probe/core/connection.h"
#include "probe/core/writer.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { TRIAL_TIMEOUT_MS = 20000 };
enum cupti_trial { TRIAL_UNANSWERED = -2, TRIAL_CRASHED = -1, TRIAL_NOT_LOADED = 0 };

struct search {
    struct cupti *cupti;
    cupti_callback *callback;
    void *subscriber;
    bool over; /* no other copy could do better */

    char mapped[PATH_MAX];    /* the job's own libcupti */
    char runtime[PATH_MAX];   /* the folder of its libcudart */
    char matching[32];        /* the name of the libcupti that goes with that */
    const char *const *names; /* those being looked for, best first; NULL ends them */
    char last_tried[PATH_MAX];

    const char *code; /* of the first reason that a copy would not do */
    char reason[600];
};

/* Has the recorder load the library in a process of its own. Returns its version, or an enum
 * cupti_trial. */
static int64_t try_in_recorder(const char *path)
{
    uint32_t version;
    ssize_t size =
        connection_ask(PROBE_TRY_CUPTI, path, &version, sizeof version, TRIAL_TIMEOUT_MS);

    return size < 0 ? TRIAL_UNANSWERED : size == sizeof version ? (int64_t)version : TRIAL_CRASHED;
}

__attribute__((format(printf, 3, 4))) static void refuse(struct search *search, const char *code,
                                                         const char *format, ...)
{
    va_list args;

    if (search->code && !search->over)
        return;
    search->code = code;
    va_start(args, format);
    vsnprintf(search->reason, sizeof search->reason, format, args);
    va_end(args);
}

const char *cupti_status_text(const struct cupti *cupti, uint32_t status)
{
    const char *text = NULL;
    return cupti->cuptiGetResultString(status, &text) == CUPTI_OK && text ? text
                                                                          : "an unknown error";
}

/* A copy that stays loaded answers to its soname from then on, whoever asks. But once it has been
 * called, it may have left hooks in the driver, and must stay. */
static bool load(struct cupti *cupti, const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    bool whole = library != NULL;

#define X(name, parameters) whole = whole && (*(void **)&cupti->name = dlsym(library, #name));
    CUPTI_FUNCTIONS(X)
#undef X
#define X(name, parameters) *(void **)&cupti->name = whole ? dlsym(library, #name) : NULL;
    CUPTI_NEWER_FUNCTIONS(X)
#undef X
    if (library && !whole)
        dlclose(library);
    dlerror();
    cupti->library = library;
    return whole;
}

static void subscribe(struct search *search, const char *path)
{
    void *subscriber = NULL;
    uint32_t status = search->cupti->cuptiSubscribe(&subscriber, search->callback, NULL);
    const char *text = cupti_status_text(search->cupti, status);
    bool mismatched =
        status == CUPTI_NOT_STARTED || status == CUPTI_INCOMPATIBLE || status == CUPTI_FAILED;

    search->over = !mismatched;
    if (status == CUPTI_OK)
        search->subscriber = subscriber;
    else if (status == CUPTI_TAKEN)
        refuse(
            search, "cupti-taken",
            "another profiler or a debugger holds CUPTI, which serves one at a time. Run without "
            "nsys, ncu, cuda-gdb or torch.profiler, or leave CUDA to it with -t nvtx,mpi.");
    else if (mismatched)
        refuse(search, "cupti-mismatched",
               "%.300s does not work with this driver (%s). Set GPUWHY_CUPTI to the libcupti of a "
               "CUDA "
               "release no newer than the one that nvidia-smi shows.",
               path, text);
    else
        refuse(search, "cupti-failed",
               "CUPTI refuses to trace here (%s). Leave it out with -t nvtx,mpi.", text);
}

/* Some builds crash when merely asked for their version, so the recorder tries each one first. */
static void try_library(struct search *search, const char *path)
{
    static const char advice[] = "Set GPUWHY_CUPTI to a libcupti from CUDA 11.8, 12 or 13.";

    if (search->over)
        return;
    int64_t version = search->cupti->version = try_in_recorder(path);
    search->over = version == TRIAL_UNANSWERED;
    if (version == TRIAL_UNANSWERED)
        refuse(search, "cupti-failed", "the recorder did not answer in time to try %.300s.", path);
    else if (version == TRIAL_CRASHED)
        refuse(search, "cupti-mismatched", "%.300s crashes when it is used. %s", path, advice);
    else if (version == TRIAL_NOT_LOADED && strchr(path, '/'))
        refuse(search, "cupti-missing", "%.300s cannot be loaded. %s", path, advice);
    else if (version != TRIAL_NOT_LOADED &&
             (version < CUPTI_11_8 || version >= CUPTI_14_0 || !load(search->cupti, path)))
        refuse(search, "cupti-mismatched", "%.300s is too %s (version %d). %s", path,
               version >= CUPTI_14_0 ? "new" : "old", (int)version, advice);
    else if (version != TRIAL_NOT_LOADED)
        subscribe(search, path);
}

static void try_folder(struct search *search, const char *root, int length, const char *below)
{
    char path[2 * PATH_MAX], real[PATH_MAX];

    for (const char *const *name = search->names; *name && length > 0 && !search->over; name++) {
        snprintf(path, sizeof path, "%.*s/%s/%s", length, root, below, *name);
        if (!realpath(path, real) || strcmp(real, search->last_tried) == 0)
            continue;
        memcpy(search->last_tried, real, sizeof real);
        try_library(search, real);
    }
}

static void try_toolkit(struct search *search, const char *root)
{
    static const char *const folders[] = {"lib64", "extras/CUPTI/lib64", "lib",
                                          "cuda/extras/CUPTI/lib64"};

    for (size_t i = 0; root && i < COUNT(folders); i++)
        try_folder(search, root, (int)strlen(root), folders[i]);
}

static void try_each_in(struct search *search, const char *variable, const char *below)
{
    for (const char *at = getenv(variable); at && *at; at += strspn(at, ":")) {
        size_t length = strcspn(at, ":");
        try_folder(search, at, (int)length, below);
        at += length;
    }
}

static void try_wheels_under(struct search *search, const char *root, const char *up)
{
    char pattern[PATH_MAX + 128];
    glob_t found;

    if (!root || !*root || search->over)
        return;
    snprintf(pattern, sizeof pattern,
             "%s/%s/{,local/}lib{,64}/python3*/{site,dist}-packages/nvidia/{cuda_cupti,cu13}", root,
             up);
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        try_folder(search, found.gl_pathv[i], (int)strlen(found.gl_pathv[i]), "lib");
    globfree(&found);
}

static void try_wheels_beside(struct search *search, const char *program)
{
    const char *name = program ? strrchr(program, '/') : NULL;
    char folder[PATH_MAX];

    if (!name)
        return;
    snprintf(folder, sizeof folder, "%.*s", (int)(name - program), program);
    try_wheels_under(search, folder, "..");
}

/* A later `import torch` gets whichever copy we load, and may need all that its own wheel has. A
 * virtual environment's interpreter is a link, so only the path that was run leads to that. */
static void try_wheels(struct search *search)
{
    char interpreter[PATH_MAX];

    if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized"))
        return;
    try_wheels_beside(search, (const char *)getauxval(AT_EXECFN)); /* NOLINT(*-int-to-ptr) */
    try_wheels_under(search, getenv("VIRTUAL_ENV"), ".");
    try_wheels_under(search, getenv("CONDA_PREFIX"), ".");
    try_wheels_under(search, getenv("HOME"), ".local");
    try_wheels_beside(search, realpath("/proc/self/exe", interpreter));
}

static void look_everywhere(struct search *search)
{
    /* A toolkit, a pip wheel, and two layouts of older toolkits. */
    static const char *const beside_runtime[] = {
        ".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"};
    static const char *const toolkits[] = {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "NVHPC_ROOT"};
    glob_t found;

    try_wheels(search);
    for (size_t i = 0; i < COUNT(beside_runtime); i++)
        try_folder(search, search->runtime, (int)strlen(search->runtime), beside_runtime[i]);
    for (size_t i = 0; i < COUNT(toolkits); i++)
        try_toolkit(search, getenv(toolkits[i]));
    try_each_in(search, "LD_LIBRARY_PATH", ".");
    try_toolkit(search, getenv("CONDA_PREFIX"));
    try_each_in(search, "PATH", "../extras/CUPTI/lib64");
    try_each_in(search, "PATH", "../lib64");
    if (!search->over && glob("{/usr/local,/opt}/cuda*", GLOB_BRACE, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            try_toolkit(search, found.gl_pathv[i]);
        globfree(&found);
    }
    for (const char *const *name = search->names; *name; name++)
        try_library(search, *name);
}

static int note_mapped(struct dl_phdr_info *object, size_t size, void *opaque)
{
    struct search *search = opaque;
    const char *path = object->dlpi_name, *name = strrchr(path, '/');
    const char *version = name ? strstr(name, ".so.") : NULL;

    (void)size;
    if (name && strncmp(name, "/libcupti", strlen("/libcupti")) == 0)
        snprintf(search->mapped, sizeof search->mapped, "%s", path);
    if (version && strncmp(name, "/libcudart", strlen("/libcudart")) == 0) {
        long major = strtol(version + strlen(".so."), NULL, 10);
        snprintf(search->runtime, sizeof search->runtime, "%.*s", (int)(name - path), path);
        snprintf(search->matching, sizeof search->matching, "libcupti.so.%d%s", (int)major,
                 major == 11 ? ".8" : "");
    }
    return 0;
}

static void search_all(struct search *search)
{
    static const char *const any[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8",
                                      "libcupti.so", NULL};
    const char *const matching[] = {search->matching, NULL};
    const char *chosen = getenv("GPUWHY_CUPTI");
    char real[PATH_MAX];

    dl_iterate_phdr(note_mapped, search);
    chosen = chosen && *chosen ? chosen : search->mapped;
    if (*chosen) {
        try_library(search, realpath(chosen, real) ? real : chosen);
        return;
    }
    search->names = matching;
    if (*search->matching)
        look_everywhere(search);
    /* With no runtime to go by, the nearer place wins: the newest release may lack this GPU. */
    search->names = any;
    look_everywhere(search);
}

void *cupti_library_open(struct cupti *cupti, cupti_callback *callback)
{
    static struct search search; /* too large for a small thread's stack */

    search = (struct search){.cupti = cupti, .callback = callback};
    search_all(&search);
    search.over = false;
    refuse(&search, "cupti-missing",
           "no libcupti was found. Load the CUDA toolkit's module, install the nvidia-cuda-cupti "
           "package, or set GPUWHY_CUPTI to the library's path.");
    if (!search.subscriber)
        writer_note(search.code, "CUDA is not traced: %s", search.reason);
    return search.subscriber;
}
