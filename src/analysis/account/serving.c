#include "analysis/account/serving.h"

#include <string.h>

/* Far longer than a server's own work between two steps. */
#define SHORTEST_UNTRACED_WAIT (100 * MILLISECOND)

bool serving_is_likely(const struct result *result)
{
    const char *const names[] = {"vllm",    "sglang",   "tritonserver", "text-generation-launcher",
                                 "uvicorn", "gunicorn", "llama-server"};
    bool is_named = false;

    for (size_t i = 0; i < LENGTH(names); i++)
        is_named |= strstr(result_subject(result)->command, names[i]) ||
                    result_time_named(result, EVENT_KERNEL, names[i]) > 0 ||
                    result_time_named(result, EVENT_OPERATOR, names[i]) > 0;
    return is_named && result_time_named(result, EVENT_OPERATOR, "Backward") == 0 &&
           result_time_named(result, EVENT_KERNEL, "multi_tensor_apply") == 0;
}

bool serving_awaits_request(const struct site *site, int64_t duration, bool is_likely_server)
{
    bool is_untraced = !site->deep.file && !site->range && !site->operator_name && !site->call;

    if (site->traits & FRAME_SERVES)
        return site->traits & (FRAME_WAITS | FRAME_POLLS);
    return is_likely_server && is_untraced && !(site->traits & ~FRAME_PYTORCH) &&
           duration >= SHORTEST_UNTRACED_WAIT;
}
