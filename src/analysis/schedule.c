#include "analysis/schedule.h"

#include <stdatomic.h>

#include "analysis/unit.h"
#include "base/parallel.h"

/* All sorters together may use the first amount, and any one of them the second. */
enum { SORT_BYTES = 256 << 20, SORT_BYTES_EACH = 32 << 20 };

struct round {
    struct schedule *schedule;
    struct sort_memory *memory;
    ARRAY(struct unit) units;
    bool is_first;

    /* These are for the first round, in which unit N is file N. */
    atomic_bool files_share;
    struct map first_file_on_gpu; /* plus one */
    int *joined; /* a union-find forest: an earlier file that shares a GPU, or the file itself */
};

static int first_of_unit(int *joined, int file)
{
    while (joined[file] != file)
        file = joined[file] = joined[joined[file]];
    return file;
}

static void find_sharing(struct round *round, int file)
{
    FOR_EACH(gpu, round->units.at[file].gpus) {
        int64_t *first = map_get_or_add(&round->first_file_on_gpu, (uint64_t)*gpu);
        if (*first == 0) {
            *first = file + 1;
            continue;
        }
        int a = first_of_unit(round->joined, (int)*first - 1),
            b = first_of_unit(round->joined, file);
        round->joined[MAX(a, b)] = MIN(a, b);
        round->files_share = true;
    }
}

static bool read_unit(void *context, size_t index, struct error *error)
{
    struct round *round = context;
    struct schedule *schedule = round->schedule;

    return unit_read(&round->units.at[index], schedule->producer,
                     round->files_share ? NULL : schedule->totals, round->memory, error);
}

static bool combine_unit(void *context, size_t index, struct error *error)
{
    struct round *round = context;
    struct schedule *schedule = round->schedule;
    struct unit *unit = &round->units.at[index];

    if (round->is_first) {
        FOR_EACH(fact, unit->facts)
            sink_fact(schedule->facts, fact);
        find_sharing(round, (int)index);
    }
    bool combined = round->files_share || unit_combine(unit, &schedule->names, schedule->totals,
                                                       &schedule->context, error);
    unit_clear(unit);
    return combined;
}

/* Makes the units from `joined`, runs them, and frees them. */
static bool run_round(struct round *round, size_t files, struct error *error)
{
    struct schedule *schedule = round->schedule;
    size_t *unit_of = memory_new(files * sizeof *unit_of);

    for (int file = 0; (size_t)file < files; file++) {
        int first = first_of_unit(round->joined, file);
        unit_of[file] = first == file ? round->units.count : unit_of[first];
        if (first == file)
            ARRAY_PUSH(round->units, (struct unit){.history = schedule->context.history});
        ARRAY_PUSH(round->units.at[unit_of[file]].files, file);
    }
    free(unit_of);

    size_t threads = MAX(MIN(schedule->threads, round->units.count), 1);
    round->memory = sort_memory_new(MIN(SORT_BYTES, threads * SORT_BYTES_EACH), threads);
    bool done = parallel_run(
        &(struct parallel_job){round->units.count, threads, round, read_unit, combine_unit}, error);
    FOR_EACH(unit, round->units) {
        unit_clear(unit);
        free(unit->files.at);
    }
    round->units.count = 0;
    sort_memory_free(round->memory);
    return done;
}

static void start_totals(struct schedule *schedule)
{
    schedule_free(schedule);
    schedule->names = (struct event_names){0};
    schedule->totals = passes_new_totals(&schedule->context);
}

bool schedule_run(struct schedule *schedule, struct error *error)
{
    size_t files =
        schedule->producer->has_events ? schedule->context.result->telemetry.jobs.count : 0;
    struct round round = {schedule, .is_first = true, .joined = memory_new(files * sizeof(int))};

    for (int file = 0; (size_t)file < files; file++)
        round.joined[file] = file;
    start_totals(schedule);
    bool done = run_round(&round, files, error);
    if (done && round.files_share) {
        round.is_first = false;
        round.files_share = false;
        start_totals(schedule);
        done = run_round(&round, files, error);
    }
    free(round.units.at);
    free(round.joined);
    map_free(&round.first_file_on_gpu);
    return done;
}

void schedule_free(struct schedule *schedule)
{
    passes_free(schedule->totals);
    event_names_free(&schedule->names);
}
