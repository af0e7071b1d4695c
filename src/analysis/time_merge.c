#include "analysis/time_merge.h"

static bool precedes(const struct time_merge_input *a, const struct time_merge_input *b)
{
    return a->reader.time != b->reader.time ? a->reader.time < b->reader.time
                                            : a->number < b->number;
}

void time_merge_add(struct time_merge *merge, const struct time_log *log)
{
    struct time_merge_input *input = memory_new(sizeof *input);
    size_t at = merge->heap.count;

    input->reader.log = log;
    input->number = merge->inputs.count;
    input->has_ended = !time_log_next(&input->reader);
    ARRAY_PUSH(merge->inputs, input);
    if (input->has_ended)
        return;
    ARRAY_PUSH(merge->heap, input);
    for (; at > 0 && precedes(input, merge->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap.at[at] = merge->heap.at[(at - 1) / 2];
    merge->heap.at[at] = input;
}

static void sift_down(struct time_merge_input **heap, size_t count)
{
    struct time_merge_input *input = heap[0];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], input))
            break;
        heap[at] = heap[child];
    }
    heap[at] = input;
}

void time_merge_advance(struct time_merge *merge)
{
    struct time_merge_input **heap = merge->heap.at;

    heap[0]->has_ended = !time_log_next(&heap[0]->reader);
    if (heap[0]->has_ended)
        heap[0] = heap[--merge->heap.count];
    sift_down(heap, merge->heap.count);
}

void time_merge_free(struct time_merge *merge)
{
    FOR_EACH(input, merge->inputs)
        free(*input);
    free((void *)merge->inputs.at);
    free((void *)merge->heap.at);
}
