/* bare-loop INTERVAL DURATION: the floor for any sampler. It sleeps to absolute deadlines, does
 * nothing, and prints how many ticks it made. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"

int main(int argc, char **argv)
{
    int64_t interval, duration, ticks = 0;

    if (argc != 3 || !units_parse_duration(argv[1], SECOND, &interval) || interval == 0 ||
        !units_parse_duration(argv[2], SECOND, &duration)) {
        fputs("Usage: bare-loop INTERVAL DURATION\n", stderr);
        return 2;
    }
    for (int64_t start = clock_now(), now = start; now - start < duration; now = clock_now()) {
        struct timespec next = clock_deadline(now + interval - (now - start) % interval);
        ticks++;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    printf("%" PRId64 "\n", ticks);
    return 0;
}
