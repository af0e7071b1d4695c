#include "analysis/diff/gate.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define BLANKS " \t"

const char *gate_figure_name(enum gate_figure figure)
{
    return (const char *[]){"step.time", "step.energy", "time", "energy"}[figure];
}

const char *gate_outcome_name(enum gate_outcome outcome)
{
    return (const char *[]){"pass", "inconclusive", "fail"}[outcome];
}

/* Reads "NAME>N%", and moves past it. */
static bool parse_check(const char **at, struct gate_check *check)
{
    const char *rest = NULL;
    char *end;

    for (enum gate_figure figure = 0; figure < GATE_FIGURES && !rest; figure++) {
        rest = text_after(*at + strspn(*at, BLANKS), gate_figure_name(figure));
        check->figure = figure;
    }
    rest = rest ? text_after(rest + strspn(rest, BLANKS), ">") : NULL;
    if (!rest)
        return false;
    check->limit = strtod(rest, &end) / 100;
    *at = text_after(end + strspn(end, BLANKS), "%");
    return end > rest && *at && isfinite(check->limit) && check->limit > -1;
}

bool gate_parse(struct gate *gate, const char *text, struct error *error)
{
    for (const char *at = text;; at++) {
        struct gate_check check = {0};
        if (!parse_check(&at, &check) || !strchr(",", *(at += strspn(at, BLANKS))))
            return FAIL(error,
                        "--fail-if takes limits such as 'step.time>5%%,energy>10%%', in quotes, on "
                        "step.time, step.energy, time or energy; not '%s'",
                        text);
        ARRAY_PUSH(gate->checks, check);
        if (!*at)
            return true;
    }
}

static struct estimate figure_of(const struct summary *summary, enum gate_figure figure)
{
    if (figure == GATE_STEP_TIME || figure == GATE_STEP_ENERGY)
        return figure == GATE_STEP_TIME ? summary->step_time : summary->step_joules;
    return (struct estimate){figure == GATE_TIME ? (double)summary->duration : summary->joules, 0,
                             1};
}

/* Words that follow "the first job", or NULL if the job's figure can be compared. */
static const char *find_obstacle(const struct compared_job *job, enum gate_figure figure)
{
    const struct summary *summary = &job->summary;
    struct estimate estimate = figure_of(summary, figure);
    bool is_of_steps = figure == GATE_STEP_TIME || figure == GATE_STEP_ENERGY;

    if (side_find(job, "hang"))
        return "hung";
    if (summary->exit_code > 0 || side_find(job, "job-failed"))
        return "failed";
    if (!summary->complete)
        return "was cut short, or its recording was";
    if (is_of_steps && summary->step_count == 0)
        return "has no steps. Use gpuwhy profile, and mark each with a range called step";
    if (is_of_steps && summary->step_time.count < 2)
        return "has under two steps after warm-up, or was saved without their spread";
    if (!(estimate.value > 0) || (is_of_steps && estimate.count < 2))
        return figure == GATE_TIME ? "has no duration" : "has no figure for its GPUs' energy";
    if (figure != GATE_TIME && figure != GATE_STEP_TIME &&
        (summary->lacks_a_gpu || summary->lacks_ranks))
        return "lacks the energy of some of its ranks or GPUs";
    if (figure == GATE_ENERGY && summary_energy_is_partial(summary))
        return "has gaps in its energy";
    return NULL;
}

/* A figure of the whole job is measured once, so it has no interval and counts as it stands. */
static void judge(struct gate_check *check, const struct compared_job jobs[SIDES])
{
    struct estimate before = figure_of(&jobs[BEFORE].summary, check->figure),
                    after = figure_of(&jobs[AFTER].summary, check->figure);

    check->outcome = GATE_FAILS;
    for (enum side side = SIDES; side-- > BEFORE;) {
        const char *obstacle = find_obstacle(&jobs[side], check->figure);
        if (!obstacle)
            continue;
        TEXT_FORMAT(check->obstacle, "The %s job %s.", side == BEFORE ? "first" : "second",
                    obstacle);
        return;
    }
    check->values[BEFORE] = before.value;
    check->values[AFTER] = after.value;
    check->change = estimate_change(before, after);
    if (fmax(check->change.high, check->change.value) <= check->limit) {
        check->outcome = GATE_PASSES;
    } else if (check->change.low <= check->limit) {
        check->outcome = GATE_INCONCLUSIVE;
        check->steps_needed = estimate_count_to_settle(before, after, check->limit);
    }
}

void gate_judge(struct gate *gate, const struct compared_job jobs[SIDES])
{
    FOR_EACH(check, gate->checks)
        judge(check, jobs);
}

enum gate_outcome gate_outcome(const struct gate *gate)
{
    enum gate_outcome worst = GATE_PASSES;

    FOR_EACH(check, gate->checks)
        worst = MAX(worst, check->outcome);
    return worst;
}
