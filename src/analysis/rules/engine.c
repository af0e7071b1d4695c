#include "analysis/rules/engine.h"

#include <math.h>
#include <string.h>

#include "analysis/rules/rule.h"
#include "analysis/rules/verdict.h"

/* A finding, with what decides its place in the list. */
struct ranked_finding {
    struct finding finding;
    const struct rule *rule;
    size_t number; /* among the rule's own findings */
    double gain;
};

struct engine {
    const struct result *result;
    struct gpu_processes processes;
    struct program program;
    struct lacks lacks;
    uint64_t *explained; /* by device id: the rules that pass over the GPU */
    ARRAY(struct ranked_finding) ranked;
    struct findings findings;
};

/* The gravest lack that leaves one of `needs` unmet, or NULL. */
static const struct missing_evidence *gravest_lack(const struct engine *engine, unsigned needs)
{
    FOR_EACH(lack, engine->lacks.list) {
        if ((*lack)->needs & needs)
            return *lack;
    }
    return NULL;
}

static bool must_skip(const struct engine *engine, const struct rule *rule)
{
    FOR_EACH(lack, engine->lacks.list) {
        if ((*lack)->needs & rule->needs && (*lack)->skips_rule)
            return true;
    }
    return false;
}

static void add_outcome(struct engine *engine, const struct rule *rule, bool fired)
{
    const struct missing_evidence *lack = gravest_lack(engine, rule->needs);
    struct rule_outcome outcome = {rule->name, rule->severity, RULE_PASSED, SHORTFALL_NONE, NULL};

    if (lack) {
        outcome.status = RULE_CANNOT_JUDGE;
        outcome.shortfall = lack->shortfall;
        outcome.unjudged = lack->unjudged;
    }
    if (fired)
        outcome.status = RULE_FIRED;
    ARRAY_PUSH(engine->findings.outcomes, outcome);
}

/* The GPU time that a fix would save. Without a replay, a fault's lost time stands for that. */
static double gain_of(const struct result *result, const struct finding *finding)
{
    double saved =
        finding->saving > 0 ? (double)finding->saving * (double)result->accounts.judged_gpus : 0;
    double lost = finding->severity == SEVERITY_WARNING ? (double)finding->lost_time : 0;

    return finding->severity == SEVERITY_ERROR ? INFINITY
                                               : finding->emphasis * (saved > 0 ? saved : lost);
}

static void evaluate(struct engine *engine, const struct rule *rule)
{
    struct rule_context context = {.result = engine->result,
                                   .processes = &engine->processes,
                                   .program = &engine->program,
                                   .rule = rule,
                                   .explained = engine->explained};

    if (!must_skip(engine, rule))
        rule->evaluate(&context);
    for (size_t i = 0; i < context.findings.count; i++) {
        FOR_EACH(gpu, context.findings.at[i].gpus)
            engine->explained[(*gpu)->device.id] |= rule->explains;
        ARRAY_PUSH(engine->ranked,
                   (struct ranked_finding){context.findings.at[i], rule, i,
                                           gain_of(engine->result, &context.findings.at[i])});
    }
    FOR_EACH(key, context.replaced_notes)
        ARRAY_PUSH(engine->findings.replaced_notes, *key);
    add_outcome(engine, rule, context.findings.count > 0);
    free(context.findings.at);
    free(context.replaced_notes.at);
}

/* A rule that is not done yet, and whose causes all are; or NULL. */
static const struct rule *next_rule(const struct rule *table, size_t count, uint64_t done)
{
    uint64_t waiting = 0;

    for (size_t i = 0; i < count; i++)
        waiting |= table[i].self & done ? 0 : table[i].explains;
    for (size_t i = 0; i < count; i++) {
        if (!(table[i].self & (done | waiting)))
            return &table[i];
    }
    return NULL;
}

static int compare_findings(const void *a, const void *b)
{
    const struct ranked_finding *x = a, *y = b;

    if (x->gain != y->gain)
        return x->gain > y->gain ? -1 : 1;
    if (x->finding.severity != y->finding.severity)
        return x->finding.severity > y->finding.severity ? -1 : 1;
    if (x->finding.lost_time != y->finding.lost_time)
        return x->finding.lost_time > y->finding.lost_time ? -1 : 1;
    if (x->rule->order != y->rule->order)
        return x->rule->order - y->rule->order;
    if (x->rule != y->rule)
        return strcmp(x->rule->name, y->rule->name);
    return (x->number > y->number) - (x->number < y->number);
}

static int compare_outcomes(const void *a, const void *b)
{
    return strcmp(((const struct rule_outcome *)a)->rule, ((const struct rule_outcome *)b)->rule);
}

static void sort_results(struct engine *engine)
{
    struct findings *findings = &engine->findings;

    if (engine->ranked.at)
        qsort(engine->ranked.at, engine->ranked.count, sizeof *engine->ranked.at, compare_findings);
    FOR_EACH(ranked, engine->ranked)
        ARRAY_PUSH(findings->list, ranked->finding);
    if (findings->outcomes.at)
        qsort(findings->outcomes.at, findings->outcomes.count, sizeof *findings->outcomes.at,
              compare_outcomes);
}

static void decide_all_clear(struct findings *findings)
{
    enum shortfall gravest = SHORTFALL_EXPECTED;

    FOR_EACH(outcome, findings->outcomes) {
        if (outcome->shortfall > gravest) {
            gravest = outcome->shortfall;
            findings->unjudged = outcome->unjudged;
        }
    }
    findings->all_clear = gravest == SHORTFALL_EXPECTED;
    FOR_EACH(finding, findings->list)
        findings->all_clear &= finding->severity == SEVERITY_INFO;
}

static const char *choose_verdict(const struct findings *findings)
{
    FOR_EACH(finding, findings->list) {
        if (finding->headline.size > 0)
            return finding->headline.data;
    }
    return findings->use;
}

struct findings engine_run(const struct rule *table, size_t count, const struct result *result)
{
    struct engine engine = {.result = result,
                            .processes = gpu_processes_find(result),
                            .program = program_identify(result),
                            .lacks = needs_find_lacks(result),
                            .explained =
                                memory_new((result->telemetry.by_id.count + 1) * sizeof(uint64_t))};
    uint64_t done = 0;

    for (const struct rule *rule; (rule = next_rule(table, count, done)); done |= rule->self)
        evaluate(&engine, rule);
    sort_results(&engine);
    decide_all_clear(&engine.findings);
    engine.findings.out_of_reach = engine.lacks.out_of_reach;
    engine.findings.use = verdict_make(result);
    engine.findings.verdict = memory_checked(strdup(choose_verdict(&engine.findings)));
    gpu_processes_free(&engine.processes);
    free((void *)engine.lacks.list.at);
    free(engine.explained);
    free(engine.ranked.at);
    return engine.findings;
}
