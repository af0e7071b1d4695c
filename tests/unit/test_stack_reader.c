/* Reading stacks of this very process, while files take turns at one address. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "stacks/stack_reader.h"
#include "unit.h"

static uint64_t empty_word(struct stack_memory *stack, uint64_t address)
{
    (void)stack, (void)address;
    return 0;
}

/* Maps the file over what is at `address`, and lets the reader see that. */
static void *load(struct stack_reader *reader, const char *path, void *address)
{
    int fd = file_open("%s", path);
    void *code =
        mmap(address, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | (address ? MAP_FIXED : 0), fd, 0);

    assert_ptr_not_equal(code, MAP_FAILED);
    close(fd);
    while (!code_map_refresh(&reader->map))
        usleep(1000);
    return code;
}

static uint32_t stack_at(struct stack_reader *reader, void *code, bool is_copy)
{
    struct stack_memory copy = {empty_word};

    stack_reader_begin(reader);
    return stack_reader_unwind(reader, (struct registers){.pc = (uintptr_t)code},
                               is_copy ? &copy : NULL, clock_now(), false)
        .stack;
}

TEST(a_copied_stack_is_not_named_where_files_take_turns)
{
    static struct stack_reading shared = {.files.unwinds = true};
    struct stack_reader reader;

    stack_reader_open(&reader, &shared, getpid(), file_open("/proc/self/mem"));
    void *code = load(&reader, "/bin/sh", NULL);
    assert_true(stack_at(&reader, code, true));
    load(&reader, "/bin/sh", code);
    assert_true(stack_at(&reader, code, true));
    load(&reader, "/proc/self/exe", code);
    load(&reader, "/bin/sh", code);
    assert_false(stack_at(&reader, code, true));
    assert_true(stack_at(&reader, code, false));
    stack_reader_close(&reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copied_stack_is_not_named_where_files_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
