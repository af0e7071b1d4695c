#include "timeline/timeline.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "timeline/resolver.h"

/* What one of a batch's names became, for events of one kind. */
struct name_memo {
    uint32_t number;
    uint32_t kind;      /* plus one, so that a zeroed memo matches no event */
    uint32_t arguments; /* that the name holds, or 0 */
};

struct timeline {
    struct timeline_tables tables;
    struct sorter *sorter;
    struct resolver *resolver;

    /* Looking things up for every event would cost more than all the rest. */
    ARRAY(struct name_memo) names;
    ARRAY(uint32_t) arguments, stacks; /* by the batch's numbers */
    uint32_t last_tracks[EVENT_KINDS]; /* of the last event of each kind, or TRACK_ABSENT */
};

static void release(void *resolver, const struct slice *slice)
{
    resolver_add(resolver, slice);
}

struct timeline *timeline_new(const struct timeline_options *options)
{
    struct timeline *timeline = memory_new(sizeof *timeline);

    timeline->tables.ranges = range_tree_new();
    timeline->resolver = resolver_new(&timeline->tables, options->take, options->context);
    timeline->sorter = sorter_new(&(struct sorter_options){
        options->method, options->memory, &timeline->tables, release, timeline->resolver});
    timeline_begin_file(timeline, 0);
    return timeline;
}

void timeline_begin_file(struct timeline *timeline, int file)
{
    tracks_begin_file(&timeline->tables.tracks, file);
    for (int kind = 0; kind < EVENT_KINDS; kind++)
        timeline->last_tracks[kind] = TRACK_ABSENT;
}

/* emit_nvtx writes an operator's shapes into its range's name, from which a full table would lose
 * them: "aten::mm, op_id = 2, sizes = [[2, 3], [3, 4]], input_op_ids = [(0,0), (1,0)]". */
static uint32_t add_sizes(struct argument_table *table, const char *name)
{
    static const char key[] = ", sizes = ";
    const char *sizes = strstr(name, key);

    if (!sizes || arguments_size(table) >= TIMELINE_TABLE_BYTES_MAX)
        return 0;
    sizes += strlen(key);
    size_t length = strspn(sizes, "[]0123456789, ");
    while (length > 0 && sizes[length - 1] != ']')
        length--;
    char *dims = memory_checked(strndup(sizes, length));
    uint32_t list = arguments_add(
        table,
        (struct argument_list){1, &(struct argument){"Input Dims", ARGUMENT_TEXT, .text = dims}});
    free(dims);
    return list;
}

static struct name_memo find_name(struct timeline *timeline, const struct events *events,
                                  const struct event *event)
{
    struct event_names *names = &timeline->tables.names;
    struct name_memo *memo = &timeline->names.at[event->name];

    if (memo->kind == event->kind + 1U)
        return *memo;
    uint32_t number = event_names_add(names, event_names_table_of(event->kind),
                                      events->names[event->name], event->end - event->start);
    struct name_memo found = {number, event->kind + 1U, 0};
    if (event->kind == EVENT_RANGE)
        found.arguments = add_sizes(&timeline->tables.arguments, events->names[event->name]);
    /* A name that a full table refused is offered again with each of its events. */
    const struct event_name *folded = &names->list.at[names->list.at[number].folded];
    if (!names->tables[folded->table].overflowed || strcmp(folded->text, OTHER_NAME) != 0)
        *memo = found;
    return found;
}

static uint32_t find_track(struct timeline *timeline, const struct event *event)
{
    struct tracks *tracks = &timeline->tables.tracks;
    uint32_t *last = &timeline->last_tracks[event->kind];
    struct track id = event_track(event);

    if (*last == TRACK_ABSENT || !track_equal(tracks->list.at[*last].id, id))
        *last = tracks_add(tracks, id);
    return *last;
}

static uint32_t find_arguments(struct timeline *timeline, const struct events *events,
                               uint32_t list)
{
    struct argument_table *table = &timeline->tables.arguments;

    ARRAY_EXTEND(timeline->arguments, list);
    uint32_t *number = &timeline->arguments.at[list];
    if (!*number && arguments_size(table) < TIMELINE_TABLE_BYTES_MAX)
        *number = arguments_copy(table, events->arguments, list);
    return *number;
}

