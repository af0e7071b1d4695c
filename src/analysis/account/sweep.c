#include "analysis/account/sweep.h"

#include "analysis/account/causes.h"
#include "analysis/account/serving.h"

/* The account of one span of time. */
struct window {
    struct interval span;
    struct account account;
    int64_t powered; /* of its time */
};

enum {
    BEHIND_TAG = SEGMENT_BEHIND << SEGMENT_CAUSE_BITS | CAUSE_UNRECORDED,
    PAUSED_TAG = SEGMENT_PAUSED << SEGMENT_CAUSE_BITS | CAUSE_NONE,
};

/* The windows. Time that is not to be judged stays out of JUDGED and WARM_UP. */
enum { WHOLE, SLOWEST, JUDGED, WARM_UP, FIRST_STEP };

struct sweep {
    const struct sweep_input *input;
    struct site_times *site_times;
    struct call_paths *paths;
    struct time_log_reader segment; /* that has `now` in it */
    int64_t segment_start, now;
    bool has_ended;
    ARRAY(struct window) windows;
    size_t step; /* the first window of a step that has not ended */

    struct spans missing, peer_waits; /* those that have not ended */
    bool is_missing, awaits_peer;     /* `now` is in one */

    int64_t request_time, paused_time;
    struct gaps gaps;
    struct gap {
        struct interval span; /* empty while the GPU works */
        int64_t host_code;
        bool has_launch, has_queued;
    } gap;

    double logged_joules; /* by all the readings, in the trace or not */
};

/* Returns how much of the part lies in the window. */
static int64_t add_to_window(struct window *window, struct interval part, enum cause cause,
                             double watts)
{
    int64_t time = MIN(part.end, window->span.end) - MAX(part.start, window->span.start);

    if (time <= 0)
        return 0;
    window->account.time[cause] += time;
    if (watts >= 0) {
        window->account.joules[cause] += watts * clock_seconds(time);
        window->powered += time;
    }
    return time;
}

static void end_gap(struct sweep *sweep, bool by_upload)
{
    struct gaps *gaps = &sweep->gaps;
    struct gap gap = sweep->gap;

    gaps->launch_count += gap.has_launch;
    gaps->queued_count += gap.has_queued;
    gaps->before_uploads += by_upload ? gap.host_code : 0;
    if (gap.span.end - gap.span.start > gaps->longest.end - gaps->longest.start)
        gaps->longest = gap.span;
    sweep->gap = (struct gap){0};
}

/* Takes the part of a gap that is in the judged span. */
static void extend_gap(struct gap *gap, int64_t end, int64_t time, enum cause cause)
{
    gap->span = (struct interval){gap->span.end ? gap->span.start : end - time, end};
    gap->host_code += cause == CAUSE_HOST_CODE ? time : 0;
    gap->has_queued |= cause == CAUSE_QUEUED;
    gap->has_launch |= cause == CAUSE_LAUNCH;
}

static bool awaits_request(const struct sweep *sweep, enum cause cause, uint32_t context)
{
    const struct sweep_input *input = sweep->input;

    return cause == CAUSE_HOST_CODE &&
           serving_awaits_request(&input->site_table->list.at[input->sites[context]],
                                  sweep->segment.time - sweep->segment_start,
                                  input->is_likely_server);
}

static void add_to_steps(struct sweep *sweep, struct interval part, enum cause cause, double watts)
{
    struct window *windows = sweep->windows.at;

    while (sweep->step < sweep->windows.count && windows[sweep->step].span.end <= part.start)
        sweep->step++;
    for (size_t i = sweep->step; i < sweep->windows.count && windows[i].span.start < part.end; i++)
        add_to_window(&windows[i], part, cause, watts);
}

/* `times` has how much of a gap's part lies in each window. */
static void blame_site(struct sweep *sweep, uint32_t site, enum cause cause, const int64_t *times)
{
    int64_t *tallies = sweep->site_times[site].of;

    add_saturating(&tallies[TALLY_IDLE], times[WHOLE]);
    add_saturating(&tallies[cause], times[JUDGED]);
    add_saturating(&tallies[TALLY_WARM_UP], times[WARM_UP]);
    add_saturating(&tallies[TALLY_SLOW_STEP], times[SLOWEST]);
    if (cause == CAUSE_HOST_CODE && sweep->input->site_table->list.at[site].traits & FRAME_PROFILES)
        sweep->gaps.profiler_time += times[JUDGED];
}

