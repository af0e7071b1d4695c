#include "analysis/result/failure.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* A launcher's signal reaches all its ranks within this time, and hosts' clocks agree as well. */
#define SAME_MOMENT SECOND
#define VANISHED_BEFORE (3 * SECOND) /* a recorder that is killed loses its last second */

enum { SIGNALLED = 128, LAST_SIGNAL = 31 };

/* A shell, a JVM and gpuwhy itself all report death by signal N as the status 128 + N. */
static int signal_of(const struct job *file)
{
    return file->exit_code > SIGNALLED && file->exit_code <= SIGNALLED + LAST_SIGNAL
               ? file->exit_code - SIGNALLED
               : 0;
}

/* A long class path may push the executor's own arguments out of the recorded command. Spark's
 * wrapper gives the application's id to the job. */
bool failure_is_of_executor(const struct job *file)
{
    bool is_named_as_application = text_after(file->id, "app-") || text_after(file->id, "spark-") ||
                                   text_after(file->id, "application_");

    return strstr(file->command, " --executor-id ") || strstr(file->command, "ExecutorBackend") ||
           (is_named_as_application && file->rank >= 0 && file->ranks < 0);
}

bool failure_is_dismissal(const struct job *file)
{
    return signal_of(file) == SIGTERM && failure_is_of_executor(file);
}

static enum failure_kind kind_of(const struct job *file)
{
    /* --to cuts the command's end too. */
    if (file->exit_code <= 0 || (file->selected_until && file->command_end >= file->selected_until))
        return FAILURE_NONE;
    switch (signal_of(file)) {
    case 0:
        return FAILURE_STATUS;
    case SIGINT:
        return FAILURE_INTERRUPTED;
    case SIGTERM:
        return failure_is_dismissal(file) ? FAILURE_NONE : FAILURE_STOPPED;
    case SIGHUP:
    case SIGUSR1: /* Slurm's and LSF's warnings of the time limit */
    case SIGUSR2:
    case SIGXCPU:
        return FAILURE_STOPPED;
    case SIGKILL:
        return FAILURE_KILLED;
    default:
        return FAILURE_CRASHED;
    }
}

static bool is_from_outside(enum failure_kind kind)
{
    return kind == FAILURE_INTERRUPTED || kind == FAILURE_STOPPED || kind == FAILURE_KILLED;
}

/* A rank that aborts has the launcher end the others, and may itself be slower to go. */
static int64_t place_in_time(const struct job *file)
{
    int64_t end = MAX(file->command_end, 0);
    return is_from_outside(kind_of(file)) ? end + SAME_MOMENT : end;
}

static bool failed_before(const struct job *a, const struct job *b)
{
    return kind_of(a) != FAILURE_NONE && (!b || place_in_time(a) < place_in_time(b));
}

static const struct job *first_of_run(const struct telemetry_result *telemetry,
                                      const struct job *member)
{
    const struct job *first = NULL;

    FOR_EACH(file, telemetry->jobs) {
        if (!file->samples_only && file->run == member->run && file->attempt == member->attempt &&
            failed_before(file, first))
            first = file;
    }
    return first;
}

/* A batch script may stop a step that it no longer needs, and a later step may then fail. */
static const struct job *find_first(const struct telemetry_result *telemetry)
{
    const struct job *first = NULL, *first_unasked = NULL;
    int64_t last_attempt = 0;

    FOR_EACH(file, telemetry->jobs)
        last_attempt = MAX(last_attempt, file->attempt);
    FOR_EACH(file, telemetry->jobs) {
        if (file->samples_only || file->attempt != last_attempt)
            continue;
        first = failed_before(file, first) ? file : first;
        if (kind_of(file) >= FAILURE_KILLED && failed_before(file, first_unasked))
            first_unasked = file;
    }
    return first_unasked ? first_of_run(telemetry, first_unasked) : first;
}

static void compare_with(struct failure *failure, const struct job *other, int64_t last_heard)
{
    const struct job *first = failure->first;
    int64_t end = MAX(first->command_end, 0), other_end = MAX(other->command_end, 0);
    bool is_alike = other->exit_code == first->exit_code;

    failure->recorded++;
    failure->alike += is_alike;
    failure->alike_until = is_alike ? MAX(failure->alike_until, other_end) : failure->alike_until;
    failure->then_signalled += !is_alike && is_from_outside(kind_of(other));
    if (other == first || failure_is_of_executor(first))
        return;
    int64_t lag = MAX(VANISHED_BEFORE, 2 * MIN(MAX(other->interval, 0), DAY));
    if (other->exit_code < 0 && last_heard > 0 && last_heard < end - lag && !failure->vanished)
        failure->vanished = other;
    /* A launcher answers one rank's SIGKILL with SIGTERM for the rest. */
    if (is_from_outside(failure->kind) && other->exit_code >= 0 &&
        llabs(other_end - end) <= SAME_MOMENT)
        failure->is_collective |= is_alike || failure->kind != FAILURE_KILLED;
}

struct failure failure_find(const struct telemetry_result *telemetry, bool is_live)
{
    struct failure failure = {.first = find_first(telemetry)};

    if (!failure.first)
        return failure;
    failure.kind = kind_of(failure.first);
    failure.signal = signal_of(failure.first);
    FOR_EACH(file, telemetry->jobs) {
        /* A live view's files have yet to end, and it does not know how far each has come. */
        int64_t last_heard = is_live ? 0 : telemetry->file_ends.at[file - telemetry->jobs.at];
        if (!file->samples_only && file->run == failure.first->run &&
            file->attempt == failure.first->attempt)
            compare_with(&failure, file, last_heard);
    }
    return failure;
}
