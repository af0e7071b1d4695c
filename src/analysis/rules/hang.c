/* The rules about ranks that were still waiting for each other at the recording's end. */
#include <string.h>

#include "analysis/rules/rule.h"
#include "base/text.h"
#include "base/units.h"

enum { CYCLE_STEPS_MAX = 3, CALLS_NAMED_MAX = 3 };

typedef bool rank_test(const struct hung_rank *rank, const struct hung_rank *like);

static bool is_culprit(const struct hung_rank *rank, const struct hung_rank *like)
{
    (void)like;
    return rank->is_culprit;
}

static bool is_in_same_call(const struct hung_rank *rank, const struct hung_rank *like)
{
    return rank->awaited >= 0 && text_equal(rank->call, like->call) && rank->flags == like->flags &&
           rank->tag == like->tag && rank->communicator == like->communicator &&
           rank->bytes == like->bytes && rank->is_culprit == like->is_culprit &&
           (!(rank->flags & EVENT_COLLECTIVE) || rank->peer == like->peer);
}

/* Appends "ranks 0-2 and 5", and returns how many they are. */
static size_t name_ranks(const struct hang *hang, rank_test *test, const struct hung_rank *like,
                         struct buffer *out)
{
    ARRAY(int) ranks = {0};
    bool begins_sentence = out->size == 0 || (out->size > 1 && out->data[out->size - 2] == '.');
    size_t start = out->size;

    FOR_EACH(rank, hang->ranks) {
        if (test(rank, like))
            ARRAY_PUSH(ranks, rank->rank);
    }
    hang_name_ranks(ranks.at, ranks.count, out);
    if (begins_sentence)
        out->data[start] = 'R';
    free(ranks.at);
    return ranks.count;
}

static const struct hung_rank *first_culprit(const struct hang *hang)
{
    const struct hung_rank *first = hang->ranks.at;

    FOR_EACH(rank, hang->ranks) {
        if (rank->is_culprit &&
            (!first->is_culprit || (rank->is_dead && rank->since < first->since)))
            first = rank;
    }
    return first;
}

/* Of those that wait for a culprit directly, the one that began first. MPI_Finalize, or a call
 * whose peers are unknown, says least. */
static const struct hung_rank *first_victim(const struct hang *hang)
{
    const struct hung_rank *first = NULL;

    FOR_EACH(rank, hang->ranks) {
        if (rank->awaited < 0)
            continue;
        if (!first || (!rank->flags != !first->flags ? rank->flags : rank->since < first->since))
            first = rank;
    }
    return first;
}

static struct quantity waited(const struct hang *hang, const struct hung_rank *rank)
{
    return units_duration(hang->when.end - rank->since);
}

/* Appends "MPI_Wait for an MPI_Iallreduce", or "MPI_Recv for a message with tag 7". */
static void name_call(const struct hung_rank *rank, struct buffer *out)
{
    buffer_add_text(out, rank->call);
    if (rank->transfer)
        buffer_printf(out, " for an %s", rank->transfer);
    if (rank->flags & EVENT_RECEIVES)
        buffer_add_text(out, " for a message");
    else if (rank->flags & EVENT_SENDS)
        buffer_add_text(out, " to deliver a message");
    if (rank->flags & (EVENT_SENDS | EVENT_RECEIVES) && rank->tag >= 0)
        buffer_printf(out, " with tag %d", rank->tag);
}

static void add_line(const struct hung_rank *rank, const char *lead, struct buffer *out)
{
    if (rank->line.file)
        buffer_printf(out, "%s%s", lead, rank->line.description);
}

/* Appends "Ranks 0 and 1 have waited 12 s in MPI_Barrier". */
static void describe_victims(const struct hang *hang, const struct hung_rank *victim,
                             struct buffer *out)
{
    size_t count = name_ranks(hang, is_in_same_call, victim, out);

    buffer_printf(out, " %s %s in ",
                  hang->is_over ? "waited"
                  : count > 1   ? "have waited"
                                : "has waited",
                  waited(hang, victim).text);
    name_call(victim, out);
}

static void describe_death(const struct hang *hang, const struct hung_rank *dead,
                           struct buffer *out)
{
    enum { SIGNALLED = 128, SIGNALS = 64 };

