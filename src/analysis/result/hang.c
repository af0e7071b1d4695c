#include "analysis/result/hang.h"

enum { SPANS_NAMED_MAX = 6 };

void hang_name_ranks(const int *ranks, size_t count, struct buffer *out)
{
    size_t spans = 0;

    buffer_printf(out, "rank%s", count > 1 ? "s" : "");
    for (size_t from = 0, to; from < count; from = to) {
        for (to = from + 1; to < count && ranks[to] == ranks[to - 1] + 1;)
            to++;
        to = to - from == 2 ? from + 1 : to;
        if (++spans > SPANS_NAMED_MAX && count - from > 1) {
            buffer_printf(out, " and %zu more", count - from);
            return;
        }
        buffer_printf(out, "%s %d", from == 0 ? "" : to == count ? " and" : ",", ranks[from]);
        if (to - from > 1)
            buffer_printf(out, "-%d", ranks[to - 1]);
    }
}

void hang_free(struct hang *hang)
{
    FOR_EACH(group, hang->groups)
        free(group->ranks.at);
    free(hang->groups.at);
    free(hang->ranks.at);
    stacks_free(&hang->stacks);
    names_free(&hang->texts);
}
