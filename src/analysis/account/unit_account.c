#include "analysis/account/unit_account.h"

#include "model/job.h"

void unit_account_begin(struct unit_account *unit, const struct pass_context *context)
{
    unit->context = context;
    unit->hosts = hosts_new();
    unit->file = -1;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void trim_history(struct unit_account *unit, uint32_t thread)
{
    int64_t *gap_starts = memory_new((unit->gpus.count + 1) * sizeof *gap_starts);
    size_t count = 0;

    FOR_EACH(gpu, unit->gpus) {
        if (gpu->has_worked)
            gap_starts[count++] = causes_busy_until(gpu);
    }
    qsort(gap_starts, count, sizeof *gap_starts, compare_times);
    hosts_trim(&unit->hosts, thread, gap_starts, count);
    free(gap_starts);
}

static void add_host_slice(struct unit_account *unit, struct process_account *process,
                           const struct slices *slices, const struct slice *slice)
{
    const struct event_name *name = slices_name(slices, slice);
    uint32_t context = hosts_add(&unit->hosts, slices, slice);
    bool launches = name->launches && slice->correlation;

    if (launches && process->launchers[0] != slice->track + 1) {
        process->launchers[1] = process->launchers[0];
        process->launchers[0] = slice->track + 1;
    }
    if (launches || name->activity == ACTIVITY_SYNC)
        replay_add_call(&process->replay, &unit->hosts, slices, slice, context);
    if (slice->role == ROLE_CALL) {
        missing_work_add_call(&process->missing, name, slice);
        process->last_call = MAX(process->last_call, slice->end);
    }
    if (hosts_needs_trim(&unit->hosts, slice->track))
        trim_history(unit, slice->track);
}

/* While the launching thread is in nothing, the host is the main thread, or else the other thread
 * that launched last. */
static struct gap_host find_host(const struct process_account *process, uint32_t main_thread,
                                 uint32_t thread)
{
    if (main_thread != TRACK_ABSENT && main_thread != thread)
        return (struct gap_host){thread, main_thread};
    return (struct gap_host){thread, process->launchers[process->launchers[0] == thread + 1] - 1};
}

static void add_operation(struct unit_account *unit, struct process_account *process,
                          const struct slices *slices, size_t index)
{
    const struct slice *operation = &slices->at[index];
    const struct launch *launch = &slices->relations[index].launch;
    const struct timeline_track *stream = slices_track(slices, operation);
    const struct event_name *name = slices_name(slices, operation);
    uint32_t main_thread = slices->tables->tracks.processes.at[stream->process].main_thread;
    struct gpu_operation_facts facts = {
        name->copies         ? CAUSE_COPY
        : name->communicates ? CAUSE_COMMUNICATION
                             : CAUSE_COMPUTE,
        name->direction == COPY_TO_DEVICE, !unit->has_worked.at[operation->track],
        process->replay.origin, find_host(process, main_thread, launch->track)};

    ARRAY_EXTEND(unit->gpus, stream->gpu);
    struct gpu_causes *gpu = &unit->gpus.at[stream->gpu];
    if (!gpu->has_worked) {
        gpu->segments.spool = unit->context->scratch;
        causes_begin(gpu, unit->span.start);
    }
    causes_add(gpu, &unit->hosts, operation, launch, &facts);
    replay_add_operation(&process->replay, slices, operation, launch, facts.cause);
    missing_work_add_operation(&process->missing, operation, launch);
    unit->has_worked.at[operation->track] = true;
    add_saturating(&unit->gpu_time.at[launch->stack], operation->end - operation->start);
    if (unit->context->keeps_evidence)
        launch_totals_add(&unit->launches, launch, operation);
}

/* The process's streams may now hold work that was launched unseen. */
static void resume(struct unit_account *unit, struct process_account *process,
                   const struct tracks *tracks, struct interval pause)
{
    FOR_EACH(track, tracks->list) {
        bool *has_worked = &unit->has_worked.at[track - tracks->list.at];
        if (&unit->processes.at[track->process] != process || !*has_worked)
            continue;
        *has_worked = false;
        causes_skip(&unit->gpus.at[track->gpu], &unit->hosts, pause);
    }
    replay_skip(&process->replay, pause.end);
    process->paused_at = 0;
}

/* When the process's tracing paused, if this host slice is its first since then; or 0. Other
 * profilers leave no mark as they pause, but they record the call that resumes them. */
static int64_t find_pause(const struct unit_account *unit, const struct process_account *process,
                          const struct slices *slices, const struct slice *slice)
{
    if (process->paused_at)
        return slice->flags & EVENT_CLOSES ? 0 : process->paused_at;
    return slices_name(slices, slice)->activity == ACTIVITY_PROFILER_START &&
                   !job_is_recording(
                       &unit->context->result->telemetry.jobs.at[slices_track(slices, slice)->file])
               ? MIN(process->last_call, slice->start)
               : 0;
}

static void resume_if_due(struct unit_account *unit, struct process_account *process,
                          const struct tracks *tracks, int64_t time)
{
    if (process->paused_at && time >= process->resumes_at)
        resume(unit, process, tracks, (struct interval){process->paused_at, process->resumes_at});
}

static void end_run(struct unit_account *unit)
{
    FOR_EACH(gpu, unit->gpus) {
        if (gpu->has_worked)
            causes_end(gpu, &unit->hosts, unit->span.end);
    }
}

/* The time between two runs on one GPU is in neither's trace. */
static void enter_file(struct unit_account *unit, int file, int64_t time)
{
    int64_t run = unit->context->result->telemetry.jobs.at[file].run;

    if (unit->file < 0 || (run != unit->run && time >= unit->span.end)) {
        end_run(unit);
        unit->span = (struct interval){time, time};
        unit->run = run;
    }
    unit->file = file;
}

void unit_account_add(struct unit_account *unit, const struct slices *slices)
{
    const struct timeline_tables *tables = slices->tables;
    int64_t until = result_selected_until(unit->context->result);

    ARRAY_EXTEND(unit->processes, tables->tracks.processes.count - 1);
    ARRAY_EXTEND(unit->has_worked, tables->tracks.list.count - 1);
    ARRAY_EXTEND(unit->gpu_time, tables->stacks.frames.count);
    for (size_t i = 0; i < slices->count; i++) {
        const struct slice *slice = &slices->at[i];
        const struct timeline_track *track = slices_track(slices, slice);
        struct process_account *process = &unit->processes.at[track->process];
        int64_t reach = slice_reach(slice, until);
        if (track->file != unit->file && !slice_is_clipped(slice))
            enter_file(unit, track->file, slice->start);
        unit->span.end = MAX(unit->span.end, reach);
        if (!process->replay.has_begun) {
            process->replay.waits.spool = unit->context->scratch;
            replay_begin(&process->replay, slice->start);
        }
        resume_if_due(unit, process, &tables->tracks, slice->start);
        if (slice->role == ROLE_GPU_OPERATION) {
            if (track->gpu != NO_GPU)
                add_operation(unit, process, slices, i);
        } else if (slice->kind == EVENT_PAUSE) {
            process->paused_at = slice->start;
            process->resumes_at = slice->end > slice->start ? slice->end : TIME_MAX;
        } else if (slice->role != ROLE_MARK && slice->role != ROLE_MESSAGE &&
                   slice->role != ROLE_CONTEXT) {
            int64_t paused_at = find_pause(unit, process, slices, slice);
            if (paused_at)
                resume(unit, process, &tables->tracks, (struct interval){paused_at, slice->start});
            process->end = MAX(process->end, reach);
            add_host_slice(unit, process, slices, slice);
        }
    }
}

/* Without a trace, nothing asks what a thread was doing at a given time. */
void unit_account_add_samples(struct unit_account *unit, const struct slices *samples)
{
    thread_samples_add(&unit->samples, samples, unit->context);
    for (size_t i = 0; unit->file >= 0 && i < samples->count; i++) {
        hosts_add_sample(&unit->hosts, samples, &samples->at[i]);
        if (hosts_needs_trim(&unit->hosts, samples->at[i].track))
            trim_history(unit, samples->at[i].track);
    }
}

void unit_account_end(struct unit_account *unit, const struct tracks *tracks)
{
    FOR_EACH(process, unit->processes)
        resume_if_due(unit, process, tracks, unit->span.end);
    end_run(unit);
    FOR_EACH(process, unit->processes) {
        replay_end(&process->replay, &unit->hosts, process->end);
        missing_work_end(&process->missing);
    }
}

void unit_account_free(struct unit_account *unit)
{
    FOR_EACH(gpu, unit->gpus)
        time_log_free(&gpu->segments);
    FOR_EACH(process, unit->processes) {
        replay_free(&process->replay);
        missing_work_free(&process->missing);
    }
    hosts_free(&unit->hosts);
    thread_samples_free(&unit->samples);
    launch_totals_free(&unit->launches);
    free(unit->gpus.at);
    free(unit->processes.at);
    free(unit->has_worked.at);
    free(unit->gpu_time.at);
}