    if (!dead->was_seen_to_end)
        buffer_add_text(out, "stopped recording, as when it is killed or its host fails");
    else if (dead->exit_code > SIGNALLED && dead->exit_code <= SIGNALLED + SIGNALS)
        buffer_printf(out, "died of signal %d (%s)", dead->exit_code - SIGNALLED,
                      strsignal(dead->exit_code - SIGNALLED));
    else if (dead->exit_code >= 0)
        buffer_printf(out, "exited with status %d", dead->exit_code);
    else
        buffer_add_text(out, "died or exited");
    buffer_printf(out, ", %s %s.", waited(hang, dead).text, hang->is_over ? "before them" : "ago");
    add_line(dead, " It was last seen in ", out);
    buffer_add_text(out, dead->line.file ? "." : "");
}

static void describe_absence(const struct hang *hang, struct finding *finding)
{
    const struct hung_rank *culprit = first_culprit(hang), *victim = first_victim(hang);
    struct buffer *out = &finding->message;
    const char *is = hang->is_over ? "was" : "is";

    describe_victims(hang, victim, out);
    bool names_a_thing = victim->transfer || victim->flags & (EVENT_SENDS | EVENT_RECEIVES);
    buffer_add_text(out, names_a_thing ? ", held up by " : " for ");
    name_ranks(hang, is_culprit, NULL, out);
    buffer_printf(out, ". Rank %d%s%s ", culprit->rank, *culprit->host ? " on " : "",
                  culprit->host);
    if (hang->kind == HANG_DIED) {
        describe_death(hang, culprit, out);
        return;
    }
    if (hang->kind == HANG_AT_WORK)
        buffer_printf(out, "%s still at work", is);
    else if (!culprit->state)
        buffer_printf(out, "never came, and %s using no CPU", is);
    else
        buffer_printf(out, "never came: it %s %s", is,
                      thread_state_is_blocked(culprit->state) ? thread_states[culprit->state].words
                                                              : "doing next to nothing");
    add_line(culprit, " in ", out);
    buffer_add_char(out, '.');
}

/* Names what sets the collective apart from another of the same name. */
static void name_collective(const struct hung_rank *rank, const struct hung_rank *other,
                            struct buffer *out)
{
    name_call(rank, out);
    if (!other)
        return;
    if (rank->communicator != other->communicator)
        buffer_printf(out, " on communicator %d", rank->communicator);
    else if (rank->peer != other->peer)
        buffer_printf(out, " with root %d", rank->peer);
    else if (rank->bytes != other->bytes)
        buffer_printf(out, " of %s", units_bytes((double)rank->bytes).text);
    else if (rank->tag != other->tag)
        buffer_printf(out, ", as collective number %d", rank->tag);
}

static void describe_mismatch(const struct hang *hang, struct finding *finding)
{
    const struct hung_rank *calls[CALLS_NAMED_MAX] = {first_culprit(hang)};
    struct buffer *out = &finding->message;
    size_t count = 1;

    FOR_EACH(rank, hang->ranks) {
        bool is_new = rank->awaited >= 0 && count < CALLS_NAMED_MAX;
        for (size_t i = 0; i < count; i++)
            is_new &= !is_in_same_call(rank, calls[i]);
        if (is_new)
            calls[count++] = rank;
    }
    buffer_printf(
        out, "The ranks %s %s in different collectives: ", hang->is_over ? "waited" : "have waited",
        units_duration(hang->when.end - hang->when.start).text);
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, i > 0 ? "; " : "");
        name_ranks(hang, is_in_same_call, calls[i], out);
        buffer_add_text(out, " in ");
        const struct hung_rank *namesake = NULL;
        for (size_t j = 0; j < count && !namesake; j++)
            namesake = j != i && text_equal(calls[j]->call, calls[i]->call) ? calls[j] : NULL;
        name_collective(calls[i], namesake, out);
        add_line(calls[i], ", from ", out);
    }
    buffer_add_char(out, '.');
}

static int compare_rank(const void *number, const void *rank)
{
    return *(const int *)number - ((const struct hung_rank *)rank)->rank;
}

