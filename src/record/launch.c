#include "record/launch.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/output.h"
#include "base/text.h"
#include "model/job.h"
#include "record/proc.h"

#define WORD_ENDS " \t\n;&|()"

/* Nothing else of the environment is recorded. */
static const char *const recorded_variables[] = {
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_JOB_GPUS",
    "SLURM_STEP_GPUS",
    "SLURM_LOCALID",
    "LOCAL_RANK",
    "PBS_JOBID",
    "LSB_JOBID",
    "FLUX_JOB_ID",
};

static bool is_a_rank(int pid)
{
    struct buffer environment = {0};
    bool found = false;

    proc_read(pid, "environ", &environment);
    for (const char *at = environment.data; at < environment.data + environment.size;
         at += strlen(at) + 1) {
        const char *value = text_after(at, rank_from_environment().variable);
        found |= value && *value == '=';
    }
    buffer_free(&environment);
    return found;
}

/* The process that started this host's ranks, past any script between it and us. */
static int find_launcher(void)
{
    struct proc_status status;
    int pid = getppid();

    while (is_a_rank(pid) && proc_status(pid, &status) && status.parent > 1)
        pid = status.parent;
    return pid;
}

/* By its name alone, or with a suffix as in mpirun.openmpi. */
static bool is_mpi_launcher(const char *path)
{
    static const char *const names[] = {"mpirun", "mpiexec", "orterun", "prterun", "srun",
                                        "aprun",  "jsrun",   "ibrun",   "flux",    "horovodrun"};

    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *rest = text_after(text_basename(path), names[i]);
        if (rest && (!*rest || (*rest == '.' && isalpha((unsigned char)rest[1]) &&
                                !strstr(".sh .py .json .yaml .yml .toml .txt .log", rest))))
            return true;
    }
    return false;
}

/* A launcher may follow `time` or `env`, or stand in a script, but it is no long option's value. */
bool launch_is_one_of_several(const struct job *job)
{
    return job->rank >= 0 && job->ranks != 1;
}

bool launch_has_summary(const struct job *job)
{
    return job->rank <= 0 && !job_is_driver(job);
}

bool launch_has_ranks(char *const *command)
{
    struct buffer line = {0};
    bool found = rank_from_environment().rank >= 0;
    const char *previous = "";
    char *rest;

    for (; *command; command++)
        buffer_printf(&line, "%s ", *command);
    for (char *word = strtok_r(buffer_text(&line), WORD_ENDS, &rest); word;
         previous = word, word = strtok_r(NULL, WORD_ENDS, &rest)) {
        bool is_value = text_after(previous, "--") && previous[2] && !strchr(previous, '=');
        found |= !is_value && !strchr(word, '=') && is_mpi_launcher(word);
    }
    buffer_free(&line);
    return found;
}

enum launcher launch_kind(char *const *command)
{
    const char *program = text_basename(command[0]);

    if (is_mpi_launcher(program))
        return LAUNCHER_MPI;
    bool is_module = command[1] && command[2] && text_equal(command[1], "-m");
    return text_equal(program, "torchrun") ||
                   (is_module && text_after(command[2], "torch.distributed."))
               ? LAUNCHER_TORCH
               : LAUNCHER_NONE;
}

struct job launch_describe(enum job_mode mode, char *const *command)
{
    struct job job = fact_new(FACT_JOB).job;
    struct buffer text = {0};
    char host[HOST_NAME_MAX + 1] = "";

    job.mode = mode;
    job.start = clock_now();
    TEXT_COPY(job.format, "gpuwhy " GPUWHY_VERSION);
    gethostname(host, sizeof host - 1);
    const char *node = getenv("SLURMD_NODENAME");
    TEXT_COPY(job.host, node && getenv("SLURM_STEP_ID") ? node : host);
    struct rank rank = rank_from_environment();
    job.rank = rank.rank;
    job.ranks = rank.ranks;
    job.local_rank = rank.local;
    job_identify(&job, &rank, rank.rank >= 0 && !rank.launch ? find_launcher() : 0);
    /* Spark's driver is no rank, even if Slurm started it as one. */
    if (text_equal(job.id, job.driver))
        job.rank = job.ranks = job.local_rank = job.step = -1;

    for (char *const *word = command; word && *word; word++) {
        buffer_add_text(&text, word == command ? "" : " ");
        text_add_shell_word(&text, *word);
    }
    TEXT_COPY(job.command, buffer_text(&text));

    text.size = 0;
    for (size_t i = 0; i < LENGTH(recorded_variables); i++) {
        const char *value = getenv(recorded_variables[i]);
        if (value)
            buffer_printf(&text, "%s%s=%s", text.size ? " " : "", recorded_variables[i], value);
    }
    TEXT_COPY(job.environment, buffer_text(&text));
    buffer_free(&text);
    return job;
}

struct job launch_describe_running(int pid)
{
    struct buffer line = {0};
    ARRAY(char *) words = {0};
    char name[32];

