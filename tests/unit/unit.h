/* cmocka, and seeded random numbers. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_near(value, expected, slack)                                            \
    do {                                                                               \
        if (!(fabs((double)(value) - (double)(expected)) <= (slack)))                  \
            fail_msg("%s is %g, not %g", #value, (double)(value), (double)(expected)); \
    } while (0)

/* The same sequence on every run. */
static inline uint64_t random_bits(void)
{
    static uint64_t seed = 20260101;
    uint64_t x = seed += 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

static inline int64_t random_below(int64_t limit)
{
    return (int64_t)(random_bits() % (uint64_t)limit);
}
