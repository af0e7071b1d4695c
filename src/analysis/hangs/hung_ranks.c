#include "analysis/hangs/hung_ranks.h"

#include "analysis/source_line.h"
#include "base/text.h"

static const char *keep(struct hang *hang, const char *text)
{
    char valid[1024];

    TEXT_COPY(valid, text);
    uint32_t number = names_add(&hang->texts, valid);
    return hang->texts.list.at[number];
}

/* Ranks that wait in one call are sampled all over its library, and should still be folded. */
static uint32_t copy_program_frames(struct hang *hang, const struct stack_table *from,
                                    uint32_t stack)
{
    struct stack_frame frames[STACK_DEPTH_MAX];
    size_t depth = stacks_unwind(from, stack, frames), last = depth;
    uint32_t copy = 0;

    for (size_t i = 0; i < depth; i++)
        last = source_line_origin(&frames[i]) <= CODE_PACKAGE ? i : last;
    for (size_t i = 0; i < MIN(last + 2, depth); i++) {
        if (i < last && last < depth && source_line_origin(&frames[i]) > CODE_PACKAGE)
            continue;
        copy = stacks_add(&hang->stacks,
                          (struct stack_frame){copy, frames[i].line, keep(hang, frames[i].function),
                                               keep(hang, frames[i].file)});
    }
    return copy;
}

/* The innermost frame of the program's own code, or else of a package's. */
static struct place find_line(struct hang *hang, uint32_t stack)
{
    struct stack_frame frames[STACK_DEPTH_MAX];
    size_t depth = stacks_unwind(&hang->stacks, stack, frames), chosen = depth;
    enum code_origin best = CODE_PACKAGE;
    struct buffer text = {0};

    for (size_t i = 0; i < depth; i++) {
        enum code_origin origin = source_line_origin(&frames[i]);
        chosen = origin <= best ? i : chosen;
        best = MIN(best, origin);
    }
    if (chosen == depth)
        return (struct place){0};
    const struct stack_frame *frame = &frames[chosen];
    buffer_printf(&text, "%s (%s", frame->function, text_basename(frame->file));
    if (frame->line >= 0)
        buffer_printf(&text, ":%d", frame->line);
    buffer_add_char(&text, ')');
    struct place line = {keep(hang, frame->function),    keep(hang, frame->file),
                         keep(hang, frame->function),    frame->line,
                         keep(hang, buffer_text(&text)), .share = 1};
    buffer_free(&text);
    return line;
}

/* A rank that died at once after a call has no later sample. */
static struct thread_place find_place(const struct standing_rank *rank)
{
    const struct process_progress *process = rank->process;
    bool has_rested = rank->standing == STANDING_STUCK && process->rest.time > rank->since;
    struct thread_place place = has_rested ? process->rest : process->latest;
    bool is_dead = rank->standing == STANDING_DEAD;

    if (place.time - 10 * MILLISECOND <= process->call.time && process->call.stack)
        place = process->call;
    if ((is_dead || process->is_stopped) && process_progress_has_open_call(process))
        place = (struct thread_place){.stack = process->pending.at[0].stack};
    place.state = process->is_stopped && !is_dead ? THREAD_STOPPED : place.state;
    return place;
}

static void describe_wait(struct hang *hang, struct hung_rank *hung, const struct reason *reason)
{
    const struct operation *transfer = &reason->transfer;
    bool is_request = transfer->flags & EVENT_COLLECTIVE && !transfer->is_call;

    hung->call = keep(hang, reason->call.name);
    hung->transfer = is_request ? keep(hang, transfer->name) : NULL;
    hung->flags = transfer->flags & (EVENT_SENDS | EVENT_RECEIVES | EVENT_COLLECTIVE);
    hung->peer = hung->flags ? transfer->peer : -1;
    hung->tag = hung->flags ? transfer->tag : -1;
    hung->communicator = hung->flags ? transfer->communicator : -1;
    hung->bytes = reason->is_nccl && hung->flags ? transfer->bytes : -1;
}

struct hung_rank hung_rank_describe(struct hang *hang, const struct standing_rank *rank,
                                    const struct reason *reason)
{
    const struct job *job = &rank->file->job;
    struct thread_place place = rank->process ? find_place(rank) : (struct thread_place){0};
    struct hung_rank hung = {
        .pid = rank->process ? rank->process->pid : job->pid,
        .host = keep(hang, job->host),
        .since = rank->since,
        .awaited = -1,
        .state = reason ? THREAD_UNSAMPLED : place.state,
        .is_dead = rank->standing == STANDING_DEAD,
        .was_seen_to_end = rank->ended,
        .exit_code = job->rank >= 0 ? job->exit_code : -1,
    };

    if (reason)
        describe_wait(hang, &hung, reason);
    hung.stack = copy_program_frames(
        hang, &rank->file->stacks, reason && reason->call.stack ? reason->call.stack : place.stack);
    hung.line = find_line(hang, hung.stack);
    hung.line.state = hung.state;
    return hung;
}

static const char *describe_doing(struct hang *hang, const struct hung_rank *rank)
{
    char text[80];

    TEXT_FORMAT(text, "%s%s", rank->call ? "in " : "",
                rank->call      ? rank->call
                : rank->is_dead ? "dead"
                : rank->state   ? thread_states[rank->state].words
                                : "outside MPI");
    return keep(hang, text);
}

static int compare_groups(const void *a, const void *b)
{
    const struct rank_group *x = a, *y = b;

    if (x->is_culprit != y->is_culprit)
        return y->is_culprit - x->is_culprit;
    if (x->ranks.count != y->ranks.count)
        return x->ranks.count < y->ranks.count ? 1 : -1;
    return x->ranks.at[0] - y->ranks.at[0];
}

void hung_ranks_fold(struct hang *hang)
{
    struct map places = {0}; /* in the groups, plus one */

    FOR_EACH(rank, hang->ranks) {
        const char *doing = describe_doing(hang, rank);
        int64_t *place =
            map_get_or_add(&places, map_mix(text_hash(rank->is_culprit, doing), rank->stack));
        if (*place == 0) {
            ARRAY_PUSH(hang->groups,
                       (struct rank_group){
                           .is_culprit = rank->is_culprit, doing, rank->stack, rank->line});
            *place = (int64_t)hang->groups.count;
        }
        ARRAY_PUSH(hang->groups.at[*place - 1].ranks, rank->rank);
    }
    if (hang->groups.at)
        qsort(hang->groups.at, hang->groups.count, sizeof *hang->groups.at, compare_groups);
    map_free(&places);
}
