#include "base/clock.h"

#include "base/memory.h"

static int64_t anchor;

int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* The process may lose its CPU between two reads, so the tightest of a few tries is taken. */
void clock_anchor(void)
{
    enum { TRIES = 4 };
    int64_t tightest = INT64_MAX;

    for (int i = 0; i < TRIES; i++) {
        int64_t before = clock_read(CLOCK_MONOTONIC);
        int64_t wall = clock_read(CLOCK_REALTIME);
        int64_t window = clock_read(CLOCK_MONOTONIC) - before;
        if (window < tightest) {
            tightest = window;
            anchor = wall - (before + window / 2);
        }
    }
}

int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC) + anchor;
}

int64_t clock_to_monotonic(int64_t time)
{
    return time - anchor;
}

int64_t clock_from_monotonic(int64_t monotonic)
{
    return monotonic + anchor;
}

struct timespec clock_deadline(int64_t time)
{
    int64_t monotonic = time - anchor;
    return (struct timespec){.tv_sec = monotonic / SECOND, .tv_nsec = monotonic % SECOND};
}

int clock_poll_timeout(int64_t time)
{
    int64_t left = time - clock_now();
    return left <= 0 ? 0 : (int)(MIN(left, DAY) / MILLISECOND + 1);
}

int clock_compare(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}
