#include "analysis/source_line.h"

#include <ctype.h>
#include <string.h>

#include "base/library.h"
#include "base/text.h"
#include "timeline/activity.h"

static const char numerical_libraries[] =
    " torch torchvision torchaudio functorch triton numpy scipy pandas pyarrow sklearn skimage PIL"
    " cv2 h5py numba cupy jax jaxlib tensorflow einops flash_attn flashinfer xformers apex aiter"
    " transformer_engine fbgemm_gpu cuda nvtx mpi4py pyopencl zmq tqdm typing_extensions ";

/* Those that programs spend time in, and that their own files are not usually called. */
static const char standard_modules[] =
    " abc argparse ast asyncio base64 bz2 codecs collections concurrent contextlib contextvars copy"
    " copyreg csv ctypes dataclasses datetime decimal dis email encodings enum fnmatch fractions"
    " functools genericpath glob gzip hashlib heapq html http importlib inspect io json linecache"
    " logging lzma multiprocessing numbers os pathlib pickle pkgutil platform posixpath pprint "
    "queue"
    " random re runpy selectors shutil signal socket socketserver sqlite3 ssl statistics string"
    " subprocess sysconfig tarfile tempfile textwrap threading tokenize traceback types typing"
    " unittest urllib uuid warnings weakref xml zipfile _collections_abc _weakrefset ";

/* `list` has a space on each side of every word. */
static bool is_listed(const char *list, const char *word, size_t length)
{
    for (const char *at = list; length > 0 && (at = memmem(at, strlen(at), word, length)); at++) {
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    }
    return false;
}

/* The path within the folder of installed packages, or NULL. Spark brings its own in archives. */
static const char *installed_path(const char *file)
{
    static const char *const folders[] = {"site-packages/", "dist-packages/", "pyspark.zip/",
                                          "-src.zip/py4j/"};

    for (size_t i = 0; i < LENGTH(folders); i++) {
        const char *folder = strstr(file, folders[i]);
        if (folder)
            return strchr(folder, '/') + 1;
    }
    return NULL;
}

/* The path from the package's own folder on. A library may be run from its source tree, in a folder
 * such as "python". */
static const char *package_path(const char *file)
{
    const char *tree = *file == '/' ? strstr(file, "/python/") : NULL;

    return installed_path(file) ? installed_path(file) : tree ? tree + strlen("/python/") : file;
}

static bool is_kernel_stub(const struct stack_frame *frame)
{
    return text_after(frame->function, "__wrapper__device_stub_") ||
           text_after(frame->function, "void __wrapper__device_stub_") ||
           text_after(frame->function, "__device_stub__Z");
}

/* Its file is a program or a library. CUDA's runtime is usually linked into the program. */
static enum code_origin origin_without_line(const struct stack_frame *frame)
{
    const char *name = frame->function;
    bool is_runtime = library_is_runtime(frame->file) || text_equal(name, "_start") ||
                      text_after(name, "cuda") || strstr(name, "cudart") ||
                      strstr(name, "cudaLaunchKernel") || text_after(name, "__cuda");

    return is_runtime ? CODE_LIBRARY : CODE_PACKAGE;
}

static bool is_system_header(const char *file)
{
    return text_after(file, "/usr/include/") || text_after(file, "/usr/lib/") ||
           strstr(file, "/include/c++/") || strstr(file, "/lib/gcc/") ||
           strstr(file, "/lib/clang/") || strstr(file, "-linux/include/") ||
           strstr(file, "/include/cuda_") || strstr(file, "/include/crt/") ||
           strstr(file, "/sysroot/usr/include/");
}

enum code_origin source_line_origin(const struct stack_frame *frame)
{
    const char *file = frame->file, *path = package_path(file);
    size_t length = strcspn(path, "/.");
    bool is_installed = installed_path(file);
    bool is_cell = text_after(file, "<ipython-input") || text_equal(file, "<stdin>");

