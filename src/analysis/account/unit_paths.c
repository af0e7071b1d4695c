#include "analysis/account/unit_paths.h"

#include "analysis/stats/sums.h"
#include "base/symbol.h"
#include "base/text.h"

/* Past these, a new path counts towards the part of it that is known. */
enum { LAUNCH_TOTALS_MAX = 1 << 18, PATH_BYTES_MAX = 64 << 20 };

void launch_totals_add(struct launch_totals *totals, const struct launch *launch,
                       const struct slice *operation)
{
    struct launch_total total = {launch->ranges, launch->stack, launch->operator_name,
                                 .name = operation->name};
    uint64_t key = map_mix(map_mix(1, (uint64_t)total.ranges << 32 | total.stack),
                           (uint64_t)total.operator_name << 32 | total.name);

    if (totals->list.count >= LAUNCH_TOTALS_MAX && !map_find(&totals->by_key, key)) {
        total = (struct launch_total){.operator_name = NO_NAME, .name = operation->name};
        key = operation->name;
    }
    int64_t *index = map_get_or_add(&totals->by_key, key);
    if (!*index) {
        ARRAY_PUSH(totals->list, total);
        *index = (int64_t)totals->list.count;
    }
    add_saturating(&totals->list.at[*index - 1].time, operation->end - operation->start);
}

void launch_totals_free(struct launch_totals *totals)
{
    free(totals->list.at);
    map_free(&totals->by_key);
}

/* PyTorch numbers a module's instances, as in "nn.Module: Block_7", which would divide a graph into
 * a copy for each layer. */
static uint32_t enter_frame(struct call_paths *paths, uint32_t path, struct stack_frame frame)
{
    const char *number =
        text_after(frame.function, "nn.Module: ") ? strrchr(frame.function, '_') : NULL;
    char folded[256];

    if (number && text_to_integer(number + 1, &(int64_t){0})) {
        TEXT_FORMAT(folded, "%.*s", (int)(number - frame.function), frame.function);
        frame.function = folded;
    }
    frame.caller = path;
    return stacks_size(&paths->stacks) < PATH_BYTES_MAX ? stacks_add(&paths->stacks, frame) : path;
}

static uint32_t enter_name(struct call_paths *paths, uint32_t path, const char *name)
{
    return enter_frame(paths, path, (struct stack_frame){0, -1, name, ""});
}

static uint32_t enter_stack(struct call_paths *paths, uint32_t path,
                            const struct stack_table *stacks, uint32_t stack)
{
    struct stack_frame frames[STACK_DEPTH_MAX];

    for (size_t i = 0, depth = stacks_unwind(stacks, stack, frames); i < depth; i++)
        path = enter_frame(paths, path, frames[i]);
    return path;
}

static uint32_t enter_state(struct call_paths *paths, uint32_t path, enum thread_state state)
{
    char words[64];

    TEXT_FORMAT(words, "(%s)", thread_states[state].words);
    return path && state == THREAD_COMPUTING ? path : enter_name(paths, path, words);
}

/* A step would only divide a graph into as many copies. A range that is an operator comes later,
 * under the stack. */
static uint32_t *paths_of_ranges(struct call_paths *paths, const struct timeline_tables *tables)
{
    uint32_t *found = memory_new(tables->ranges.nodes.count * sizeof *found);

    for (size_t at = NO_RANGES + 1; at < tables->ranges.nodes.count; at++) {
        struct range_node node = tables->ranges.nodes.at[at];
        const struct event_name *name = &tables->names.list.at[node.name];
        found[at] =
            activity_is_step(name->activity) || symbol_is_operator(name->text)
                ? found[node.parent]
                : enter_name(paths, found[node.parent], tables->names.list.at[name->folded].text);
    }
    return found;
}

void unit_paths_add_launches(struct call_paths *paths, const struct launch_totals *launches,
                             const struct timeline_tables *tables)
{
    uint32_t *of_ranges = paths_of_ranges(paths, tables);

    FOR_EACH(total, launches->list) {
        uint32_t path = enter_stack(paths, of_ranges[total->ranges], &tables->stacks, total->stack);
        if (total->operator_name != NO_NAME)
            path = enter_name(paths, path, tables->names.list.at[total->operator_name].text);
        call_paths_add(paths, enter_name(paths, path, tables->names.list.at[total->name].text),
                       PATH_GPU, total->time);
    }
    free(of_ranges);
}

void unit_paths_add_samples(struct call_paths *paths, const struct thread_samples *samples,
                            const struct timeline_tables *tables)
{
    FOR_EACH(total, samples->totals) {
        uint32_t path = total->stack ? enter_stack(paths, 0, &tables->stacks, total->stack)
                                     : enter_name(paths, 0, "(no stack)");
        path = enter_state(paths, path, total->state);
        call_paths_add(paths, path, PATH_IDLE, total->blamed);
        call_paths_add(paths, path, PATH_CPU,
                       thread_state_is_on_cpu(total->state) ? total->time : 0);
    }
}

/* Between two calls, only the functions that were open at both are known to be open. */
static uint32_t enter_between(struct call_paths *paths, uint32_t path,
                              const struct stack_table *stacks, uint32_t before, uint32_t after)
{
    struct stack_frame first[STACK_DEPTH_MAX], second[STACK_DEPTH_MAX];
    size_t depths[] = {stacks_unwind(stacks, before, first), stacks_unwind(stacks, after, second)};

    for (size_t i = 0; i < MIN(depths[0], depths[1]) && first[i].caller == second[i].caller &&
                       first[i].function == second[i].function && first[i].file == second[i].file;
         i++) {
        second[i].line = first[i].line == second[i].line ? second[i].line : -1;
        path = enter_frame(paths, path, second[i]);
    }
    return enter_name(paths, path, "(between two calls)");
}

static uint32_t enter_context(struct call_paths *paths, uint32_t path, const struct hosts *hosts,
                              const struct timeline_tables *tables, struct range_node node)
{
    uint32_t number = context_number(node.name), mark = node.name - number;

    if (mark == CONTEXT_STACK)
        return enter_stack(paths, path, &tables->stacks, number);
    if (mark == CONTEXT_STATE)
        return enter_state(paths, path, number);
    if (mark == CONTEXT_BEFORE)
        return enter_between(paths, path, &tables->stacks,
                             context_number(hosts->contexts.nodes.at[node.parent].name), number);
    if (mark == CONTEXT_AFTER)
        return path;
    uint32_t frame = number < hosts->frames.count ? hosts->frames.at[number] : 0;
    return frame ? enter_frame(paths, path, stacks_get(&tables->stacks, frame))
                 : enter_name(paths, path, tables->names.list.at[number].text);
}

uint32_t *unit_paths_of_contexts(struct call_paths *paths, const struct hosts *hosts,
                                 const struct timeline_tables *tables)
{
    uint32_t *found = memory_new(hosts->contexts.nodes.count * sizeof *found);

    for (size_t at = CONTEXT_STARTING + 1; at < hosts->contexts.nodes.count; at++) {
        struct range_node node = hosts->contexts.nodes.at[at];
        found[at] = enter_context(paths, found[node.parent], hosts, tables, node);
    }
    found[NO_RANGES] = enter_name(paths, 0, "(nothing that was traced)");
    found[CONTEXT_STARTING] = enter_name(paths, 0, "(the start of a process)");
    return found;
}
