#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "base/text.h"
#include "model/device.h"
#include "store/frame.h"
#include "store/reader.h"
#include "store/writer.h"
#include "unit.h"

enum { FLUSHES = 6, ROWS = 10 };

static struct buffer recording;

static int record(void **state)
{
    struct output output = {.fd = memfd_create("recording", 0)};
    struct sink *writer = store_writer_new(&output);
    struct device gpu = device_new(DEVICE_GPU, VENDOR_NVIDIA, 0);
    struct fact job = fact_new(FACT_JOB), end = fact_new(FACT_END);
    struct table table = {.samples.ticks = true};

    (void)state;
    gpu.id = 0;
    TEXT_COPY(gpu.name, "Named");
    sink_fact(writer, &job);
    sink_device(writer, &gpu);
    for (int row = 0; row < FLUSHES * ROWS; row++) {
        struct reading reading = {0};
        reading_put(&reading, METRIC_POWER, 100 + (double)random_below(50));
        table_add(&table, SECOND + row * (100 * MILLISECOND), &reading);
        if (table.samples.rows == ROWS) {
            sink_samples(writer, &table.samples);
            sink_flush(writer);
            table_clear(&table);
        }
    }
    sink_fact(writer, &end);
    store_writer_close(writer);
    table_free(&table);
    return !file_reread_all(output.fd, &recording);
}

/* NULL if the reader refused it. */
static struct result *read_in_pieces(const char *bytes, size_t size, size_t piece)
{
    struct analysis *analysis = analysis_new(false);
    struct store_reader *reader =
        store_reader_new("test", &(struct store_scope){0}, analysis_sink(analysis));
    struct storage storage = {.spool = spool_new(size)};
    struct error error;
    bool read = true;

    assert_true(store_recognise(bytes, size));
    for (size_t at = 0; read && at < size; at += piece) {
        storage_append(&storage, bytes + at, MIN(piece, size - at));
        read = store_reader_advance(reader, &storage, UINT64_MAX, &error);
    }
    read = read && store_reader_finish(reader, &storage, &error);
    store_reader_free(reader);
    spool_free(storage.spool);
    storage_free(&storage);
    struct result *result = analysis_finish(analysis);
    if (read)
        return result;
    result_free(result);
    return NULL;
}

static int64_t ticks(const struct result *result)
{
    return result->telemetry.devices.count ? result->telemetry.devices.at[0]->ticks : 0;
}

TEST(it_reads_the_same_in_pieces_of_any_size)
{
    for (size_t piece = 1; piece < 200; piece += 7) {
        struct result *result = read_in_pieces(recording.data, recording.size, piece);
        assert_true(result->telemetry.complete);
        assert_int_equal(ticks(result), FLUSHES * ROWS);
        result_free(result);
    }
}

TEST(cut_at_any_byte_it_keeps_every_whole_block)
{
    int64_t before = 0;

    for (size_t size = 1; size < recording.size; size++) {
        struct result *result = read_in_pieces(recording.data, size, 4096);
        assert_false(result->telemetry.complete);
        assert_true(ticks(result) == before || ticks(result) == before + ROWS);
        before = ticks(result);
        result_free(result);
    }
    assert_int_equal(before, FLUSHES * ROWS);
}

TEST(damage_to_any_byte_costs_one_block_at_most)
{
    for (size_t at = 0; at < recording.size; at++) {
        recording.data[at] ^= 0x55;
        struct result *result = read_in_pieces(recording.data, recording.size, 4096);
        recording.data[at] ^= 0x55;
        if (!result) {
            assert_in_range(at, FRAME_SIGNATURE_SIZE, FRAME_HEADER_SIZE - 1); /* the version */
            continue;
        }
        assert_in_range(ticks(result), (FLUSHES - 1) * ROWS, FLUSHES * ROWS);
        assert_true(ticks(result) == FLUSHES * ROWS || result->telemetry.lost.blocks == 1);
        assert_string_equal(result->telemetry.devices.at[0]->device.name, "Named");
        assert_true(device_result_min(result->telemetry.devices.at[0], METRIC_POWER) >= 100);
        assert_true(device_result_max(result->telemetry.devices.at[0], METRIC_POWER) < 150);
        result_free(result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reads_the_same_in_pieces_of_any_size),
        cmocka_unit_test(cut_at_any_byte_it_keeps_every_whole_block),
        cmocka_unit_test(damage_to_any_byte_costs_one_block_at_most),
    };
    return cmocka_run_group_tests(tests, record, NULL);
}
