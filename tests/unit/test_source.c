/* Random jobs are read whole, and then in other ways that must agree with that. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/batch.h"
#include "model/device.h"
#include "source/source.h"
#include "store/writer.h"
#include "unit.h"

#define START (1700000000 * SECOND)
#define TICK (10 * SECOND)

enum { RANKS = 4, GPUS = 2, TICKS = 40, DEPTH_MAX = 6, JOBS = 20, SPANS = 10 };

static char folder[] = "source-XXXXXX";

struct recorder {
    struct batch batch;
    int rank;
    int64_t ranges; /* so far */
    size_t depth;
    struct event open[DEPTH_MAX];
};

static void add_event(struct recorder *recorder, struct event event, unsigned flags)
{
    event.pid = event.track = 100 + recorder->rank;
    event.flags = (uint16_t)flags;
    batch_add(&recorder->batch, &event, event.kind == EVENT_RANGE ? "range" : "work", NULL);
}

/* A range is told from the others by its `bytes`. */
static void record_events(struct recorder *recorder, int64_t time)
{
    struct event kernel = event_make(EVENT_KERNEL, time, time + random_below(3 * TICK));
    struct event range = event_make(EVENT_RANGE, time, time);
    int64_t choice = random_below(8);

    kernel.device = recorder->rank % GPUS;
    range.bytes = recorder->ranges++;
    if (choice == 0 && recorder->depth < DEPTH_MAX) {
        add_event(recorder, recorder->open[recorder->depth++] = range, EVENT_OPENS);
    } else if (choice == 1 && recorder->depth > 0) {
        recorder->open[--recorder->depth].end = time;
        add_event(recorder, recorder->open[recorder->depth], EVENT_CLOSES);
    } else if (choice == 2) {
        range.start = MAX(time - random_below(3 * TICK), START);
        add_event(recorder, range, 0);
    } else {
        add_event(recorder, kernel, 0);
    }
}

static void record_samples(struct sink *sink, int64_t time)
{
    for (int gpu = 0; gpu < GPUS; gpu++) {
        int64_t value = 1000 + random_below(1000);
        sink_samples(sink, &(struct samples){.device = gpu,
                                             .ticks = true,
                                             .width = 1,
                                             .metric = {METRIC_POWER},
                                             .rows = 1,
                                             .time = &time,
                                             .value = &value});
    }
}

static void define(struct sink *sink, int rank)
{
    struct job job = fact_new(FACT_JOB).job;

    job.mode = JOB_PROFILE;
    job.start = START;
    job.rank = rank;
    job.ranks = RANKS;
    TEXT_COPY(job.id, "job");
    TEXT_FORMAT(job.host, "node%d", rank / 3);
    sink_job(sink, &job);
    for (int gpu = 0; gpu < GPUS; gpu++) {
        struct device device = device_new(DEVICE_GPU, VENDOR_NVIDIA, gpu);
        device.id = gpu;
        TEXT_COPY(device.host, job.host);
        sink_device(sink, &device);
    }
}

/* The last rank's clock is off by seconds, and drifts. Half of the ranks are killed. */
static void record_rank(struct output *output, int rank)
{
    struct sink *sink = store_writer_new(output);
    struct recorder recorder = {.batch.sink = sink, .rank = rank};
    int64_t skew = rank == RANKS - 1 ? random_below(4 * TICK) : 0, time = START;
    int64_t drift = skew ? random_below(MILLISECOND) : 0, ticks = TICKS - random_below(TICKS / 2);

    define(sink, rank);
    for (int64_t tick = 0; tick < ticks; tick++) {
        time = START + skew + tick * (TICK + drift);
        record_samples(sink, time);
        sink_fact(sink,
                  &(struct fact){.kind = FACT_COLLECTIVE, .collective = {tick, time, time + 1000}});
        for (int i = 0; i < 4; i++)
            record_events(&recorder, time += random_below(TICK / 4));
        batch_deliver(&recorder.batch);
        sink_flush(sink);
    }
    bool killed = random_below(2);
    while (!killed && recorder.depth > 0) {
        recorder.open[--recorder.depth].end = time;
        add_event(&recorder, recorder.open[recorder.depth], EVENT_CLOSES | EVENT_UNFINISHED);
    }
    batch_deliver(&recorder.batch);
    if (!killed)
        sink_fact(sink, &(struct fact){.kind = FACT_END});
    store_writer_close(sink);
    batch_free(&recorder.batch);
}

