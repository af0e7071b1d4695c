#include "analysis/rules/trend_text.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define MOST_SECONDS 4e9

static int64_t nanoseconds(double seconds)
{
    return (int64_t)(fmin(fmax(seconds, 0), MOST_SECONDS) * (double)SECOND);
}

void trend_add_downtime(struct finding *finding, const struct device_result *gpu,
                        const struct downtime *lost)
{
    ARRAY_PUSH(finding->gpus, gpu);
    add_saturating(&finding->lost_time, nanoseconds(lost->seconds));
    finding->lost_joules +=
        isnan(lost->joules) || gpu->has_no_times || gpu->shared ? 0 : lost->joules;
}

static int compare_gpus(const void *a, const void *b)
{
    const struct device *x = &(*(const struct device_result *const *)a)->device,
                        *y = &(*(const struct device_result *const *)b)->device;
    int hosts = strverscmp(x->host, y->host);

    if (hosts != 0)
        return hosts;
    return x->index != y->index ? (x->index > y->index ? 1 : -1) : x->id - y->id;
}

void trend_sort_gpus(struct finding *finding)
{
    rule_drop_repeated_gpus(finding);
    if (finding->gpus.count > 1)
        qsort((void *)finding->gpus.at, finding->gpus.count, sizeof *finding->gpus.at,
              compare_gpus);
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

void trend_sort_ranks(struct finding *finding)
{
    size_t kept = 0;

    if (finding->ranks.count > 1)
        qsort(finding->ranks.at, finding->ranks.count, sizeof *finding->ranks.at, compare_ranks);
    FOR_EACH(rank, finding->ranks) {
        if (kept == 0 || *rank != finding->ranks.at[kept - 1])
            finding->ranks.at[kept++] = *rank;
    }
    finding->ranks.count = kept;
}

void trend_name_gpus(const struct result *result, const struct finding *of, struct buffer *out)
{
    struct finding named = {.gpus = of->gpus, .message = *out};

    rule_name_gpus(result, &named);
    *out = named.message;
}

void trend_name_ranks(const struct finding *of, struct buffer *out)
{
    enum { NAMED_MAX = 8 };
    size_t count = of->ranks.count;

    buffer_printf(out, "rank%s", count > 1 ? "s" : "");
    for (size_t i = 0; i < MIN(count, NAMED_MAX); i++)
        buffer_printf(out, "%s %d", i == 0 ? "" : i + 1 == count ? " and" : ",", of->ranks.at[i]);
    if (count > NAMED_MAX)
        buffer_printf(out, " and %zu more", count - NAMED_MAX);
}

struct quantity trend_time_since_start(const struct result *result, int64_t time)
{
    return units_duration(MAX(MAX(time, 0) - result_origin(result), 0));
}

struct quantity trend_seconds(double seconds)
{
    return units_duration(nanoseconds(seconds));
}

struct quantity trend_memory_size(struct memory_size size)
{
    struct quantity percent;

    if (!size.is_percent)
        return units_bytes(size.amount);
    TEXT_FORMAT(percent.text, "%s%%", units_number(size.amount).text);
    return percent;
}
