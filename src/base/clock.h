/* Times and durations are int64_t nanoseconds everywhere. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Times lie between 0 and this (the year 2116), so that no difference of two can overflow. */
#define TIME_MAX (INT64_C(1) << 62)

int64_t clock_read(clockid_t clock);

/* Ties gpuwhy's clock to the wall clock. Call it once, before any fork or thread. */
void clock_anchor(void);

/* gpuwhy's clock. It reads as Unix time, but advances with the monotonic clock, so a step of the
 * wall clock does not move it. */
int64_t clock_now(void);

int64_t clock_to_monotonic(int64_t time);
int64_t clock_from_monotonic(int64_t monotonic);

/* A time on gpuwhy's clock, as a CLOCK_MONOTONIC deadline. */
struct timespec clock_deadline(int64_t time);

/* The timeout, in milliseconds, that makes poll() return no sooner than `time`. */
int clock_poll_timeout(int64_t time);

/* Compares two int64_t times or durations, for qsort(). */
int clock_compare(const void *a, const void *b);

static inline double clock_seconds(int64_t duration)
{
    return (double)duration / (double)SECOND;
}
