#include "analysis/account/sites.h"

#include <string.h>

#include "base/text.h"

/* What a frame adds to a site. Working that out takes many comparisons, so it is done once. */
struct frame_facts {
    bool is_known;
    bool is_command; /* its file is "<string>", as for python -c, but also for generated code */
    unsigned traits;
    enum code_origin origin;
    struct site_line line; /* its `callee` is what to call this frame, as another's callee */
};

/* A site, with what its descendants need to know. */
struct growing_site {
    struct site site;
    bool own_is_innermost, deep_is_innermost; /* so the next frame is its callee */
    bool is_empty;                            /* it is the root of whole stacks */
};

static uint32_t add_site(struct sites *sites, const struct site *site)
{
    uint32_t fields[sizeof *site / sizeof(uint32_t)];
    uint64_t hash = 1;

    memcpy(fields, site, sizeof fields);
    for (size_t i = 0; i < LENGTH(fields); i++)
        hash = map_mix(hash, fields[i] + (i << 32));
    const int64_t *known = map_find(&sites->by_hash, hash);
    if (known || sites->list.count == SITES_MAX)
        return known ? (uint32_t)*known : UNKNOWN_SITE;
    *map_get_or_add(&sites->by_hash, hash) = (int64_t)sites->list.count;
    ARRAY_PUSH(sites->list, *site);
    return (uint32_t)sites->list.count - 1;
}

void sites_init(struct sites *sites)
{
    names_add(&sites->texts, "");
    add_site(sites, &(struct site){0});
}

void sites_free(struct sites *sites)
{
    free(sites->list.at);
    map_free(&sites->by_hash);
    names_free(&sites->texts);
}

static uint32_t add_text(struct sites *sites, const char *text)
{
    char valid[1024];

    TEXT_COPY(valid, text);
    return names_add(&sites->texts, valid);
}

static struct frame_facts describe_frame(struct sites *sites, const struct stack_frame *frame)
{
    struct frame_facts facts = {true, text_equal(frame->file, "<string>"),
                                source_line_traits(frame), .origin = source_line_origin(frame)};
    struct buffer name = {0};

    source_line_name_callee(frame, &name);
    facts.line = (struct site_line){add_text(sites, frame->file), add_text(sites, frame->function),
                                    frame->line, add_text(sites, buffer_text(&name))};
    buffer_free(&name);
    return facts;
}

static void enter_frame(struct growing_site *grown, const struct frame_facts *frame)
{
    struct site *site = &grown->site;
    struct site_line line = frame->line;
    bool is_own = frame->origin == CODE_OWN ||
                  (frame->is_command && (grown->is_empty || site->own.file == line.file));

    line.callee = 0;
    site->own.callee = grown->own_is_innermost ? frame->line.callee : site->own.callee;
    site->deep.callee = grown->deep_is_innermost ? frame->line.callee : site->deep.callee;
    grown->own_is_innermost = is_own;
    grown->deep_is_innermost = is_own || frame->origin == CODE_PACKAGE;
    grown->is_empty = false;
    site->own = grown->own_is_innermost ? line : site->own;
    site->deep = grown->deep_is_innermost ? line : site->deep;
    site->operator_name = grown->deep_is_innermost ? 0 : site->operator_name;
    site->traits = (site->traits & ~FRAME_WAITS) | frame->traits;
}

/* NVTX carries PyTorch's operators as ranges. */
static void enter_name(struct sites *sites, struct site *site, const struct event_name *name)
{
    const char *backward = text_after(name->text, "autograd::engine::evaluate_function: ");
    enum event_role role = name->table < EVENT_KINDS ? event_kinds[name->table].role : ROLE_RANGE;

    if (role == ROLE_CALL) {
        site->call = site->call ? site->call : add_text(sites, name->text);
    } else if (role == ROLE_OPERATOR || backward || text_after(name->text, "aten::")) {
        if (!site->operator_name)
            site->operator_name = add_text(sites, backward ? backward : name->text);
    } else {
        site->range = add_text(sites, name->text);
        site->operator_name = site->call = 0;
    }
}

static void enter_state(struct site *site, enum thread_state state)
{
    site->state = state;
    site->traits = (site->traits & ~FRAME_WAITS) | thread_state_is_blocked(state) * FRAME_WAITS;
}

/* The frames outside a child process's start are its parent's. nvcc gives each kernel a host
 * function of the same name, whose line is the kernel's own and not the launch's. */
static struct growing_site *grow_stacks(struct sites *sites, const struct stack_table *stacks)
{
    struct growing_site *grown = memory_new((stacks->frames.count + 1) * sizeof *grown);

    grown[0].is_empty = true;
    for (uint32_t at = 1; at <= stacks->frames.count; at++) {
        struct stack_frame frame = stacks_get(stacks, at);
        struct frame_facts facts = describe_frame(sites, &frame);
        uint32_t caller = facts.traits & FRAME_STARTS_CHILD ? 0 : frame.caller;
        if (caller && facts.traits & FRAME_KERNEL_STUB &&
            !(grown[caller].site.traits & FRAME_KERNEL_STUB))
            caller = stacks_get(stacks, caller).caller;
        grown[at] = grown[caller];
        enter_frame(&grown[at], &facts);
    }
    return grown;
}

