#include "report/comparison/row_sentences.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/symbol.h"
#include "base/units.h"

enum { NAME_WIDTH = 72 };

/* A row is worth a sentence if it changed by this share of its table's larger total. */
#define NOTABLE_SHARE 0.01

/* A mean moves by less than this when a trace's end cuts a call or two short. */
#define SPEED_CHANGE_MIN 0.05

struct draft {
    const char *label; /* of the next sentence */
    const char *noun;
    const struct row_changes *changes;
    int wanted; /* rows of each sort: with slower or faster calls, and with more or fewer */
    struct buffer line;
    struct paragraphs *out;
};

static void end_sentence(struct draft *draft)
{
    /* A name that was cut ends in dots already. */
    if (draft->line.data[draft->line.size - 1] != '.')
        buffer_add_char(&draft->line, '.');
    paragraphs_add(draft->out, draft->label, &draft->line);
    draft->label = "";
}

/* A function's parameters are left out, and so are template arguments that do not fit. */
static void add_name(const struct row_change *change, struct buffer *out)
{
    struct buffer name = {0};

    symbol_add_short(&name, change->name, NAME_WIDTH);
    const char *text = buffer_text(&name);
    size_t length = strcspn(text, "<(");
    if (length == 0 || length == name.size || text[length - 1] == ' ' ||
        (text[length] == '<' && text[name.size - 1] != '.'))
        buffer_add_text(out, text);
    else
        buffer_printf(out, "%.*s%s", (int)length, text, text[length] == '<' ? "<...>" : "");
    buffer_free(&name);
}

static bool is_notable(const struct row_changes *changes, int64_t time)
{
    return fabs((double)time) >
           NOTABLE_SHARE * (double)MAX(changes->totals[BEFORE], changes->totals[AFTER]);
}

static double mean(const struct row_figures *figures)
{
    return (double)figures->time / (double)figures->count;
}

static bool speed_changed(const struct row_change *change, double by_share)
{
    double before = mean(&change->on[BEFORE]);
    return fabs(mean(&change->on[AFTER]) - before) > by_share * before;
}

static void add_speed(const struct row_change *change, struct buffer *out)
{
    double before = mean(&change->on[BEFORE]), after = mean(&change->on[AFTER]);

    if (after < before)
        buffer_printf(out, " takes %.0f%% less time a call", MIN(100 * (1 - after / before), 99));
    else if (after < 2 * before)
        buffer_printf(out, " is %.0f%% slower a call", 100 * (after / before - 1));
    else if (before > 0)
        buffer_printf(out, " takes %.1f times as long a call", after / before);
    else
        buffer_add_text(out, " is slower a call");
    buffer_printf(out, " (%s, then %s)", units_span(before).text, units_span(after).text);
}

static void add_count(const struct row_change *change, struct buffer *out)
{
    int64_t before = change->on[BEFORE].count, after = change->on[AFTER].count;

    buffer_printf(out, " has %s calls (%" PRId64 ", then %" PRId64 ")",
                  after < before ? "fewer" : "more", before, after);
}

static void add_change(struct draft *draft, const struct row_change *change)
{
    struct buffer *line = &draft->line;

    add_name(change, line);
    if (!speed_changed(change, SPEED_CHANGE_MIN)) {
        add_count(change, line);
        buffer_printf(line, " at %sthe same %s each", speed_changed(change, 0.01) ? "about " : "",
                      units_span(mean(&change->on[AFTER])).text);
    } else if (llabs(change->from_count) > llabs(change->from_speed)) {
        add_count(change, line);
        buffer_add_text(line, ", and");
        add_speed(change, line);
    } else {
        add_speed(change, line);
        if (change->on[BEFORE].count != change->on[AFTER].count) {
            buffer_add_text(line, ", and");
            add_count(change, line);
        }
    }
    end_sentence(draft);
}

/* The part of a row's change that may be told in words; 0 for a name that one job lacks. */
static int64_t part(const struct row_change *change, bool of_speed)
{
    if (!change->on[BEFORE].count || !change->on[AFTER].count)
        return 0;
    return llabs(!of_speed                                 ? change->from_count
                 : speed_changed(change, SPEED_CHANGE_MIN) ? change->from_speed
                                                           : 0);
}

/* Marks the `wanted` rows with the largest notable parts. */
static void choose(const struct row_changes *changes, bool of_speed, int wanted, bool *is_chosen)
{
    for (; wanted > 0; wanted--) {
        int64_t largest = 0;
        size_t place = 0;
        for (size_t i = 0; i < changes->list.count; i++) {
            int64_t time = is_chosen[i] ? 0 : part(&changes->list.at[i], of_speed);
            place = time > largest ? i : place;
            largest = MAX(largest, time);
        }
        if (is_notable(changes, largest))
            is_chosen[place] = true;
    }
}

/* The names that only one job has are told together. Another GPU or library version renames many
 * kernels, and one of those alone explains nothing. */
static void add_unmatched(struct draft *draft, enum side side)
{
    const struct row_change *largest = NULL;
    size_t count = 0;
    int64_t time = 0;

    FOR_EACH(change, draft->changes->list) {
        if (change->on[side == AFTER ? BEFORE : AFTER].count)
            continue;
        largest = largest ? largest : change;
        count++;
        add_saturating(&time, change->on[side].time);
    }
    if (!largest || !is_notable(draft->changes, time))
        return;
    if (count == 1)
        add_name(largest, &draft->line);
    else
        buffer_printf(&draft->line, "%zu %ss", count, draft->noun);
    buffer_printf(&draft->line, " %s %s (%s)", count == 1 ? "is" : "are",
                  side == AFTER ? "new" : "gone", units_span((double)time).text);
    if (count > 1) {
        buffer_add_text(&draft->line, "; the largest is ");
        add_name(largest, &draft->line);
    }
    end_sentence(draft);
}

static void add_paragraph(const struct diff *diff, struct draft draft)
{
    const struct row_changes *changes = draft.changes;
    bool *is_chosen = memory_new(changes->list.count + 1);

    choose(changes, true, draft.wanted, is_chosen);
    /* With more or less work every count changes, and one example is enough. */
    choose(changes, false, diff_work_differs(diff) ? 1 : draft.wanted, is_chosen);
    for (size_t i = 0; i < changes->list.count; i++) {
        if (is_chosen[i])
            add_change(&draft, &changes->list.at[i]);
    }
    add_unmatched(&draft, BEFORE);
    add_unmatched(&draft, AFTER);
    buffer_free(&draft.line);
    free(is_chosen);
}

/* Work that a graph launches has no operator, and would seem to be gone. */
static bool operators_cover_kernels(const struct diff *diff, enum side side)
{
    return diff->operators.totals[side] >= diff->kernels.totals[side] / 4 * 3;
}

void row_sentences_add(const struct diff *diff, struct paragraphs *out)
{
    size_t count = out->list.count;

    if (operators_cover_kernels(diff, BEFORE) && operators_cover_kernels(diff, AFTER))
        add_paragraph(diff, (struct draft){"Ops", "operator", &diff->operators, 2, .out = out});
    /* After the operators, their kernels say much the same again. */
    add_paragraph(diff, (struct draft){"Kernels", "kernel", &diff->kernels,
                                       out->list.count > count ? 1 : 2, .out = out});
}
