#include "base/clock.h"

#include "base/memory.h"

static int64_t anchor;

int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void clock_anchor(void)
{
    anchor = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_MONOTONIC);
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
