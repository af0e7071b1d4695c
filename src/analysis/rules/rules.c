#include "analysis/rules/rules.h"

#include "analysis/rules/engine.h"

#define ROW(name, id, severity, order, needs, explains) \
    {#name, rule_##name, id, SEVERITY_##severity, order, needs, RULE(name), explains},
const struct rule rule_table[RULE_COUNT] = {RULE_TABLE(ROW)};

struct findings rules_evaluate(const struct summary *summary)
{
    return engine_run(rule_table, RULE_COUNT, summary);
}

void rules_free_findings(struct findings *findings)
{
    FOR_EACH(finding, findings->list) {
        free((void *)finding->gpus.at);
        free(finding->pids.at);
        free(finding->evidence.at);
        buffer_free(&finding->message);
        buffer_free(&finding->fix);
    }
    free(findings->list.at);
    free(findings->outcomes.at);
    free(findings->replaced_notes.at);
}
