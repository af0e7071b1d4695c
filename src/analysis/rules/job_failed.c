/* The rule about a command that failed: which rank did so first, and how. */
#include <math.h>
#include <signal.h>

#include "analysis/rules/trend_text.h"
#include "base/text.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

#define BAD_ACCESS \
    "Run it under gdb or compute-sanitizer, or with python -X faulthandler, to see where."

static const struct signal_text {
    int signal;
    const char *name, *meaning, *fix;
} signals[] = {
    {SIGSEGV, "SIGSEGV", "a bad memory access", BAD_ACCESS},
    {SIGBUS, "SIGBUS", "a bad access to mapped memory",
     "See whether /dev/shm was full, or a mapped file was cut short."},
    {SIGILL, "SIGILL", "an instruction that this CPU lacks",
     "Build the program for this node's CPU."},
    {SIGFPE, "SIGFPE", "an arithmetic fault", BAD_ACCESS},
    {SIGABRT, "SIGABRT", "it aborted, as on a failed assertion or an uncaught exception", NULL},
    {SIGKILL, "SIGKILL", "as from the out-of-memory killer, a time limit or kill -9",
     "See in the scheduler's or the kernel's log whether it ran out of memory or of time."},
    {SIGTERM, "SIGTERM", "as when a job is cancelled or reaches its time limit", NULL},
    {SIGHUP, "SIGHUP", "as when its terminal closes", "Start it with nohup, or as a batch job."},
    {SIGUSR1, "SIGUSR1", "with which a scheduler may warn of the time limit", NULL},
    {SIGUSR2, "SIGUSR2", "with which a scheduler may warn of the time limit", NULL},
    {SIGXCPU, "SIGXCPU", "at its limit of CPU time", NULL},
    {SIGXFSZ, "SIGXFSZ", "it reached its limit of file size", "Raise ulimit -f, or write less."},
    {SIGPIPE, "SIGPIPE", "a write to a pipe or socket that was closed",
     "See why the program that read from it ended."},
    {SIGQUIT, "SIGQUIT", NULL, NULL},
    {SIGTRAP, "SIGTRAP", NULL, NULL},
    {SIGALRM, "SIGALRM", NULL, NULL},
    {SIGSYS, "SIGSYS", "a system call that is forbidden here", NULL},
};

static struct signal_text describe_signal(int signal)
{
    for (size_t i = 0; i < LENGTH(signals); i++) {
        if (signals[i].signal == signal)
            return signals[i];
    }
    return (struct signal_text){0};
}

static bool is_one_of_several(const struct failure *failure)
{
    const struct job *first = failure->first;
    return first->rank >= 0 && (first->ranks != 1 || failure->recorded > 1);
}

/* "Rank 3 died of SIGSEGV" */
static void add_who_and_how(const struct failure *failure, struct buffer *out)
{
    const char *name = describe_signal(failure->signal).name;

    if (failure->is_collective || !is_one_of_several(failure))
        buffer_add_text(out, "The job");
    else
        buffer_printf(out, "%s %d", failure_is_of_executor(failure->first) ? "Executor" : "Rank",
                      failure->first->rank);
    if (failure->kind == FAILURE_STATUS) {
        buffer_printf(out, " failed with exit status %d", failure->first->exit_code);
        return;
    }
    buffer_add_text(out, failure->kind == FAILURE_CRASHED  ? " died of "
                         : failure->kind == FAILURE_KILLED ? " was killed by "
                                                           : " was ended by ");
    if (name)
        buffer_add_text(out, name);
    else
        buffer_printf(out, "signal %d", failure->signal);
}

static void describe_end(const struct result *result, const struct failure *failure,
                         struct quantity after, struct buffer *out)
{
    const struct job *first = failure->first;
    const char *meaning = describe_signal(failure->signal).meaning;

    add_who_and_how(failure, out);
    buffer_printf(out, " after %s", after.text);
    if (result->telemetry.hosts > 1 && !failure->is_collective && *first->host) {
        buffer_add_text(out, " on ");
        text_add_printable(out, first->host, 40);
    }
    if (result->telemetry.runs.list.count > 1 && first->step >= 0)
        buffer_printf(out, ", in step %d", first->step);
    if (meaning)
        buffer_printf(out, "%s %s", failure->kind == FAILURE_CRASHED ? ":" : ",", meaning);
    buffer_add_char(out, '.');
}