struct path {
    char text[64];
};

static struct path path_of(int rank)
{
    struct path path;

    TEXT_FORMAT(path.text, "%s/%d.gpuwhy", folder, rank);
    return path;
}

static void remove_job(void)
{
    for (int rank = 0; rank < RANKS; rank++)
        unlink(path_of(rank).text);
}

/* With `joined`, all ranks are parts of one file. */
static void record_job(bool joined)
{
    struct output output;

    remove_job();
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank == 0 || !joined)
            output_open(&output, path_of(rank).text);
        record_rank(&output, rank);
        if (rank == RANKS - 1 || !joined)
            output_close(&output);
    }
}

struct sample {
    int64_t device, time, value;
};

/* A sink that keeps what it is given. */
struct kept {
    struct sink sink;
    ARRAY(struct event) events;
    ARRAY(struct sample) samples;
    int files, damage_notes;
    int64_t lost_blocks;
    unsigned used_by_peers; /* a bit for each device */
};

static void keep_fact(struct sink *sink, const struct fact *fact)
{
    struct kept *kept = (struct kept *)sink;

    if (fact->kind == FACT_JOB)
        kept->files = fact->job.source + 1;
    if (fact->kind == FACT_PROCESS && fact->process.owner == OWNER_PEER)
        kept->used_by_peers |= 1U << fact->process.device;
    kept->damage_notes += fact->kind == FACT_NOTE && text_equal(fact->note.code, "damaged");
    kept->lost_blocks += fact->kind == FACT_LOSS ? fact->loss.blocks : 0;
}

static void keep_samples(struct sink *sink, const struct samples *samples)
{
    struct kept *kept = (struct kept *)sink;

    for (size_t row = 0; row < samples->rows; row++)
        ARRAY_PUSH(kept->samples,
                   (struct sample){samples->device, samples->time[row], samples->value[row]});
}

static void keep_events(struct sink *sink, const struct events *events)
{
    struct kept *kept = (struct kept *)sink;

    for (size_t i = 0; i < events->count; i++)
        ARRAY_PUSH(kept->events, events->at[i]);
}

static struct kept read_job(struct selection selection, bool in_two_steps)
{
    struct kept kept = {
        .sink = {.fact = keep_fact, .samples = keep_samples, .events = keep_events}};
    struct error error;
    struct source *source = source_open(&(char *){folder}, 1, &(struct source_options){0}, &error);

    assert_true(source && source_select(source, selection, &error));
    struct producer *producer = source_producer(source);
    assert_true(in_two_steps ? producer->play_samples(producer, &kept.sink, &error)
                             : source_replay(source, &kept.sink, &error));
    for (int file = 0; in_two_steps && file < kept.files; file++)
        assert_true(producer->play_events(producer, file, &kept.sink, &error));
    source_close(source);
    return kept;
}

static void free_kept(struct kept *kept)
{
    free(kept->events.at);
    free(kept->samples.at);
}

/* Frees both. */
static void assert_same(struct kept got, struct kept expected)
{
    assert_int_equal(got.samples.count, expected.samples.count);
    assert_memory_equal(got.samples.at, expected.samples.at,
                        got.samples.count * sizeof *got.samples.at);
    assert_int_equal(got.events.count, expected.events.count);
    for (size_t i = 0; i < got.events.count && i < expected.events.count; i++) {
        const struct event *a = &got.events.at[i], *b = &expected.events.at[i];
        assert_true(a->start == b->start && a->end == b->end && a->flags == b->flags &&
                    a->bytes == b->bytes && a->rank == b->rank && a->device == b->device);
    }
    assert_int_equal(got.lost_blocks, expected.lost_blocks);
    assert_int_equal(got.damage_notes, expected.damage_notes);
    free_kept(&got);
    free_kept(&expected);
}