static uint32_t find_stack(struct timeline *timeline, const struct events *events, uint32_t stack)
{
    struct stack_table *table = &timeline->tables.stacks;

    ARRAY_EXTEND(timeline->stacks, stack);
    uint32_t *number = &timeline->stacks.at[stack];
    if (!*number && stacks_size(table) < TIMELINE_TABLE_BYTES_MAX)
        *number = stacks_copy(table, events->stacks, stack);
    return *number;
}

/* Payloads seldom repeat, and would soon fill the table of arguments. So a slice holds its own. */
static double find_payload(const struct events *events, const struct event *event)
{
    struct argument_list list = arguments_get(events->arguments, event->arguments);

    if (list.count != 1 || list.at->type == ARGUMENT_TEXT ||
        strcmp(list.at->key, ARGUMENT_PAYLOAD) != 0)
        return NAN;
    return list.at->type == ARGUMENT_REAL ? list.at->real : (double)list.at->integer;
}

static void add_event(struct timeline *timeline, const struct events *events,
                      const struct event *event)
{
    struct slice *slice = sorter_add(timeline->sorter);
    enum event_role role = event_kinds[event->kind].role;
    struct name_memo name = find_name(timeline, events, event);
    bool is_nvtx = role == ROLE_RANGE || role == ROLE_MARK;
    double payload = is_nvtx && event->arguments ? find_payload(events, event) : NAN;

    slice->start = event->start;
    slice->end = event->end;
    slice->bytes = event->bytes;
    slice->name = name.number;
    slice->track = find_track(timeline, event);
    slice->correlation = event->correlation;
    slice->arguments = event->arguments && isnan(payload)
                           ? find_arguments(timeline, events, event->arguments)
                           : name.arguments;
    slice->stack = event->stack ? find_stack(timeline, events, event->stack) : 0;
    slice->kind = (uint8_t)event->kind;
    slice->role = (uint8_t)role;
    slice->flags = event->flags;
    memcpy(slice->detail, event->detail, sizeof slice->detail);

    if (is_nvtx)
        slice->nvtx.payload = payload;
    if (role == ROLE_CONTEXT)
        slice->context.device = event->device;
    if (role != ROLE_RANGE) {
        slice->flags &= (uint16_t) ~(EVENT_OPENS | EVENT_CLOSES);
    } else if (slice->flags & EVENT_OPENS) {
        slice->flags &= (uint16_t)~EVENT_CLOSES;
        slice->end = TIME_MAX;
    }
}

void timeline_add(struct timeline *timeline, const struct events *events)
{
    if (timeline_gave_up(timeline))
        return;
    ARRAY_RESERVE(timeline->names, events->name_count);
    memset(timeline->names.at, 0, events->name_count * sizeof *timeline->names.at);
    FOR_EACH(number, timeline->arguments)
        *number = 0;
    FOR_EACH(number, timeline->stacks)
        *number = 0;
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event_role(event) != ROLE_STATUS)
            add_event(timeline, events, event);
    }
}

bool timeline_finish(struct timeline *timeline, struct error *error)
{
    bool sorted = sorter_finish(timeline->sorter, error);

    resolver_finish(timeline->resolver);
    return sorted;
}

bool timeline_gave_up(const struct timeline *timeline)
{
    return sorter_gave_up(timeline->sorter);
}

const struct timeline_tables *timeline_tables(const struct timeline *timeline)
{
    return &timeline->tables;
}

void timeline_free(struct timeline *timeline)
{
    sorter_free(timeline->sorter);
    resolver_free(timeline->resolver);
    event_names_free(&timeline->tables.names);
    tracks_free(&timeline->tables.tracks);
    range_tree_free(&timeline->tables.ranges);
    arguments_free(&timeline->tables.arguments);
    stacks_free(&timeline->tables.stacks);
    free(timeline->names.at);
    free(timeline->arguments.at);
    free(timeline->stacks.at);
    free(timeline);
}
