#include "report/account_json.h"

#include <math.h>

#include "analysis/result/peers.h"

json_object *account_json_causes(const struct account *account)
{
    json_object *list = memory_checked(json_object_new_array());
    struct cause_order order = account_order(account);

    for (size_t i = 0; i < LENGTH(order.at); i++) {
        enum cause cause = order.at[i];
        if (account->time[cause] == 0 && account->joules[cause] == 0)
            continue;
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "cause", cause_name(cause));
        put_count(entry, "ns", account->time[cause]);
        put_number(entry, "pct", 100 * account_share(account, cause));
        put_number(entry, "energy_j", account->has_energy ? account->joules[cause] : NAN);
    }
    return list;
}

json_object *account_json_places(const struct places *places)
{
    json_object *list = memory_checked(json_object_new_array());

    for (const struct place *place = places->at; place < places->at + places->count; place++) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "name", place->name);
        if (place->file) {
            put_text(entry, "file", place->file);
            put_count(entry, "line", place->line);
            put_text(entry, "function", place->function);
        }
        put_text(entry, "state", thread_states[place->state].name);
        if (place->is_between_calls)
            put_flag(entry, "between_calls", true);
        put_number(entry, "pct", 100 * place->share);
        put_text(entry, "description", place->description);
    }
    return list;
}

static json_object *describe_step(const struct result *result, const struct step *step)
{
    json_object *entry = memory_checked(json_object_new_object());

    put_count(entry, "number", step->number);
    put(entry, "start_ns", json_object_new_int64(step->span.start - result_origin(result)));
    put_count(entry, "duration_ns", step->span.end - step->span.start);
    put_flag(entry, "warm_up", step->is_warm_up);
    if (step->is_stub || step->is_slow)
        put_flag(entry, step->is_stub ? "stub" : "slow", true);
    put_number(entry, "energy_j", result_step_joules(result, step));
    put(entry, "time", account_json_causes(&step->account));
    return entry;
}

static void put_steps(json_object *root, const struct result *result)
{
    const struct steps *steps = &result->steps;
    const struct estimate *energy = &result->wall_energy.median_step;
    json_object *entry = put(root, "steps", json_object_new_object());
    struct buffer lines = {0};

    put_text(entry, "source", steps->origin.source == STEPS_ANNOTATED ? "annotation" : "detected");
    put_text(entry, "marker", steps->origin.marker);
    put_flag(entry, "timed_on_gpu", steps->origin.is_projected);
    put_count(entry, "count", steps->count);
    put_count(entry, "warm_up_count", steps->warm_up_count);
    put_count(entry, "steady_count", steps->steady_count);
    put_count(entry, "slow_count", steps->slow_count);
    if (steps->steady_count > 0) {
        put_count(entry, "median_ns", steps->median);
        put_count(entry, "min_ns", steps->min);
        put_count(entry, "max_ns", steps->max);
        put_count(entry, "stddev_ns", steps->deviation);
    }
    put_number(entry, "median_error_ns", steps->steady_count > 1 ? steps->median_error : NAN);
    put_number(entry, "median_energy_j", energy->count > 0 ? energy->value : NAN);
    put_number(entry, "median_energy_error_j", energy->count > 1 ? energy->error : NAN);
    if (steps->slowest.step.number) {
        json_object *slowest = put(entry, "slowest", describe_step(result, &steps->slowest.step));
        put_text(slowest, "cause", cause_name(steps->slowest.cause));
        put_count(slowest, "excess_ns", steps->slowest.cause ? steps->slowest.excess : -1);
        put(slowest, "where", account_json_places(&steps->slowest.places));
    }
    FOR_EACH(step, steps->list)
        put_line(&lines, describe_step(result, step));
    put_lines(entry, "list", &lines);
}

static void put_peers(json_object *root, const struct result *result)
{
    struct efficiency efficiency = peers_efficiency(result);
    struct awaited_rank awaited = peers_most_awaited(result);

    if (!isnan(efficiency.parallel)) {
        json_object *entry = put(root, "efficiency", json_object_new_object());
        put_number(entry, "parallel", efficiency.parallel);
        put_number(entry, "load_balance", efficiency.load_balance);
        put_number(entry, "communication", efficiency.communication);
    }
    if (awaited.rank >= 0) {
        json_object *entry = put(root, "most_awaited", json_object_new_object());
        struct buffer doing = {0};
        peers_describe_excess(result, awaited.rank, &doing);
        put_count(entry, "rank", awaited.rank);
        put_number(entry, "pct", 100 * awaited.share);
        put_text(entry, "doing", buffer_text(&doing));
        buffer_free(&doing);
    }
}

void account_json_put(json_object *root, const struct result *result)
{
    const struct accounts *accounts = &result->accounts;

    put_text(root, "verdict", result->findings.verdict);
    put_text(root, "unjudged", result->findings.unjudged ? result->findings.unjudged : "");
    if (account_time(&accounts->whole) > 0)
        put(root, "time", account_json_causes(&accounts->whole));
    if (account_time(&accounts->judged) > 0) {
        json_object *judged = put(root, "judged", json_object_new_object());
        put_seconds(judged, "from_s", result->steps.judged.start - result_origin(result));
        put_seconds(judged, "to_s", result->steps.judged.end - result_origin(result));
        put(judged, "time", account_json_causes(&accounts->judged));
    }
    if (result->steps.count > 0)
        put_steps(root, result);
    put_peers(root, result);
}
