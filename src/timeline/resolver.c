#include "timeline/resolver.h"

#include <string.h>

#include "timeline/correlation.h"
#include "timeline/nesting.h"

enum {
    BATCH_SLICES = 256,
    LONGEST_WAIT = 8192, /* slices after an operation, within which its launch must come */
    CAPACITY = 2 * LONGEST_WAIT,
};

/* A slice's position counts all the slices before it, from 1. */
struct resolver {
    struct timeline_tables *tables;
    void (*take)(void *context, const struct slices *slices);
    void *context;
    struct nesting nesting;
    struct correlation correlation;

    /* The slices from `head` to `tail` are held. */
    size_t head, tail;
    uint64_t first_position; /* of slices[0] */
    struct slice *slices;
    struct relations *relations;
    /* For an operation that waits: the position of the previous one that waits for the same launch.
     */
    uint64_t *previous_waiting;
    uint16_t operations[CAPACITY]; /* of the batch that is being passed on */
};

struct resolver *resolver_new(struct timeline_tables *tables,
                              void (*take)(void *context, const struct slices *slices),
                              void *context)
{
    struct resolver *resolver = memory_new(sizeof *resolver);

    resolver->tables = tables;
    resolver->take = take;
    resolver->context = context;
    resolver->first_position = 1;
    /* Not zeroed, so that the pages past the first batch are touched only if they are needed. */
    resolver->slices = memory_checked(malloc(CAPACITY * sizeof *resolver->slices));
    resolver->relations = memory_checked(malloc(CAPACITY * sizeof *resolver->relations));
    resolver->previous_waiting = memory_checked(malloc(CAPACITY * sizeof(uint64_t)));
    return resolver;
}

/* A batch holds slices of one sort. */
static int sort_of(const struct slice *slice)
{
    return slice->role == ROLE_STACK_SAMPLE ? 1 : slice_is_outside(slice) ? 2 : 0;
}

static void pass_on_until(struct resolver *resolver, size_t end)
{
    while (resolver->head < end) {
        struct slices slices = {0,
                                resolver->slices + resolver->head,
                                resolver->relations + resolver->head,
                                resolver->tables,
                                {resolver->operations, 0}};
        int sort = sort_of(slices.at);
        for (size_t most = end - resolver->head;
             slices.count < most && sort_of(&slices.at[slices.count]) == sort; slices.count++) {
            resolver->operations[slices.operations.count] = (uint16_t)slices.count;
            slices.operations.count += slices.at[slices.count].role == ROLE_GPU_OPERATION;
        }
        resolver->take(resolver->context, &slices);
        resolver->head += slices.count;
    }
}

static bool still_waits(const struct resolver *resolver, size_t at)
{
    return resolver->slices[at].role == ROLE_GPU_OPERATION && resolver->slices[at].correlation &&
           resolver->relations[at].launch.track == TRACK_ABSENT &&
           resolver->tail - at < LONGEST_WAIT;
}

static void pass_on_resolved(struct resolver *resolver)
{
    size_t end = resolver->head;

    while (end < resolver->tail && !still_waits(resolver, end))
        end++;
    pass_on_until(resolver, end);

    size_t held = resolver->tail - end;
    if (held >= BATCH_SLICES && resolver->tail + BATCH_SLICES <= CAPACITY)
        return;
    memmove(resolver->slices, resolver->slices + end, held * sizeof *resolver->slices);
    memmove(resolver->relations, resolver->relations + end, held * sizeof *resolver->relations);
    memmove(resolver->previous_waiting, resolver->previous_waiting + end, held * sizeof(uint64_t));
    resolver->first_position += end;
    resolver->head = 0;
    resolver->tail = held;
}

static void add_launch(struct resolver *resolver, const struct slice *call)
{
    struct timeline_tables *tables = resolver->tables;
    struct launch launch = nesting_describe_launch(&resolver->nesting, tables, call);

    /* What is open where it was moved to is not what it was made in. */
    if (slice_is_outside(call))
        launch = (struct launch){launch.start, launch.end, launch.track, .operator_name = NO_NAME,
                                 .stack = call->stack};
    uint64_t waiting = correlation_add_launch(
        &resolver->correlation, &tables->tracks.list.at[call->track], call->correlation, &launch,
        tables->names.list.at[call->name].launches_many);

    while (waiting >= resolver->first_position + resolver->head) {
        size_t at = waiting - resolver->first_position;
        resolver->relations[at].launch = launch;
        waiting = resolver->previous_waiting[at];
    }
}

static void add_operation(struct resolver *resolver, size_t at)
{
    const struct slice *operation = &resolver->slices[at];

    resolver->previous_waiting[at] = resolver->first_position + at;
    const struct launch *launch = correlation_find_launch(
        &resolver->correlation, &resolver->tables->tracks.list.at[operation->track],
        operation->correlation, &resolver->previous_waiting[at]);
    if (launch)
        resolver->relations[at].launch = *launch;
}

void resolver_add(struct resolver *resolver, const struct slice *slice)
{
    size_t at = resolver->tail++;
    struct relations *relations = &resolver->relations[at];

    resolver->slices[at] = *slice;
    *relations = (struct relations){NO_NAME, 0, NO_LAUNCH};
    if (slice->role == ROLE_GPU_OPERATION) {
        if (slice->correlation)
            add_operation(resolver, at);
    } else if (slice->role == ROLE_STACK_SAMPLE) {
        nesting_add_sample(&resolver->nesting, resolver->tables, slice);
    } else if (slice->role != ROLE_MESSAGE && slice->role != ROLE_CONTEXT) {
        const struct slice *call =
            nesting_add(&resolver->nesting, resolver->tables, slice, relations);
        if (call)
            add_launch(resolver, call);
    }
    if ((resolver->first_position + at) % BATCH_SLICES == 0)
        pass_on_resolved(resolver);
}

void resolver_finish(struct resolver *resolver)
{
    pass_on_until(resolver, resolver->tail);
}

void resolver_free(struct resolver *resolver)
{
    nesting_free(&resolver->nesting);
    correlation_free(&resolver->correlation);
    free(resolver->slices);
    free(resolver->relations);
    free(resolver->previous_waiting);
    free(resolver);
}