    if (!*file || (*file == '<' && !is_cell) || strstr(file, "torchinductor") ||
        strstr(frame->function, "__device_stub_"))
        return CODE_PYTHON;
    if (frame->line < 0)
        return origin_without_line(frame);
    if (!is_installed && !text_has_extension(file, ".py") && is_system_header(file))
        return CODE_LIBRARY;
    if (is_listed(numerical_libraries, path, length))
        return CODE_LIBRARY;
    if (!is_installed &&
        (strstr(file, "/lib/python3") || is_listed(standard_modules, path, length)))
        return CODE_PYTHON;
    return is_installed ? CODE_PACKAGE : CODE_OWN;
}

/* A built-in is "<built-in function NAME>" or "<built-in method NAME of ...>". A C++ template's
 * name lies between its type and its arguments. */
static const char *bare_name(const struct stack_frame *frame, size_t *length)
{
    const char *name = text_after(frame->function, "<built-in function ");

    name = name ? name : text_after(frame->function, "<built-in method ");
    if (name) {
        *length = strcspn(name, " >");
        return name;
    }
    const char *end = frame->function + strcspn(frame->function, "<(");
    const char *space =
        end[0] ? memrchr(frame->function, ' ', (size_t)(end - frame->function)) : NULL;
    name = space ? space + 1 : frame->function;
    *length = strcspn(name, " <(");
    return name;
}

void source_line_name_callee(const struct stack_frame *frame, struct buffer *out)
{
    const char *package = package_path(frame->file);
    size_t length;
    const char *name = bare_name(frame, &length);

    if (!isalpha((unsigned char)*name) || strstr(name, "+0x") || text_after(name, "nn.Module") ||
        is_listed(" wrapper wrapped inner decorate_context next apply ", name, length))
        return;
    const char *standard = strstr(package, "/lib/python3");
    standard = standard ? strchr(standard + strlen("/lib/"), '/') : NULL;
    package = standard ? standard + 1 : package;
    if (isalpha((unsigned char)*package))
        buffer_printf(out, "%.*s's ", (int)strcspn(package, "/."), package);
    buffer_add(out, name, length);
}

static unsigned loader_traits(const struct stack_frame *frame)
{
    const char *module = strstr(frame->file, "torch/utils/data/");

    module = module ? module + strlen("torch/utils/data/") : "";
    if (text_equal(module, "_utils/fetch.py"))
        return FRAME_FETCHES;
    if (text_equal(module, "_utils/worker.py") && text_equal(frame->function, "_worker_loop"))
        return FRAME_LOADER_WORKER;
    return text_equal(module, "dataloader.py") && text_equal(frame->function, "_get_data")
               ? FRAME_AWAITS_WORKERS
               : 0;
}

unsigned source_line_traits(const struct stack_frame *frame)
{
    size_t length;
    const char *name = bare_name(frame, &length);
    bool waits = source_line_origin(frame) >= CODE_LIBRARY &&
                 is_listed(" sleep acquire wait poll select accept recv recv_into recv_multipart"
                           " recv_pyobj sched_yield ",
                           name, length);
    bool serves = is_listed(" run_busy_loop worker_busy_loop event_loop_normal event_loop_overlap"
                            " serve_forever ",
                            name, length) ||
                  strstr(frame->file, "uvicorn/") || strstr(frame->file, "gunicorn/");
    bool polls = is_listed(
        " _process_input_queue recv_requests self_check_during_idle maybe_sleep ", name, length);
    bool profiles = strstr(frame->file, "torch/profiler/profiler.py") &&
                    is_listed(" step stop __exit__ stop_trace export_chrome_trace ", name, length);
    bool starts_child = strstr(frame->file, "multiprocessing/") &&
                        is_listed(" _bootstrap spawn_main main ", name, length);
    bool runs_tasks =
        strstr(frame->file, "pyspark/daemon.py") || strstr(frame->file, "pyspark/worker.py");
    bool is_pytorch = text_after(package_path(frame->file), "torch/");

    return waits * FRAME_WAITS | serves * FRAME_SERVES | polls * FRAME_POLLS |
           profiles * FRAME_PROFILES | activity_frame_reads_input(frame) * FRAME_READS_INPUT |
           is_pytorch * FRAME_PYTORCH | loader_traits(frame) | starts_child * FRAME_STARTS_CHILD |
           is_kernel_stub(frame) * FRAME_KERNEL_STUB | runs_tasks * FRAME_SPARK_WORKER;
}