static bool closes_later(const struct kept *all, const struct event *opening)
{
    FOR_EACH(event, all->events) {
        if (event->flags & EVENT_CLOSES && event->rank == opening->rank &&
            event->bytes == opening->bytes)
            return true;
    }
    return false;
}

static struct kept filter_span(const struct kept *all, int64_t from, int64_t to)
{
    struct kept kept = {0};

    FOR_EACH(sample, all->samples) {
        if (sample->time >= from && sample->time <= to)
            ARRAY_PUSH(kept.samples, *sample);
    }
    FOR_EACH(original, all->events) {
        struct event event = *original;
        bool is_open = event.flags & EVENT_OPENS ? !closes_later(all, &event) : event.end > from;
        if (event.kind == EVENT_RANGE && event.start < from && is_open) {
            event.start = from;
            event.end = event.flags & EVENT_OPENS ? from : MIN(event.end, to);
            event.flags &= (uint16_t)~EVENT_CLOSES;
        }
        if (event.start >= from && event.start < to)
            ARRAY_PUSH(kept.events, event);
    }
    return kept;
}

TEST(reading_a_span_equals_reading_everything_and_filtering)
{
    for (int job = 0; job < JOBS; job++) {
        record_job(job % 4 == 0);
        int rank = job % 3 == 0 ? (int)random_below(RANKS) : -1;
        struct kept all = read_job((struct selection){.rank = rank}, false);
        for (int span = 0; span < SPANS; span++) {
            int64_t from = 1 + random_below(TICKS / 2 * TICK),
                    to = from + 1 + random_below(span * TICK + 1);
            assert_same(read_job((struct selection){from, to, .rank = rank}, span % 2),
                        filter_span(&all, START + from, START + to));
        }
        free_kept(&all);
    }
}

TEST(one_rank_has_its_own_events_and_knows_who_shared_its_gpu)
{
    for (int job = 0; job < JOBS; job++) {
        record_job(job % 2);
        int rank = (int)random_below(RANKS);
        struct kept all = read_job(SELECT_ALL, false),
                    one = read_job((struct selection){.rank = rank}, true);
        size_t own = 0;
        int gpu = -1;
        FOR_EACH(event, all.events) {
            own += event->rank == rank;
            gpu = event->rank == rank ? MAX(gpu, event->device) : gpu;
        }
        assert_int_equal(one.events.count, own);
        assert_int_equal(gpu >= 0 && one.used_by_peers >> gpu & 1, rank == 0 || rank == 2);
        free_kept(&all);
        free_kept(&one);
    }
}

/* Changes a byte, or takes some out as a short write would. */
static void damage(const char *path)
{
    static char bytes[1 << 18];
    FILE *file = fopen(path, "r+");

    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof bytes, file),
           cut = (size_t)(random_below(2) * random_below(300));
    size_t at = 1000 + (size_t)random_below((int64_t)size - 1300);
    bytes[at] ^= 0x55;
    memmove(bytes + at + 1, bytes + at + 1 + cut, size - at - 1 - cut);
    assert_int_equal(pwrite(fileno(file), bytes, size - cut, 0), size - cut);
    assert_int_equal(ftruncate(fileno(file), (off_t)(size - cut)), 0);
    fclose(file);
}

TEST(the_two_steps_say_everything_once_even_of_a_damaged_file)
{
    for (int job = 0; job < 10 * JOBS; job++) {
        record_job(job % 2);
        damage(path_of(0).text);
        assert_same(read_job(SELECT_ALL, true), read_job(SELECT_ALL, false));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_a_span_equals_reading_everything_and_filtering),
        cmocka_unit_test(one_rank_has_its_own_events_and_knows_who_shared_its_gpu),
        cmocka_unit_test(the_two_steps_say_everything_once_even_of_a_damaged_file),
    };

    if (!mkdtemp(folder))
        return EXIT_FAILURE;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    remove_job();
    rmdir(folder);
    return failed;
}