    proc_name(pid, name, sizeof name);
    if (proc_uid(pid) == (int)getuid())
        proc_read(pid, "cmdline", &line);
    for (size_t at = 0; at < line.size; at += strlen(line.data + at) + 1)
        ARRAY_PUSH(words, line.data + at);
    if (words.count == 0)
        ARRAY_PUSH(words, name);
    ARRAY_PUSH(words, NULL);
    struct job job = launch_describe(JOB_MONITOR, words.at);
    *job.environment = '\0'; /* That is ours. */
    free((void *)words.at);
    buffer_free(&line);
    return job;
}

const struct buffer *launch_environment_of_running(int pid, struct buffer *storage)
{
    /* /proc shows the environment that a process began with, and its child has any later change. */
    if (pid == getppid())
        return NULL;
    if (text_equal(proc_container(pid).text, proc_container(getpid()).text) &&
        proc_slurm_job_of_cgroup(pid) == proc_slurm_job_of_cgroup(getpid()))
        proc_read(pid, "environ", storage);
    return storage;
}

static void add_default_name(const struct job *job, struct buffer *name)
{
    time_t start = job->start / SECOND;
    struct tm local;
    char stamp[32];

    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&start, &local));
    buffer_printf(name, "%s-%s.gpuwhy", job_mode_name(job->mode), *job->batch ? job->batch : stamp);
}

static bool names_the_rank(const char *variable)
{
    for (size_t i = 0; i < LENGTH(rank_variables); i++) {
        if (text_equal(rank_variables[i].rank, variable))
            return true;
    }
    return false;
}

/* `*at` is at the "q" of %q{VAR}, and is left at the brace that ends it. */
static bool expand_variable(const char **at, struct buffer *name, bool *unique, struct error *error)
{
    const char *end = strchr(*at, '}');
    char variable[256];

    if ((*at)[1] != '{' || !end)
        return FAIL(error, "%%q in an output name needs a variable, as in %%q{SLURM_PROCID}");
    TEXT_FORMAT(variable, "%.*s", (int)(end - *at - 2), *at + 2);
    const char *value = getenv(variable);
    if (!value)
        return FAIL(error, "the output name uses %s, which is not set", variable);
    buffer_add_text(name, value);
    *unique |= names_the_rank(variable);
    *at = end;
    return true;
}

static bool expand(const struct job *job, const char *pattern, int number, struct buffer *name,
                   bool *unique, struct error *error)
{
    for (const char *at = pattern; *at; at++) {
        if (*at != '%') {
            buffer_add_char(name, *at);
            continue;
        }
        switch (*++at) {
        case '%':
            buffer_add_char(name, '%');
            break;
        case 'h':
            buffer_add_text(name, job->host);
            break;
        case 'n':
            buffer_printf(name, "%d", number);
            break;
        case 'p':
            buffer_printf(name, "%d", getpid());
            *unique |= strstr(pattern, "%h") != NULL;
            break;
        case 'r':
            buffer_printf(name, "%d", MAX(job->rank, 0));
            *unique = true;
            break;
        case 'q':
            if (!expand_variable(&at, name, unique, error))
                return false;
            break;
        default:
            return FAIL(error,
                        "an output name may use %%h, %%n, %%p, %%r, %%q{VAR} and %%%%, not %%%.1s",
                        at);
        }
    }
    return name->size > 0 || FAIL(error, "the output name is empty");
}

void launch_insert_in_name(struct buffer *name, const char *part)
{
    struct buffer longer = {0};
    const char *path = buffer_text(name);
    const char *dot = strrchr(text_basename(path), '.');
    int stem = dot && dot != text_basename(path) ? (int)(dot - path) : (int)name->size;

    buffer_printf(&longer, "%.*s.%s%s", stem, path, part, path + stem);
    buffer_free(name);
    *name = longer;
}

static bool numbered_name(const struct job *job, const char *pattern, int number,
                          struct buffer *name, struct error *error)
{
    bool unique = job->rank < 0 || job->ranks == 1;

    name->size = 0;
    if (!pattern)
        add_default_name(job, name);
    else if (!expand(job, pattern, number, name, &unique, error))
        return false;
    if (!unique && !output_is_stream(buffer_text(name))) {
        char rank[16];
        TEXT_FORMAT(rank, "%d", job->rank);
        launch_insert_in_name(name, rank);
    }
    return true;
}

static bool has_number(const char *pattern)
{
    while ((pattern = strchr(pattern, '%')) && pattern[1] && pattern[1] != 'n')
        pattern += 2;
    return pattern && pattern[1];
}

bool launch_output_name(const struct job *job, const char *pattern, struct buffer *name,
                        struct error *error)
{
    for (int number = 1; numbered_name(job, pattern, number, name, error); number++) {
        if (!pattern || !has_number(pattern) || access(buffer_text(name), F_OK) != 0)
            return true;
    }
    return false;
}