/* A stack is whole, so it replaces the frames of the context that it is in. */
static void enter_stack(struct growing_site *grown, const struct growing_site *stack)
{
    struct site outer = grown->site;

    *grown = *stack;
    grown->site.range = outer.range;
    grown->site.operator_name = outer.operator_name;
    grown->site.traits |= FRAME_IN_STACK;
}

/* Enters the innermost function that was open at both calls, and so throughout. */
static void enter_between(struct growing_site *grown, const struct growing_site *of_stacks,
                          const struct stack_table *stacks, uint32_t before, uint32_t after)
{
    struct stack_frame first[STACK_DEPTH_MAX], second[STACK_DEPTH_MAX];
    size_t depths[] = {stacks_unwind(stacks, before, first), stacks_unwind(stacks, after, second)};
    uint32_t state = grown->site.state;
    size_t shared = 0;

    while (shared < MIN(depths[0], depths[1]) && first[shared].caller == second[shared].caller &&
           first[shared].function == second[shared].function &&
           first[shared].file == second[shared].file)
        shared++;
    struct site earlier = of_stacks[shared < depths[0] ? first[shared].caller : before].site;
    enter_stack(grown, &of_stacks[shared < depths[1] ? second[shared].caller : after]);
    grown->site.own.callee = grown->site.deep.callee = 0;
    grown->site.line_before = earlier.own.file ? earlier.own.line : earlier.deep.line;
    enter_state(&grown->site, state);
}

struct unit_walk {
    struct sites *sites;
    const struct hosts *hosts;
    const struct timeline_tables *tables;
    const struct growing_site *of_stacks;
    struct frame_facts *frames; /* by name */
};

static void enter_event(const struct unit_walk *walk, struct growing_site *grown, uint32_t number)
{
    const struct event_name *name = &walk->tables->names.list.at[number];
    uint32_t stack = number < walk->hosts->frames.count ? walk->hosts->frames.at[number] : 0;

    if (stack && !walk->frames[number].is_known) {
        struct stack_frame frame = stacks_get(&walk->tables->stacks, stack);
        walk->frames[number] = describe_frame(walk->sites, &frame);
    }
    if (stack)
        enter_frame(grown, &walk->frames[number]);
    else if (name->table != EVENT_PYTHON)
        enter_name(walk->sites, &grown->site, name);
}

static void enter_node(const struct unit_walk *walk, struct growing_site *grown,
                       struct range_node node)
{
    uint32_t number = context_number(node.name), mark = node.name - number;

    if (mark == CONTEXT_STACK)
        enter_stack(grown, &walk->of_stacks[number]);
    else if (mark == CONTEXT_STATE)
        enter_state(&grown->site, number);
    else if (mark == CONTEXT_BEFORE)
        enter_between(grown, walk->of_stacks, &walk->tables->stacks,
                      context_number(walk->hosts->contexts.nodes.at[node.parent].name), number);
    else if (mark != CONTEXT_AFTER)
        enter_event(walk, grown, number);
}

static uint32_t *number_contexts(const struct unit_walk *walk)
{
    struct sites *sites = walk->sites;
    size_t count = walk->hosts->contexts.nodes.count;
    struct growing_site *grown = memory_new(count * sizeof *grown);
    struct site profiler = {.range = add_text(sites, "the profiler itself"),
                            .traits = FRAME_PROFILES};
    uint32_t *numbers = memory_new(count * sizeof *numbers);

    grown[NO_RANGES].is_empty = true;
    numbers[CONTEXT_STARTING] =
        add_site(sites, &(struct site){.range = add_text(sites, "the start of a process")});
    for (size_t at = CONTEXT_STARTING + 1; at < count; at++) {
        struct range_node node = walk->hosts->contexts.nodes.at[at];
        grown[at] = grown[node.parent];
        enter_node(walk, &grown[at], node);
        numbers[at] =
            add_site(sites, grown[at].site.traits & FRAME_PROFILES ? &profiler : &grown[at].site);
    }
    free(grown);
    return numbers;
}

struct unit_sites sites_add_unit(struct sites *sites, const struct hosts *hosts,
                                 const struct timeline_tables *tables)
{
    size_t stacks = tables->stacks.frames.count + 1;
    struct growing_site *of_stacks = grow_stacks(sites, &tables->stacks);
    struct unit_walk walk = {sites, hosts, tables, of_stacks,
                             memory_new((hosts->frames.count + 1) * sizeof *walk.frames)};
    struct unit_sites found = {number_contexts(&walk), memory_new(stacks * sizeof(uint32_t))};

    for (size_t at = 1; at < stacks; at++)
        found.of_stacks[at] = add_site(sites, &of_stacks[at].site);
    free(of_stacks);
    free(walk.frames);
    return found;
}

uint32_t sites_in_state(struct sites *sites, uint32_t site, enum thread_state state)
{
    struct site sampled = sites->list.at[site];

    enter_state(&sampled, state);
    return add_site(sites, &sampled);
}
