#include "analysis/energy/fit_input.h"

#include "base/clock.h"

/* Of too many readings, only those within this of the operations are loaded. */
#define MARGIN (10 * SECOND)

enum { READINGS_MAX = 1 << 20 };

/* Whether a kept block overlaps this span. */
static bool is_kept(const struct fit_input *input, int64_t from, int64_t to)
{
    int64_t first = from >> FIT_BLOCK_SHIFT;
    int64_t to_next = ((input->traced.start >> FIT_BLOCK_SHIFT) - first) & input->stride;

    return first + to_next <= to >> FIT_BLOCK_SHIFT;
}

bool fit_input_add(struct fit_input *input, struct gpu_operation operation)
{
    if (!input->operations.at)
        input->traced.start = operation.start;
    input->traced.end = MAX(input->traced.end, operation.end);
    if (!is_kept(input, operation.start, operation.end) ||
        (input->cut_at && operation.start >= input->cut_at))
        return false;
    ARRAY_PUSH(input->operations, operation);
    return true;
}

/* Returns false if only one block is left. */
static bool drop_every_second_block(struct fit_input *input)
{
    size_t readings = 0, operations = 0;

    if (input->stride >= (input->traced.end - input->traced.start) >> FIT_BLOCK_SHIFT)
        return false;
    input->stride = 2 * input->stride + 1;
    FOR_EACH(reading, input->readings) {
        if (is_kept(input, reading->time, reading->time))
            input->readings.at[readings++] = *reading;
    }
    FOR_EACH(operation, input->operations) {
        if (is_kept(input, operation->start, operation->end))
            input->operations.at[operations++] = *operation;
    }
    input->readings.count = readings;
    input->operations.count = operations;
    return true;
}

void fit_input_thin(struct fit_input *input)
{
    if (drop_every_second_block(input))
        return;
    input->operations.count /= 2;
    input->cut_at = input->operations.at[input->operations.count].start;
}

struct loading {
    struct fit_input *input;
    struct interval wanted;
};

static void take_reading(void *context, const struct power_reading *reading)
{
    const struct loading *loading = context;
    struct fit_input *input = loading->input;

    while (input->readings.count == READINGS_MAX && drop_every_second_block(input))
        continue;
    if (input->readings.count < READINGS_MAX && reading->time >= loading->wanted.start &&
        reading->time <= loading->wanted.end && is_kept(input, reading->time, reading->time))
        ARRAY_PUSH(input->readings, *reading);
}

bool fit_input_load_readings(struct fit_input *input, struct power_log *log, int device,
                             struct error *error)
{
    struct loading loading = {input, {0, TIME_MAX}};

    if (power_log_count(log, device) > READINGS_MAX)
        loading.wanted =
            (struct interval){input->traced.start - MARGIN, input->traced.end + MARGIN};
    input->last_poll = power_log_last_poll(log, device);
    return power_log_read(log, device, take_reading, &loading, error);
}

void fit_input_free(struct fit_input *input)
{
    free(input->operations.at);
    free(input->readings.at);
    *input = (struct fit_input){0};
}
