#include "analysis/rules/verdict.h"

#include <math.h>

#include "base/units.h"

#define MOSTLY_UNRECORDED 0.25
#define MUCH_MOVING 0.1 /* of copies and communication, which "works" would then flatter */
#define BUSY 0.9

static void add_from_samples(const struct result *result, struct buffer *out)
{
    double sum = 0, gpus = 0;

    FOR_EACH(gpu, result->telemetry.devices) {
        double percent = (*gpu)->in_job ? result_busy_percent(result, *gpu) : NAN;
        sum += isnan(percent) ? 0 : percent;
        gpus += !isnan(percent);
    }
    if (result->steps.steady_count > 0)
        buffer_printf(out, "Each step takes %s, and ",
                      units_span((double)result->steps.median).text);
    bool begins = out->size == 0;
    if (gpus == 0) {
        buffer_printf(out, "%sothing shows how busy a GPU was.", begins ? "N" : "n");
        return;
    }
    buffer_printf(out, "%she GPU%s busy %.0f%% of the time%s; ", begins ? "T" : "t",
                  gpus > 1 ? "s were" : " was", sum / gpus, gpus > 1 ? " on average" : "");
    if (sum / gpus >= 100 * BUSY)
        buffer_add_text(out, "samples alone cannot show whether that work is efficient.");
    else if (result_sampled_idle(result))
        buffer_add_text(out, "stack samples show where the host was for the rest.");
    else
        buffer_add_text(out, "samples alone cannot show why not more.");
}

/* Appends "the GPU works for 47%". */
static void add_work(const struct account *account, double time, size_t gpus, struct buffer *out)
{
    double work = (double)account_work_time(account) / fmax(time, 1),
           compute = (double)account->time[CAUSE_COMPUTE] / fmax(time, 1);
    bool moves_much = work - compute >= MUCH_MOVING;

    buffer_printf(out, "the GPU%s %s%s for %.0f%%", gpus > 1 ? "s" : "",
                  moves_much ? "compute" : "work", gpus > 1 ? "" : "s",
                  100 * (moves_much ? compute : work));
}

/* Appends "Each step takes 240 ms, and ", or "In the 3 s traced, ". */
static void add_length(const struct result *result, struct quantity length, struct buffer *out)
{
    const struct accounts *accounts = &result->accounts;

    if (result_is_by_step(result))
        buffer_printf(out, "%s step takes %s, and ",
                      result_typical_step(result) == result->steps.median ? "Each" : "The mean",
                      units_span((double)result_typical_step(result)).text);
    else
        buffer_printf(out, "In the %s %s, ", length.text,
                      accounts->request_time > 0 ? "with requests"
                      : account_time(&accounts->warm_up) > 0 && !result->is_snapshot
                          ? "after warm-up"
                          : "traced");
}

static void add_from_account(const struct result *result, struct buffer *out)
{
    const struct account *judged = &result->accounts.judged;
    size_t gpus = MAX(result->accounts.judged_gpus, 1);
    double time = (double)account_time(judged),
           unrecorded = account_share(judged, CAUSE_UNRECORDED);
    struct quantity length = units_span(time / (double)gpus);

    if (result_lacks_work(result)) {
        buffer_add_text(out, "Too little was traced to judge.");
    } else if (time == 0) {
        buffer_printf(out,
                      "Nearly all of the %s traced is start-up and warm-up, which leaves too "
                      "little to judge.",
                      units_span((double)result_traced_time(result)).text);
    } else if (unrecorded >= MOSTLY_UNRECORDED && result_is_behind_earlier_work(result)) {
        buffer_printf(out,
                      "For %.0f%% of the %s traced, launched work waits behind work that the "
                      "trace does not hold, which is not the host's fault; ",
                      100 * unrecorded, length.text);
        add_work(judged, time * (1 - unrecorded), gpus, out);
        buffer_add_text(out, " of the rest.");
    } else {
        add_length(result, length, out);
        add_work(judged, time, gpus, out);
        buffer_add_text(out, result_is_by_step(result) ? " of it" : " of the time");
        if (unrecorded >= MOSTLY_UNRECORDED)
            buffer_printf(out, "; the trace cannot explain another %.0f%%", 100 * unrecorded);
        else if (result->accounts.request_time > 0)
            buffer_printf(out, "; for another %s the server waits for requests, which is no fault",
                          units_span((double)result->accounts.request_time / (double)gpus).text);
        buffer_add_char(out, '.');
    }
}

char *verdict_make(const struct result *result)
{
    struct buffer text = {0};

    if (account_time(&result->accounts.whole) > 0)
        add_from_account(result, &text);
    else
        add_from_samples(result, &text);
    return buffer_text(&text);
}