static void log_cause(const struct sweep *sweep, struct interval part, enum cause cause)
{
    if (sweep->input->cause_log)
        time_log_extend(sweep->input->cause_log, part.end, cause);
}

/* Takes a part of the present segment. `watts` is negative if the power is unknown. */
static void add_part(struct sweep *sweep, struct interval part, double watts)
{
    uint32_t tag = sweep->segment.tag, context = segment_context(tag);
    enum cause cause = segment_cause(tag);
    bool lacks_request = !sweep->is_missing && awaits_request(sweep, cause, context);
    bool is_judged = !sweep->input->is_stray && !lacks_request;
    int64_t times[FIRST_STEP] = {0};

    if (sweep->gap.span.end && (cause == CAUSE_NONE || cause_is_work(cause) || !is_judged))
        end_gap(sweep, cause == CAUSE_COPY && context == SEGMENT_UPLOAD);
    if (tag == PAUSED_TAG) {
        sweep->paused_time += part.end - part.start;
        busy_add_pause(sweep->input->busy, part);
    }
    if (cause == CAUSE_NONE) {
        log_cause(sweep, part, cause);
        return;
    }
    if ((sweep->input->lacks_work || sweep->is_missing) && !cause_is_work(cause))
        cause = CAUSE_UNRECORDED;
    bool waits_in_kernel = cause == CAUSE_COMMUNICATION && sweep->awaits_peer;
    cause = waits_in_kernel ? CAUSE_PEER_WAIT : cause;
    log_cause(sweep, part, cause);
    for (size_t i = 0; i < (is_judged ? FIRST_STEP : JUDGED); i++)
        times[i] = add_to_window(&sweep->windows.at[i], part, cause, watts);
    add_to_steps(sweep, part, cause, watts);
    sweep->request_time += lacks_request ? part.end - part.start : 0;
    if (tag == BEHIND_TAG && !sweep->input->lacks_work)
        sweep->gaps.behind_earlier_work += times[JUDGED];
    else if (sweep->is_missing && cause == CAUSE_UNRECORDED)
        sweep->gaps.missing_work += times[JUDGED];
    sweep->gaps.kernel_peer_wait += waits_in_kernel ? times[JUDGED] : 0;
    if (cause_is_work(cause) || cause == CAUSE_UNRECORDED || waits_in_kernel)
        return;
    blame_site(sweep, sweep->input->sites[context], cause, times);
    if (sweep->input->paths && cause != CAUSE_QUEUED)
        call_paths_add(sweep->paths, sweep->input->paths[context], PATH_IDLE, times[WHOLE]);
    if (times[JUDGED] > 0)
        extend_gap(&sweep->gap, MIN(part.end, sweep->windows.at[JUDGED].span.end), times[JUDGED],
                   cause);
}

/* Drops the spans that have ended. Sets whether `now` is in one, and returns until when that holds.
 */
static int64_t look_in(struct spans *spans, int64_t now, bool *is_inside)
{
    while (spans->count > 0 && spans->at->end <= now)
        *spans = (struct spans){spans->at + 1, spans->count - 1};
    *is_inside = spans->count > 0 && spans->at->start <= now;
    return spans->count == 0 ? TIME_MAX : *is_inside ? spans->at->end : spans->at->start;
}

static void advance(void *context, int64_t until, double watts)
{
    struct sweep *sweep = context;

    if (watts >= 0 && until > sweep->now)
        sweep->logged_joules += watts * clock_seconds(until - sweep->now);
    while (sweep->now < until && !sweep->has_ended) {
        if (sweep->segment.time <= sweep->now) {
            sweep->segment_start = sweep->segment.time;
            sweep->has_ended = !time_log_next(&sweep->segment);
            continue;
        }
        int64_t missing_until = look_in(&sweep->missing, sweep->now, &sweep->is_missing);
        int64_t peer_until = look_in(&sweep->peer_waits, sweep->now, &sweep->awaits_peer);
        struct interval part = {
            sweep->now, MIN(MIN(missing_until, peer_until), MIN(until, sweep->segment.time))};
        add_part(sweep, part, watts);
        sweep->now = part.end;
    }
    sweep->now = MAX(sweep->now, until);
}

/* A sensor's averaging spreads a kernel's power over the gaps beside it. The fit knows what idling
 * draws, so gaps keep only that. Returns the part of their energy that they keep. */
