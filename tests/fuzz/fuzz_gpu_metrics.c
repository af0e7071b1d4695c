#include "fuzz.h"
#include "sensors/amdgpu_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct reading reading = {0};

    amdgpu_table_parse(bytes, size, &reading);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        fuzz_require(!metric_set_has(reading.known, metric) || reading.value[metric] >= 0,
                     "no field is negative");
    return 0;
}
