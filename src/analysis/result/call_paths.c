#include "analysis/result/call_paths.h"

#include "analysis/stats/sums.h"

void call_paths_add(struct call_paths *paths, uint32_t path, enum path_weight weight, int64_t time)
{
    ARRAY_EXTEND(paths->self, path);
    add_saturating(&paths->self.at[path].of[weight], time);
}

void call_paths_free(struct call_paths *paths)
{
    stacks_free(&paths->stacks);
    free(paths->self.at);
}
