#include "analysis/rules/rules.h"

#include "analysis/rules/engine.h"

#define ROW(name, id, severity, order, needs, explains) \
    {#name, rule_##name, id, SEVERITY_##severity, order, needs, RULE(name), explains},
const struct rule rule_table[RULE_COUNT] = {RULE_TABLE(ROW)};

struct findings rules_evaluate(const struct result *result)
{
    return engine_run(rule_table, RULE_COUNT, result);
}