static void describe_cycle(const struct hang *hang, struct finding *finding)
{
    const struct hung_rank *steps[CYCLE_STEPS_MAX], *rank = first_culprit(hang);
    struct buffer *out = &finding->message;
    size_t count = 0;
    bool is_closed = false;

    name_ranks(hang, is_culprit, NULL, out);
    buffer_printf(out, " %s %s for each other, in a cycle: ",
                  hang->is_over              ? "waited"
                  : finding->ranks.count > 1 ? "have waited"
                                             : "has waited",
                  units_duration(hang->when.end - hang->when.start).text);
    while (rank && !is_closed && count < CYCLE_STEPS_MAX) {
        bool is_any = rank->flags & EVENT_RECEIVES && rank->peer < 0;
        buffer_printf(out, "%srank %d in ", count > 0 ? "; " : "", rank->rank);
        name_call(rank, out);
        buffer_add_text(out, rank->flags & EVENT_RECEIVES ? " from "
                             : rank->flags & EVENT_SENDS  ? " to "
                                                          : " for ");
        if (is_any)
            buffer_add_text(out, "any rank");
        else
            buffer_printf(out, "rank %d", rank->awaited);
        if (count == 0)
            add_line(rank, ", in ", out);
        steps[count++] = rank;
        rank = is_any ? NULL
                      : bsearch(&rank->awaited, hang->ranks.at, hang->ranks.count, sizeof *rank,
                                compare_rank);
        for (size_t i = 0; i < count; i++)
            is_closed |= rank == steps[i];
    }
    buffer_add_text(out, is_closed || count == finding->ranks.count ? "." : "; and so on.");
}

static const struct {
    void (*describe)(const struct hang *hang, struct finding *finding);
    const char *name;     /* in JSON */
    const char *headline; /* what the culprits did */
    const char *fix;
} kinds[] = {
    [HANG_LATE] = {describe_absence, "late", "never came",
                   "Find what the late rank is blocked on at that line, and give that wait a "
                   "time limit."},
    [HANG_DIED] = {describe_absence, "died", "died",
                   "Read that rank's output and its host's log for why it ended. Have the launcher "
                   "end the job when a rank does, as srun --kill-on-bad-exit will."},
    [HANG_MISMATCH] = {describe_mismatch, "mismatch", "went into a different collective",
                       "Make every rank call the same collectives in the same order. Look for a "
                       "branch or a loop count that depends on the rank or its data."},
    [HANG_CYCLE] = {describe_cycle, "cycle", "cannot go on, in a deadlock",
                    "Have one of them send first, or post the receives with MPI_Irecv, or use "
                    "MPI_Sendrecv. Check that the ranks and tags of both ends agree."},
    [HANG_AT_WORK] = {describe_absence, NULL, NULL,
                      "Share that work among the ranks. If it should have been over by then, look "
                      "for an endless loop at that line."},
};

static void add_culprits(const struct hang *hang, struct finding *finding)
{
    FOR_EACH(rank, hang->ranks) {
        if (rank->is_culprit)
            ARRAY_PUSH(finding->ranks, rank->rank);
        if (rank->is_culprit && rank->pid >= 0)
            ARRAY_PUSH(finding->pids, rank->pid);
    }
    FOR_EACH(group, hang->groups) {
        if (!group->is_culprit || !group->line.file || finding->where.count == PLACES_MAX)
            continue;
        finding->where.at[finding->where.count] = group->line;
        finding->where.at[finding->where.count++].share =
            (double)group->ranks.count / (double)finding->ranks.count;
    }
}

static void report(struct rule_context *context)
{
    const struct result *result = context->result;
    const struct hang *hang = &result->hang;
    struct finding finding = rule_new_finding(context);
    double seconds = clock_seconds(hang->when.end - hang->when.start);

    add_culprits(hang, &finding);
    kinds[hang->kind].describe(hang, &finding);
    buffer_add_text(&finding.fix, kinds[hang->kind].fix);
    if (kinds[hang->kind].headline) {
        buffer_printf(&finding.headline,
                      "The job %s %s: ", hang->is_over ? "hung for its last" : "has hung for",
                      units_duration(hang->when.end - hang->when.start).text);
        name_ranks(hang, is_culprit, NULL, &finding.headline);
        buffer_printf(&finding.headline, " %s.", kinds[hang->kind].headline);
    }
    /* A GPU that waits in NCCL draws more than its idle power, so its energy is left out. */
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job)
            rule_add_idle_gpu(&finding, *gpu, seconds);
    }
    finding.lost_joules = 0;
    finding.when = hang->when;
    finding.kind = kinds[hang->kind].name;
    finding.shows_stacks = true;
    rule_add_evidence(&finding, "waited_s", seconds);
    rule_fire(context, &finding);
}

void rule_hang(struct rule_context *context)
{
    if (hang_is_found(&context->result->hang))
        report(context);
}

void rule_rank_at_work(struct rule_context *context)
{
    if (context->result->hang.kind == HANG_AT_WORK)
        report(context);
}
