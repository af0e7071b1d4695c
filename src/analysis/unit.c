#include "analysis/unit.h"

#include <string.h>

#include "analysis/job_history.h"
#include "base/text.h"

struct unit_sink {
    struct sink sink;
    struct unit *unit;
    struct map known_gpus;
    int last_gpu;
    struct sink *progress; /* of the file that is being read; or NULL */
};

/* Facts come again with every batch, so like ones are kept as one. */
static bool absorb_fact(struct fact *known, const struct fact *fact)
{
    if (known->kind != fact->kind)
        return false;
    if (fact->kind == FACT_NOTE)
        return text_equal(known->note.text, fact->note.text);
    if (fact->kind == FACT_PROCESS)
        return known->process.device == fact->process.device;
    add_saturating(&known->loss.events, fact->loss.events);
    add_saturating(&known->loss.blocks, fact->loss.blocks);
    return true;
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct unit *unit = ((struct unit_sink *)sink)->unit;

    if (fact->kind != FACT_NOTE && fact->kind != FACT_PROCESS && fact->kind != FACT_LOSS)
        return;
    FOR_EACH(known, unit->facts) {
        if (absorb_fact(known, fact))
            return;
    }
    ARRAY_PUSH(unit->facts, *fact);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct unit_sink *reader = (struct unit_sink *)sink;

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event->device < 0 || event->device == reader->last_gpu || !event_is_on_gpu(event))
            continue;
        reader->last_gpu = event->device;
        if ((*map_get_or_add(&reader->known_gpus, (uint64_t)event->device))++ == 0)
            ARRAY_PUSH(reader->unit->gpus, event->device);
    }
    if (reader->progress)
        sink_events(reader->progress, events);
    if (reader->unit->timeline)
        timeline_add(reader->unit->timeline, events);
}

static void take_slices(void *context, const struct slices *slices)
{
    struct unit *unit = context;

    ARRAY_EXTEND(unit->time_by_name, slices->tables->names.list.count - 1);
    for (const struct slice *slice = slices->at; slice < slices->at + slices->count; slice++) {
        if (!(slice->flags & EVENT_OPENS))
            add_saturating(&unit->time_by_name.at[slice->name], slice->end - slice->start);
    }
    passes_take(unit->partials, slices);
}

static bool play(struct unit *unit, struct producer *producer, struct error *error)
{
    struct unit_sink reader = {{.fact = take_fact, .events = take_events}, unit, .last_gpu = -1};
    bool played = true;

    for (size_t i = 0; played && i < unit->files.count; i++) {
        if (unit->timeline)
            timeline_begin_file(unit->timeline, unit->files.at[i]);
        reader.progress =
            unit->timeline ? job_history_read_events(unit->history, unit->files.at[i]) : NULL;
        played = producer->play_events(producer, unit->files.at[i], &reader.sink, error);
    }
    map_free(&reader.known_gpus);
    return played;
}

static bool read_sorted(struct unit *unit, struct producer *producer,
                        const struct pass_states *totals, struct timeline_options options,
                        struct error *error)
{
    options.take = take_slices;
    options.context = unit;
    unit_clear(unit);
    unit->partials = passes_new_partials(totals);
    unit->timeline = timeline_new(&options);
    return play(unit, producer, error) && timeline_finish(unit->timeline, error);
}

bool unit_read(struct unit *unit, struct producer *producer, const struct pass_states *totals,
               struct sort_memory *memory, struct error *error)
{
    struct timeline_options in_window = {.method = SORT_IN_WINDOW, .memory = memory},
                            externally = {.method = SORT_EXTERNALLY, .memory = memory};

    if (!totals)
        return play(unit, producer, error);
    /* Several files are played one after another, so their events are far from being in time order.
     */
    if (unit->files.count > 1)
        return read_sorted(unit, producer, totals, externally, error);
    return read_sorted(unit, producer, totals, in_window, error) &&
           (!timeline_gave_up(unit->timeline) ||
            read_sorted(unit, producer, totals, externally, error));
}

static int compare_names(const void *a, const void *b, void *list)
{
    const struct event_name *x = (const struct event_name *)list + *(const uint32_t *)a,
                            *y = (const struct event_name *)list + *(const uint32_t *)b;

    return x->table != y->table ? y->table - x->table : strcmp(x->text, y->text);
}

/* Returns the job's number for each of the unit's names, for free(). New names are added in sorted
 * order, so the job's numbers do not depend on the order of the input. */
static uint32_t *add_names(struct unit *unit, struct event_names *names)
{
    const struct event_names *own = &timeline_tables(unit->timeline)->names;
    uint32_t *numbers = memory_new(own->list.count * sizeof *numbers);
    ARRAY(uint32_t) fresh = {0};

    ARRAY_RESERVE(fresh, 1);
    ARRAY_EXTEND(unit->time_by_name, own->list.count);
    for (uint32_t i = 0; i < own->list.count; i++) {
        const struct event_name *name = &own->list.at[i];
        if (name->folded != i)
            add_saturating(&unit->time_by_name.at[name->folded], unit->time_by_name.at[i]);
        numbers[i] = event_names_find(names, name->table, name->text);
        if (numbers[i] == NO_NAME)
            ARRAY_PUSH(fresh, i);
    }
    qsort_r(fresh.at, fresh.count, sizeof *fresh.at, compare_names, own->list.at);
    FOR_EACH(i, fresh)
        numbers[*i] = event_names_add(names, own->list.at[*i].table, own->list.at[*i].text,
                                      unit->time_by_name.at[*i]);
    for (int table = 0; table < NAME_TABLES; table++)
        names->tables[table].overflowed |= own->tables[table].overflowed;
    free(fresh.at);
    return numbers;
}

bool unit_combine(struct unit *unit, struct event_names *names, struct pass_states *totals,
                  const struct pass_context *context, struct error *error)
{
    uint32_t *numbers = add_names(unit, names);
    bool combined = passes_combine(totals, unit->partials,
                                   &(struct unit_view){timeline_tables(unit->timeline), numbers},
                                   context, error);

    free(numbers);
    return combined;
}

void unit_clear(struct unit *unit)
{
    if (unit->timeline)
        timeline_free(unit->timeline);
    passes_free(unit->partials);
    free(unit->gpus.at);
    free(unit->facts.at);
    free(unit->time_by_name.at);
    *unit = (struct unit){.files = unit->files, .history = unit->history};
}
