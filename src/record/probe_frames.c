#include "record/probe_frames.h"

#include "probe/core/layout.h"
#include "stacks/symbolizer.h"

enum { TABLE_BYTES_MAX = 64 << 20 };

static uint32_t stack_of(const struct probe_frames *frames, uint64_t number)
{
    return number < frames->by_number.count ? frames->by_number.at[number].stack : 0;
}

/* The texts are copied first, since the job can change them meanwhile. */
bool probe_frames_add(struct probe_frames *frames, struct symbol_files *files, int pid,
                      const void *record, size_t size)
{
    struct probe_frame_header header;
    struct buffer texts = {0};

    if (size <= sizeof header)
        return false;
    memcpy(&header, record, sizeof header);
    if (header.number == 0 || header.number > PROBE_FRAMES_MAX)
        return false;
    if (stack_of(frames, header.number) || stacks_size(&frames->stacks) > TABLE_BYTES_MAX)
        return true;

    buffer_add(&texts, (const char *)record + sizeof header, size - sizeof header);
    const char *name = buffer_text(&texts), *file = name + MIN(strlen(name) + 1, texts.size);
    uint32_t caller = stack_of(frames, header.caller);
    ARRAY_EXTEND(frames->by_number, header.number);
    frames->by_number.at[header.number].stack =
        header.line > 0
            ? stacks_add(&frames->stacks, (struct stack_frame){caller, header.line, name, file})
            : symbolizer_add_frames(files, pid, name, &frames->stacks, caller);
    buffer_free(&texts);
    return true;
}

uint32_t probe_frames_copy(struct probe_frames *frames, uint64_t number, struct batch *batch)
{
    if (!stack_of(frames, number))
        return 0;
    struct sent_frame *frame = &frames->by_number.at[number];
    return batch_add_stack(batch, &frames->stacks, frame->stack, &frame->memo);
}

void probe_frames_free(struct probe_frames *frames)
{
    stacks_free(&frames->stacks);
    free(frames->by_number.at);
}
