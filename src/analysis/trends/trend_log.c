#include "analysis/trends/trend_log.h"

struct trend_log {
    struct sink sink;
};

struct trend_log *trend_log_new(void)
{
    return memory_new(sizeof(struct trend_log));
}

struct sink *trend_log_sink(struct trend_log *log)
{
    return &log->sink;
}

void trend_log_free(struct trend_log *log)
{
    free(log);
}
