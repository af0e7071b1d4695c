#include "doctor/tracing_checks.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "doctor/diagnosis.h"
#include "record/injection.h"
#include "record/opencl_loader.h"
#include "record/proc_access.h"
#include "stacks/perf_event.h"

#define TIMEOUT (30 * SECOND)

/* Replaces `printed` with all that a command printed. Returns whether it succeeded in time. */
static bool run_command(char *const *command, struct buffer *printed)
{
    int64_t deadline = clock_now() + TIMEOUT;
    int ends[2], status = 0;
    ssize_t size = 1;

    printed->size = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execvp(command[0], command);
        _exit(127);
    }
    close(ends[1]);
    while (size > 0 &&
           poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, clock_poll_timeout(deadline)) > 0) {
        size = read(ends[0], buffer_reserve(printed, PIPE_BUF), PIPE_BUF);
        printed->size += (size_t)MAX(size, 0);
    }
    close(ends[0]);
    if (child > 0 && size > 0)
        kill(child, SIGKILL);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* The rest of the first line that starts with `start` and holds `word`; or empty. */
struct line_text {
    char text[1024];
};

static struct line_text find_line(struct buffer *printed, const char *start, const char *word)
{
    struct line_text found;

    for (const char *line = buffer_text(printed); *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        const char *rest = text_after(line, start);
        line += length;
        if (!rest)
            continue;
        TEXT_FORMAT(found.text, "%.*s", (int)(line - rest), rest);
        if (strcasestr(found.text, word))
            return found;
    }
    return (struct line_text){""};
}

/* A copy that the driver rejected stays loaded, so the last is the one in use. */
static int note_if_cupti(struct dl_phdr_info *library, size_t size, void *last)
{
    (void)size;
    if (text_after(text_basename(library->dlpi_name), "libcupti"))
        *(const char **)last = library->dlpi_name;
    return 0;
}

/* It makes no context, so it costs the GPUs' users nothing. */
int tracing_checks_cuda_trial(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*start)(unsigned flags) = NULL;
    const char *cupti = "";

    if (driver && (*(void **)&start = dlsym(driver, "cuInit")))
        printf("cuda %d\n", start(0));
    dl_iterate_phdr(note_if_cupti, (void *)&cupti);
    printf("cupti %s\n", cupti);
    return EXIT_SUCCESS;
}

/* The only sure test is to trace a program. */
static void check_cuda(char *program, struct buffer *printed, struct buffer *out)
{
    bool ran = run_command((char *[]){program, "profile", "-t", "cuda", "-o", "/dev/null", "--",
                                      program, CUDA_TRIAL_ARGUMENT, NULL},
                           printed);
    struct line_text status = find_line(printed, "cuda ", ""),
                     library = find_line(printed, "cupti ", ""),
                     complaint = find_line(printed, "gpuwhy: ", "cu");

    if (!ran)
        diagnosis_add(out, CHECK_FIX, "CUPTI",
                      "a trial of CUDA crashed or hung. See whether nvidia-smi works.");
    else if (!*status.text)
        diagnosis_add(out, CHECK_ABSENT, "CUPTI", "there is no CUDA driver (libcuda.so.1) here.");
    else if (!text_equal(status.text, "0"))
        diagnosis_add(out, CHECK_FIX, "CUPTI",
                      "CUDA does not start (error %s). See whether nvidia-smi works, and whether "
                      "this shell was given a GPU.",
                      status.text);
    else if (*complaint.text || !*library.text)
        diagnosis_add(out, CHECK_FIX, "CUPTI", "%s",
                      *complaint.text ? complaint.text : "the driver did not load the probe.");
    else
        diagnosis_add(out, CHECK_OK, "CUPTI",
                      "%s. A program that brings its own, as PyTorch does, uses that.",
                      library.text);
}

static void check_mpi(struct buffer *printed, struct buffer *out)
{
    static const struct {
        const char *sign, *family;
    } known[] = {{"Open MPI", "Open MPI"}, {"OpenRTE", "Open MPI"}, {"HYDRA", "MPICH's family"},
                 {"Intel", "Intel MPI"},   {"MVAPICH", "MVAPICH"},  {"PALS", "Cray MPICH"}};
    size_t which = 0;

    if (!run_command((char *[]){"mpiexec", "--version", NULL}, printed)) {
        diagnosis_add(
            out, CHECK_ABSENT, "MPI",
            "there is no mpiexec on PATH. Under srun, the program's own MPI is found when "
            "it runs.");
        return;
    }
    while (which < LENGTH(known) && !strstr(buffer_text(printed), known[which].sign))
        which++;
    if (which < LENGTH(known))
        diagnosis_add(out, CHECK_OK, "MPI",
                      "mpiexec is of %s. Trace as: mpiexec -n 4 gpuwhy profile PROGRAM",
                      known[which].family);
    else
        diagnosis_add(out, CHECK_OK, "MPI",
                      "mpiexec is not one that gpuwhy knows, so calls may get their times alone.");
}

static void check_stacks(struct buffer *out)
{
    struct perf_event event = {0};
    struct error reason;

    if (!proc_access_check_yama(true, &reason)) {
        diagnosis_add(out, CHECK_FIX, "Stacks", "only traced calls have stacks: %s.",
                      reason.message);
    } else if (!perf_event_open(&event, 0)) {
        proc_access_explain_perf(errno, &reason);
        diagnosis_add(out, CHECK_FIX, "Stacks",
                      "Python is sampled, but C, C++ and Fortran only while they are blocked: %s.",
                      reason.message);
    } else {
        diagnosis_add(out, CHECK_OK, "Stacks", "Python, C, C++ and Fortran are sampled.");
    }
    if (proc_access_check_yama(true, &reason) && !proc_access_check_yama(false, &reason))
        diagnosis_add(out, CHECK_ABSENT, "monitor --pid", "it gets no stacks: %s.", reason.message);
    perf_event_close(&event);
}

bool tracing_checks_run(struct buffer *out)
{
    struct injection opencl = {.parts = PROBE_OPENCL, .requested = PROBE_OPENCL};
    struct buffer printed = {0};
    char program[PATH_MAX], library[PATH_MAX];
    struct error error;

    if (!file_installed("lib/gpuwhy/libgpuwhy-probe.so", library, &error) ||
        !file_installed("lib/gpuwhy/mpi/libgpuwhy-mpi.so", library, &error) ||
        !file_installed("bin/gpuwhy", program, &error)) {
        diagnosis_add(out, CHECK_FIX, "Probe",
                      "%s. Move the whole tree, or link to bin/gpuwhy; do not copy it alone.",
                      error.message);
        return false;
    }
    if (!injection_yield(&opencl, &error))
        diagnosis_add(out, CHECK_FIX, "Probe", "%s.", error.message);
    else if (opencl_loader_default(library) && opencl_loader_lacks_layers(library))
        diagnosis_add(
            out, CHECK_FIX, "Probe",
            "OpenCL cannot be traced: its loader, %s, has no layers. " OPENCL_LOADER_ADVICE,
            library);
    else
        diagnosis_add(out, CHECK_OK, "Probe", "NVTX, OpenACC and OpenCL need nothing more.");
    check_cuda(program, &printed, out);
    check_mpi(&printed, out);
    check_stacks(out);
    buffer_free(&printed);
    return true;
}
