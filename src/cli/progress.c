#include "cli/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

static int64_t next_showing = TIME_MAX;
static bool is_shown;

void progress_line_start(void)
{
    next_showing = isatty(STDERR_FILENO) ? clock_now() + SECOND / 2 : TIME_MAX;
}

void progress_line_show(void *unused, int64_t records, double fraction)
{
    (void)unused;
    if (next_showing == TIME_MAX || clock_now() < next_showing)
        return;
    next_showing = clock_now() + SECOND / 5;
    is_shown = true;
    fprintf(stderr, "\rReading: %.1f million records, %.0f%%\033[K", (double)records / 1e6,
            100 * fraction);
}

void progress_line_clear(void)
{
    if (!is_shown)
        return;
    fputs("\r\033[K", stderr);
    is_shown = false;
}

void progress_line_stop(void)
{
    progress_line_clear();
    next_showing = TIME_MAX;
}
