#include <linux/perf_event.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "stacks/perf_event.h"
#include "unit.h"

static atomic_int spinner; /* its thread id, until it is told to end by 0 */

static void *spin(void *unused)
{
    for (spinner = gettid(); spinner;)
        continue;
    return unused;
}

/* Returns the moment that the kernel has written a sample, unless the thread runs long with none.
 */
static bool sample_comes(const struct perf_event *event, clockid_t threads_clock)
{
    const struct perf_event_mmap_page *ring = event->ring;

    for (int64_t began = clock_read(threads_clock);
         clock_read(threads_clock) - began < 5 * SECOND;) {
        for (int look = 0; look < 100000; look++) {
            if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) != ring->data_tail)
                return true;
        }
    }
    return false;
}

TEST(a_sample_comes_however_soon_after_the_last_it_is_asked_for)
{
    enum { SAMPLES = 200 };
    static struct perf_sample sample;
    struct perf_event event;
    pthread_t thread;
    clockid_t threads_clock;
    int count = 0;

    if (!perf_event_open(&event, 0))
        skip();
    perf_event_close(&event);
    assert_int_equal(pthread_create(&thread, NULL, spin, NULL), 0);
    assert_int_equal(pthread_getcpuclockid(thread, &threads_clock), 0);
    while (!spinner)
        usleep(100);
    assert_true(perf_event_open(&event, spinner));
    for (perf_event_arm(&event); count < SAMPLES && sample_comes(&event, threads_clock); count++) {
        perf_event_collect(&event, &sample);
        perf_event_arm(&event);
    }
    spinner = 0;
    pthread_join(thread, NULL);
    perf_event_close(&event);
    assert_int_equal(count, SAMPLES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_comes_however_soon_after_the_last_it_is_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
