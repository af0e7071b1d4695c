/* Releases each part of a result. */
#include "analysis/result/result.h"

static void free_telemetry(struct telemetry_result *telemetry)
{
    FOR_EACH(slot, telemetry->by_id) {
        struct device_result *device = *slot;
        if (!device)
            continue;
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            free(device->stats[metric]);
        free(device->processes.at);
        free(device);
    }
    free((void *)telemetry->by_id.at);
    free((void *)telemetry->devices.at);
    free(telemetry->jobs.at);
    free(telemetry->file_ends.at);
    free(telemetry->runs.list.at);
    free(telemetry->threads.at);
    names_free(&telemetry->thread_keys);
}

void stats_row_free(struct stats_row *row)
{
    if (row->bytes) {
        histogram_free(&row->bytes->size);
        histogram_free(&row->bytes->rate);
    }
    histogram_free(&row->time);
    free(row->bytes);
    free(row->name);
}

void event_stats_free(struct event_stats *events)
{
    for (int table = 0; table < NAME_TABLES; table++)
        free((void *)events->tables[table].rows.at);
    FOR_EACH(row, events->by_name)
        stats_row_free(row);
    free(events->by_name.at);
}

void gpu_times_free(struct gpu_times *times)
{
    FOR_EACH(busy, times->by_device)
        free(busy->curve);
    free(times->by_device.at);
    map_free(&times->contexts);
    map_free(&times->workers);
}

void accounts_free(struct accounts *accounts)
{
    free(accounts->by_device.at);
    free(accounts->lines.at);
    stack_profile_free(&accounts->profile);
    call_paths_free(&accounts->paths);
    cause_logs_free(&accounts->cause_logs);
    names_free(&accounts->texts);
}

void step_selection_free(struct step_selection *selection)
{
    free(selection->origin.marker);
    free(selection->spans.at);
}

void steps_free(struct steps *steps)
{
    step_selection_free(&steps->selection);
    free(steps->origin.marker);
    free(steps->list.at);
}

void energy_attribution_free(struct energy_attribution *attribution)
{
    FOR_EACH(part, attribution->parts)
        free((void *)part->rows.at);
    free(attribution->parts.at);
    free(attribution->by_name.at);
    free(attribution->sensors.at);
    free(attribution->idle_watts.at);
}

void operators_free(struct operators *operators)
{
    FOR_EACH(each, operators->list)
        free(each->shapes.at);
    free(operators->list.at);
    names_free(&operators->texts);
}

void findings_free(struct findings *findings)
{
    FOR_EACH(finding, findings->list) {
        free((void *)finding->gpus.at);
        free(finding->pids.at);
        free(finding->evidence.at);
        buffer_free(&finding->message);
        buffer_free(&finding->fix);
        buffer_free(&finding->brief);
        buffer_free(&finding->headline);
        free(finding->ranks.at);
    }
    free(findings->verdict);
    free(findings->use);
    free(findings->list.at);
    free(findings->outcomes.at);
    free(findings->replaced_notes.at);
}

void result_free(struct result *result)
{
    if (!result)
        return;
    free_telemetry(&result->telemetry);
    event_stats_free(&result->events);
    gpu_times_free(&result->gpu_times);
    free(result->range_works.by_name.at);
    free(result->per_unit.list.at);
    accounts_free(&result->accounts);
    steps_free(&result->steps);
    free(result->ranks.list.at);
    free(result->ranks.routes.at);
    free(result->ranks.collective_waits.at);
    hang_free(&result->hang);
    collective_rows_free(&result->collectives);
    energy_attribution_free(&result->attribution);
    free(result->wall_energy.by_name.at);
    free(result->wall_energy.by_step.at);
    operators_free(&result->operators);
    names_free(&result->kernel_mix.texts);
    free(result->paging.by_device.at);
    trends_free(&result->trends);
    free(result->notes.at);
    findings_free(&result->findings);
    free(result);
}
