/* The scratch copy gives back the recording's exact bytes, wherever they had to be kept. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "record/scratch.h"
#include "store/frame.h"

struct trial {
    struct output output;
    struct scratch scratch;
    struct buffer expected;
};

static void begin(struct trial *trial, bool to_file)
{
    uint8_t header[FRAME_HEADER_SIZE];

    *trial = (struct trial){.output.fd = file_open_scratch()};
    frame_put_header(header);
    output_write(&trial->output, header, sizeof header);
    buffer_add(&trial->expected, header, sizeof header);
    scratch_init(&trial->scratch, to_file ? &trial->output : NULL, 0);
}

/* As the writer does. An output that has failed takes no more. */
static void record(struct trial *trial, int mebibytes)
{
    static uint64_t blocks[MIB / 8];

    while (mebibytes-- > 0) {
        for (size_t i = 0; i < MIB / 8; i++)
            blocks[i] = random_bits();
        if (!trial->output.failure)
            output_write(&trial->output, blocks, sizeof blocks);
        trial->scratch.observer.take(&trial->scratch.observer, blocks, sizeof blocks);
        buffer_add(&trial->expected, blocks, sizeof blocks);
    }
}

static void assert_copy_is_whole(const struct trial *trial)
{
    struct buffer copy = {0};
    struct error error;
    int fd = file_open_scratch();

    assert_true(scratch_check(&trial->scratch, &error));
    scratch_write(&trial->scratch, trial->output.fd, fd);
    file_reread_all(fd, &copy);
    assert_int_equal(copy.size, trial->expected.size);
    assert_true(memcmp(copy.data, trial->expected.data, copy.size) == 0);
    buffer_free(&copy);
    close(fd);
}

static void end(struct trial *trial)
{
    output_close(&trial->output);
    output_close(&trial->scratch.file);
    buffer_free(&trial->scratch.memory);
    buffer_free(&trial->expected);
}

TEST(a_whole_output_needs_no_file_and_one_that_fills_up_is_continued)
{
    struct trial trial;

    begin(&trial, true);
    record(&trial, 19);
    assert_true(scratch_output_is_whole(&trial.scratch));
    assert_int_equal(trial.scratch.file.fd, -1);
    trial.output.failure = 1;
    record(&trial, 7);
    assert_false(scratch_output_is_whole(&trial.scratch));
    assert_int_equal(trial.scratch.file.written, 8 * MIB);
    assert_copy_is_whole(&trial);
    end(&trial);
}

TEST(a_stream_is_copied_from_its_start)
{
    struct trial trial;

    begin(&trial, false);
    record(&trial, 17);
    assert_copy_is_whole(&trial);
    end(&trial);
}

TEST(an_output_that_was_emptied_is_made_up_for_only_from_memory)
{
    struct trial trial;
    struct error error;

    for (int before = 1; before <= 9; before += 8) {
        begin(&trial, true);
        record(&trial, before);
        trial.output.written = 0;
        assert_false(scratch_output_is_whole(&trial.scratch));
        assert_int_equal(scratch_check(&trial.scratch, &error), before == 1);
        end(&trial);
    }
}

TEST(without_tmpdir_a_long_copy_is_dropped)
{
    struct trial trial;
    struct error error;

    begin(&trial, false);
    setenv("TMPDIR", "/dev/null", 1);
    record(&trial, 9);
    assert_false(scratch_check(&trial.scratch, &error));
    assert_non_null(strstr(error.message, "in /dev/null (Not a directory)"));
    assert_null(trial.scratch.memory.data);
    end(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_output_needs_no_file_and_one_that_fills_up_is_continued),
        cmocka_unit_test(a_stream_is_copied_from_its_start),
        cmocka_unit_test(an_output_that_was_emptied_is_made_up_for_only_from_memory),
        cmocka_unit_test(without_tmpdir_a_long_copy_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
