/* When an idle device is left alone, so that the kernel can suspend it. */
#include <sys/mman.h>
#include <unistd.h>

#include "sensors/runtime_pm.h"
#include "unit.h"

static bool pauses_reads(const char *usage, bool suspended, int64_t unused_for)
{
    struct runtime_pm pm = {.usage = usage ? memfd_create("usage", 0) : -1,
                            .autosuspend_delay = DAY,
                            .unused_since = clock_now() - unused_for};

    assert_true(!usage || write(pm.usage, usage, 1) == 1);
    runtime_pm_watch_usage(&pm, suspended);
    sysfs_close(pm.usage);
    return pm.reads_paused;
}

TEST(a_device_that_only_our_reads_keep_awake_is_left_alone_once)
{
    assert_false(pauses_reads("0", false, DAY / 2));
    assert_true(pauses_reads("0", false, DAY * 3 / 2));
    assert_false(pauses_reads("0", false, DAY * 5 / 2));
}

TEST(a_device_that_may_be_in_use_is_always_read)
{
    assert_false(pauses_reads("1", false, DAY * 3 / 2));
    assert_false(pauses_reads(NULL, false, DAY * 3 / 2));
    assert_false(pauses_reads("0", true, DAY * 3 / 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_that_only_our_reads_keep_awake_is_left_alone_once),
        cmocka_unit_test(a_device_that_may_be_in_use_is_always_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