static void describe_other_ranks(const struct failure *failure, struct buffer *out)
{
    const struct job *first = failure->first;
    int others = failure->recorded - 1;

    if (failure->vanished) {
        buffer_printf(out,
                      " The recording of rank %d had stopped before, so that rank may have "
                      "failed first.",
                      failure->vanished->rank);
    } else if (failure->is_collective) {
        buffer_add_text(out,
                        " Several ranks ended at that moment, so none is known to be the cause.");
    } else if (others > 0 && failure->alike == failure->recorded) {
        buffer_printf(out, " It was first, but all %d ranks ended so within %s.", failure->recorded,
                      units_duration(failure->alike_until - MAX(first->command_end, 0)).text);
    } else if (others > 0) {
        buffer_printf(out, " It failed first of the %d %s%s", failure->recorded,
                      failure_is_of_executor(first) ? "executors" : "ranks",
                      failure->recorded < first->ranks ? " that were read" : "");
        if (failure->then_signalled > 0)
            buffer_printf(out, ", and %d %s then ended by a signal", failure->then_signalled,
                          failure->then_signalled > 1 ? "were" : "was");
        buffer_add_char(out, '.');
    } else if (first->ranks > 1) {
        buffer_add_text(out, " The other ranks were not read, and one may have failed before it.");
    }
}

/* Only a stall from before the failure can be its cause. */
static const struct stall *find_earlier_stall(const struct result *result, int64_t end)
{
    const struct stall *stall = trends_fatal_stall(&result->trends);

    if (!stall || stall->after_bursts)
        return NULL;
    int64_t start = stall->lost.when.start;
    return end - start > (stall->lost.when.end - start) / 2 ? stall : NULL;
}

static bool has_leak_to_blame(const struct result *result, const struct failure *failure)
{
    FOR_EACH(growth, result->trends.growths) {
        bool is_of_gpu = result_device(result, growth->device)->device.kind == DEVICE_GPU;
        if (is_of_gpu ? growth->was_full && failure->kind >= FAILURE_CRASHED
                      : failure->kind == FAILURE_KILLED)
            return true;
    }
    return false;
}

static void advise(const struct result *result, const struct failure *failure, bool had_stalled,
                   struct buffer *out)
{
    const struct job *first = failure->first;
    const char *fix = describe_signal(failure->signal).fix;

    if (hang_is_found(&result->hang) && result->hang.kind != HANG_DIED)
        buffer_add_text(out, "Find the cause of the hang first.");
    else if (had_stalled)
        buffer_add_text(out, "Find the cause of the stall first.");
    else if (failure->vanished)
        buffer_printf(out, "See what became of rank %d and its host.", failure->vanished->rank);
    else if (has_leak_to_blame(result, failure))
        buffer_add_text(out, "Its memory had been growing, so see first whether that ran out.");
    else if (fix)
        buffer_add_text(out, fix);
    else if (result->hang.kind == HANG_DIED && failure->kind == FAILURE_STOPPED)
        buffer_add_text(out, "Find why a rank had died before then.");
    else if (failure->recorded < first->ranks && failure->kind == FAILURE_STOPPED)
        buffer_add_text(out,
                        "A launcher also ends every rank so when one fails. Give all the ranks' "
                        "files to gpuwhy analyze.");
    else if (failure->kind == FAILURE_STOPPED)
        buffer_add_text(out,
                        "Unless that was meant, ask for more time, or resume from a checkpoint.");
    else if (first->exit_code == EXIT_NOT_FOUND || first->exit_code == EXIT_CANNOT_RUN)
        buffer_add_text(out, "A shell gives that status for a program that it cannot find or run. "
                             "Check the path and its permissions.");
    else
        buffer_printf(out, "Read the end of %s output for the error.",
                      is_one_of_several(failure) ? "that rank's" : "the job's");
}

void rule_job_failed(struct rule_context *context)
{
    const struct result *result = context->result;
    struct failure failure = result_failure(result);
    struct finding finding = rule_new_finding(context);

    if (failure.kind == FAILURE_NONE || failure.kind == FAILURE_INTERRUPTED)
        return;
    const struct job *first = failure.first;
    int64_t end = MAX(first->command_end, 0);
    const struct stall *stall = find_earlier_stall(result, end);
    struct quantity after = trend_time_since_start(result, end);

    describe_end(result, &failure, after, &finding.message);
    describe_other_ranks(&failure, &finding.message);
    if (stall)
        buffer_printf(&finding.message, " Its work had stalled %s before.",
                      units_duration(end - stall->lost.when.start).text);
    advise(result, &failure, stall != NULL, &finding.fix);
    /* What came before says more of how the job died. */
    if (!stall && !(failure.vanished && result->trends.silent_hosts.count > 0)) {
        add_who_and_how(&failure, &finding.headline);
        buffer_printf(&finding.headline, " after %s.", after.text);
    }
    if (failure_has_culprit(&failure) && first->rank >= 0)
        ARRAY_PUSH(finding.ranks, first->rank);
    finding.when = (struct interval){MAX(end - SECOND, MIN(result_origin(result), end)), end};
    rule_add_evidence(&finding, "exit_code", first->exit_code);
    rule_add_evidence(&finding, "signal", failure.signal ? (double)failure.signal : NAN);
    rule_fire(context, &finding);
}
