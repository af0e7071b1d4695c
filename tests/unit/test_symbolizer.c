/* Naming call sites in this very program, from descriptions that are right, stale or malformed. */
#include <dlfcn.h>
#include <inttypes.h>
#include <libelf.h>
#include <link.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "stacks/symbolizer.h"
#include "unit.h"

static sem_t *hang;

/* Stands in for a file system that hangs while the symbols are read. */
int elf_end(Elf *elf)
{
    int (*real)(Elf *);

    if (hang && sem_wait(hang) == 0)
        sem_post(hang);
    *(void **)&real = dlsym(RTLD_NEXT, "elf_end");
    return real(elf);
}

static int note_base(struct dl_phdr_info *program, size_t size, void *base)
{
    (void)size;
    *(uintptr_t *)base = program->dlpi_addr;
    return 1;
}

/* Of the place 4 bytes into note_base(). `newer` is added to the file's change time. */
static struct site_name describe(int64_t newer)
{
    struct site_name description;
    struct stat file;
    uintptr_t base;

    dl_iterate_phdr(note_base, &base);
    assert_int_equal(stat("/proc/self/exe", &file), 0);
    TEXT_FORMAT(description.text, "fallback/%" PRIuPTR " %ju %ju %jd %" PRId64 " %" PRId64 " /gone",
                (uintptr_t)note_base + 4 - base, (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                (intmax_t)file.st_size, file.st_mtim.tv_sec * SECOND + file.st_mtim.tv_nsec,
                file.st_ctim.tv_sec * SECOND + file.st_ctim.tv_nsec + newer);
    return description;
}

static void only_the_same_file_gives_a_name(void **state)
{
    struct symbol_files files = {0};

    (void)state;
    assert_string_equal(symbolizer_name(&files, 0, describe(0).text).text, "fallback");
    assert_string_equal(symbolizer_name(&files, getpid(), describe(1).text).text, "fallback");
    assert_string_equal(symbolizer_name(&files, getpid(), describe(0).text).text, "note_base+0x4");
    symbol_files_free(&files);
}

static void a_malformed_description_gives_its_fallback(void **state)
{
    static const char *const texts[] = {"a", "a/", "a/12", "a/12 ", "a/12 1 2 x", "a/0 1 2 3 4 5 "};
    struct symbol_files files = {0};

    (void)state;
    for (size_t i = 0; i < LENGTH(texts); i++)
        assert_string_equal(symbolizer_name(&files, getpid(), texts[i]).text, "a");
    symbol_files_free(&files);
}

static void a_file_that_hangs_is_waited_for_only_once(void **state)
{
    static sem_t semaphore;
    struct symbol_files files = {0};

    (void)state;
    sem_init(hang = &semaphore, 0, 0);
    int64_t start = clock_read(CLOCK_MONOTONIC);
    for (int i = 0; i < 100; i++)
        assert_string_equal(symbolizer_name(&files, getpid(), describe(0).text).text, "fallback");
    assert_true(clock_read(CLOCK_MONOTONIC) - start < MINUTE);
    sem_post(hang);
    while (text_equal(symbolizer_name(&files, getpid(), describe(0).text).text, "fallback"))
        usleep(1000);
    hang = NULL;
    symbol_files_free(&files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_same_file_gives_a_name),
        cmocka_unit_test(a_malformed_description_gives_its_fallback),
        cmocka_unit_test(a_file_that_hangs_is_waited_for_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