static double idle_factor(const struct account *whole, double idle_watts)
{
    double seconds = 0, joules = 0;

    for (enum cause cause = CAUSE_FIRST; cause < CAUSES; cause++) {
        seconds += cause_is_work(cause) ? 0 : clock_seconds(whole->time[cause]);
        joules += cause_is_work(cause) ? 0 : whole->joules[cause];
    }
    return idle_watts * seconds < joules ? idle_watts * seconds / joules : 1;
}

/* Scales the window's energy to the GPU's own total, and gives its work what its gaps give up. */
static void settle_energy(struct window *window, double scale, double idle_kept)
{
    struct account *account = &window->account;
    double work = 0, idle = 0;

    account->has_energy =
        window->powered > 0 && isfinite(scale) &&
        (double)window->powered >= POWER_KNOWN_SHARE * (double)account_time(account);
    for (enum cause cause = CAUSE_FIRST; cause < CAUSES; cause++)
        *(cause_is_work(cause) ? &work : &idle) += account->joules[cause];
    idle_kept = work > 0 ? idle_kept : 1;
    for (enum cause cause = CAUSE_FIRST; cause < CAUSES; cause++) {
        double factor =
            cause_is_work(cause) && work > 0 ? 1 + idle * (1 - idle_kept) / work : idle_kept;
        account->joules[cause] = account->has_energy ? account->joules[cause] * scale * factor : 0;
    }
}

static void finish_windows(struct sweep *sweep, const struct result *result)
{
    const struct device_result *gpu = sweep->input->gpu;
    struct account *whole = &sweep->windows.at[WHOLE].account;
    double scale = gpu->energy.joules / sweep->logged_joules;
    double idle_kept = idle_factor(whole, result_fitted_idle_watts(result, gpu->device.id));

    FOR_EACH(window, sweep->windows)
        settle_energy(window, scale, idle_kept);
    /* The trace cannot tell what the GPU did before its first event and after its last. */
    if (whole->has_energy)
        whole->joules[CAUSE_UNRECORDED] += fmax(gpu->energy.joules - account_joules(whole), 0);
}

/* A step's account covers the whole step, even if the GPU's own trace begins or ends within it. */
static void add_to_step(struct step *step, struct account account)
{
    if (account_time(&account) > 0)
        account.time[CAUSE_UNRECORDED] +=
            step->span.end - step->span.start - account_time(&account);
    account_add(&step->account, &account);
}

struct gpu_account sweep_gpu(const struct sweep_input *input, struct site_times *site_times,
                             struct result *result)
{
    struct steps *steps = &result->steps;
    struct sweep *sweep = memory_new(sizeof *sweep);
    const struct interval spans[FIRST_STEP] = {
        {0, TIME_MAX}, steps->slowest.step.span, steps->judged, {0, steps->judged.start}};

    sweep->input = input;
    sweep->site_times = site_times;
    sweep->paths = &result->accounts.paths;
    sweep->segment.log = input->segments;
    sweep->step = FIRST_STEP;
    sweep->missing = input->missing;
    sweep->peer_waits = input->peer_waits;
    for (size_t i = 0; i < FIRST_STEP + steps->list.count; i++)
        ARRAY_PUSH(sweep->windows,
                   (struct window){.span = i < FIRST_STEP ? spans[i]
                                                          : steps->list.at[i - FIRST_STEP].span});
    if (!input->gpu->has_no_times && power_log_count(input->power, input->gpu->device.id) > 0)
        power_log_walk(input->power, result, input->gpu, advance, sweep);
    advance(sweep, TIME_MAX, -1);
    end_gap(sweep, false);
    finish_windows(sweep, result);

    const struct window *windows = sweep->windows.at;
    struct gpu_account account = {windows[WHOLE].account, windows[JUDGED].account, sweep->gaps,
                                  sweep->paused_time};
    result->accounts.judged_time = MAX(result->accounts.judged_time, account_time(&account.judged));
    result->accounts.judged_gpus += !input->is_stray;
    add_saturating(&result->accounts.request_time, sweep->request_time);
    account_add(&result->accounts.whole, &account.whole);
    account_add(&result->accounts.judged, &account.judged);
    account_add(&result->accounts.warm_up, &windows[WARM_UP].account);
    add_to_step(&steps->slowest.step, windows[SLOWEST].account);
    for (size_t i = 0; i < steps->list.count; i++)
        add_to_step(&steps->list.at[i], windows[FIRST_STEP + i].account);
    free(sweep->windows.at);
    free(sweep);
    return account;
}
