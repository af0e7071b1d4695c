#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

static void advance(struct progress *progress, size_t records)
{
    progress->records += (int64_t)records;
    if (!progress->wanted || clock_now() < progress->next_showing)
        return;
    progress->next_showing = clock_now() + SECOND / 5;
    progress->shown = true;

    double part = progress->input ? input_part_read(progress->input) : 0;
    fprintf(stderr, "\rReading: %.1f million records", (double)progress->records / 1e6);
    if (part > 0 || progress->files > 1)
        fprintf(stderr, ", %.0f%%",
                100 * ((double)progress->file + part) / (double)progress->files);
    fputs("\033[K", stderr);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    advance((struct progress *)sink, samples->rows);
}

static void take_events(struct sink *sink, const struct events *events)
{
    advance((struct progress *)sink, events->count);
}

struct progress progress_start(size_t files)
{
    return (struct progress){.sink = {.samples = take_samples, .events = take_events},
                             .wanted = isatty(STDERR_FILENO),
                             .next_showing = clock_now() + SECOND / 2,
                             .files = files};
}

void progress_end(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
}
