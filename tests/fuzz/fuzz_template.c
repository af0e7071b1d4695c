/* The pattern of an output's name. */
#include <string.h>

#include "base/memory.h"
#include "fuzz.h"
#include "record/launch.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *pattern = memory_checked(strndup((const char *)bytes, size));
    struct job job = {.host = "node", .rank = (int)(size % 3) - 1, .ranks = 2};
    struct buffer name = {0};
    struct error error;

    if (launch_output_name(&job, pattern, &name, &error))
        fuzz_require(name.size > 0 && strlen(buffer_text(&name)) == name.size, "there is a name");
    buffer_free(&name);
    free(pattern);
    return 0;
}
