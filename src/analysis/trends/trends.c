/* The pass that ends in result->trends. */
#include "analysis/pass.h"

static void finish(void *total, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    (void)total, (void)context, (void)result, (void)notes;
}

const struct pass trends_pass = {.finish = finish};
