#include "report/rank_stacks.h"

#include "base/text.h"
#include "report/json_put.h"

enum { GROUPS_SHOWN_MAX = 8, CULPRIT_LINES_MAX = 4, RANKS_WIDTH_MAX = 28, DOING_WIDTH_MAX = 24 };

struct layout {
    size_t margin, ranks, doing, frames; /* widths */
};

static void name_frame(const struct stack_frame *frame, struct buffer *out)
{
    out->size = 0;
    buffer_add_text(out, frame->function);
    if (frame->line >= 0)
        buffer_printf(out, " (%s:%d)", text_basename(frame->file), frame->line);
}

/* The innermost frame comes first, and its callers follow as far as there is room. */
static void add_frames(const struct hang *hang, const struct rank_group *group,
                       struct layout layout, struct buffer *out)
{
    struct buffer name = {0};
    size_t column = 0, lines = 1;
    struct stack_frame frame;

    for (uint32_t stack = group->stack; stack; stack = frame.caller) {
        frame = stacks_get(&hang->stacks, stack);
        name_frame(&frame, &name);
        if (column > 0 && column + strlen(" < ") + text_width(buffer_text(&name)) > layout.frames) {
            if (!group->is_culprit || ++lines > CULPRIT_LINES_MAX)
                break;
            buffer_printf(out, "\n%*s< ", (int)(layout.margin + layout.ranks + layout.doing), "");
            column = strlen("< ");
        } else if (column > 0) {
            buffer_add_text(out, " < ");
            column += strlen(" < ");
        }
        column += text_add_printable(out, buffer_text(&name), layout.frames - column);
    }
    buffer_free(&name);
}

static const char *name_ranks(const struct rank_group *group, struct buffer *name)
{
    name->size = 0;
    hang_name_ranks(group->ranks.at, group->ranks.count, name);
    if (name->size > RANKS_WIDTH_MAX) {
        name->size = 0;
        buffer_printf(name, "%zu ranks, from %d", group->ranks.count, group->ranks.at[0]);
    }
    return buffer_text(name);
}

void rank_stacks_add_text(const struct hang *hang, size_t margin, size_t width, struct buffer *out)
{
    size_t shown = MIN(hang->groups.count, GROUPS_SHOWN_MAX), left_out = 0;
    struct layout layout = {.margin = margin};
    struct buffer name = {0};

    for (size_t i = 0; i < shown; i++) {
        layout.ranks = MAX(layout.ranks, strlen(name_ranks(&hang->groups.at[i], &name)) + 2);
        layout.doing =
            MAX(layout.doing, MIN(text_width(hang->groups.at[i].doing), DOING_WIDTH_MAX) + 2);
    }
    layout.frames = MAX(width, margin + layout.ranks + layout.doing + 20) - margin - layout.ranks -
                    layout.doing;
    for (size_t i = 0; i < shown; i++) {
        const struct rank_group *group = &hang->groups.at[i];
        buffer_printf(out, "%*s%-*s", (int)margin, "", (int)layout.ranks, name_ranks(group, &name));
        size_t doing = text_add_printable(out, group->doing, DOING_WIDTH_MAX);
        buffer_printf(out, "%*s", group->stack ? (int)(layout.doing - doing) : 0, "");
        add_frames(hang, group, layout, out);
        buffer_add_char(out, '\n');
    }
    for (size_t i = shown; i < hang->groups.count; i++)
        left_out += hang->groups.at[i].ranks.count;
    if (left_out > 0)
        buffer_printf(out, "%*sand %zu more, whose stacks --json lists\n", (int)margin, "",
                      left_out);
    buffer_free(&name);
}

json_object *rank_stacks_json(const struct hang *hang)
{
    json_object *list = json_object_new_array();

    FOR_EACH(group, hang->groups) {
        json_object *entry = put(list, NULL, json_object_new_object());
        json_object *ranks = put(entry, "ranks", json_object_new_array());
        FOR_EACH(rank, group->ranks)
            put_count(ranks, NULL, *rank);
        put_flag(entry, "culprit", group->is_culprit);
        put_text(entry, "doing", group->doing);
        json_object *frames = put(entry, "frames", json_object_new_array());
        struct stack_frame frame;
        for (uint32_t stack = group->stack; stack; stack = frame.caller) {
            frame = stacks_get(&hang->stacks, stack);
            json_object *each = put(frames, NULL, json_object_new_object());
            put_text(each, "function", frame.function);
            put_text(each, "file", frame.file);
            put_count(each, "line", frame.line);
        }
    }
    return list;
}
