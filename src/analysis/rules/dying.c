#include "analysis/rules/rule.h"

void rule_job_failed(struct rule_context *context)
{
    (void)context;
}
void rule_stalled(struct rule_context *context)
{
    (void)context;
}
void rule_periodic_stall(struct rule_context *context)
{
    (void)context;
}
void rule_memory_growth(struct rule_context *context)
{
    (void)context;
}
void rule_silent_host(struct rule_context *context)
{
    (void)context;
}
