/* The rule about GPUs that worked, and then held their memory and did nothing, or spun. */
#include <math.h>

#include "analysis/rules/sampled_host.h"
#include "analysis/rules/trend_text.h"

#define SAME_TIME (2 * MINUTE)

/* The GPUs of an incident that stalled in one way. */
struct group {
    struct finding named; /* only its GPUs */
    const struct stall *longest;
};

static struct group find_group(const struct result *result, const struct incident *incident,
                               bool spins)
{
    struct group group = {0};

    FOR_EACH(stall, incident->stalls) {
        if (stall->spins != spins)
            continue;
        ARRAY_PUSH(group.named.gpus, result_device(result, stall->device));
        if (!group.longest || stall->lost.seconds > group.longest->lost.seconds)
            group.longest = stall;
    }
    trend_sort_gpus(&group.named);
    return group;
}

static void describe_idle(const struct result *result, const struct group *idle, struct buffer *out)
{
    trend_name_gpus(result, &idle->named, out);
    if (!isnan(idle->longest->held.amount))
        buffer_printf(out, " held %s%s of memory and", idle->named.gpus.count > 1 ? "about " : "",
                      trend_memory_size(idle->longest->held).text);
    buffer_add_text(out, " did no work");
}

static void describe_spinning(const struct result *result, const struct group *spinning,
                              struct buffer *out)
{
    const struct stall *stall = spinning->longest;

    trend_name_gpus(result, &spinning->named, out);
    buffer_printf(out, " showed %.0f%% busy on a steady %.0f W, down from %.0f W",
                  100 * stall->lost.busy_seconds / stall->lost.seconds, stall->spin_watts,
                  stall->working_watts);
}

static const char *ending(const struct result *result, const struct stall *stall)
{
    switch (stall->end) {
    case STALL_RESUMED:
        return "and then the work went on";
    case STALL_FREED:
        return isnan(stall->held.amount) ? "and then that stopped" : "until the memory was freed";
    case STALL_SUCCEEDED:
        return "until the command finished";
    case STALL_KILLED:
        return "until the command was ended or failed";
    default:
        return result->is_live ? "so far" : "to the last sample";
    }
}

static void describe_who_left(const struct result *result, const struct incident *incident,
                              struct buffer *out)
{
    struct finding left = {0};

    FOR_EACH(id, incident->left)
        ARRAY_PUSH(left.gpus, result_device(result, *id));
    if (left.gpus.count == 0)
        return;
    buffer_add_text(out, " The memory of ");
    trend_name_gpus(result, &left, out);
    buffer_add_text(out, " was freed as that began, so a process there may have died.");
    free((void *)left.gpus.at);
}

static bool follows_silence(const struct result *result, const struct stall *stall)
{
    FOR_EACH(host, result->trends.silent_hosts) {
        if (llabs(host->silence.start - stall->lost.when.start) <= SAME_TIME)
            return true;
    }
    return false;
}

static void advise(const struct rule_context *context, const struct incident *incident,
                   const struct group *idle, const struct group *spinning, struct finding *finding)
{
    enum stall_end end = incident->main.end;
    struct buffer *fix = &finding->fix;

    if (follows_silence(context->result, &incident->main)) {
        buffer_add_text(fix, "Look first at the host that fell silent at that time, which the job "
                             "seems to wait for.");
        return;
    }
    if (spinning->longest && idle->longest) {
        buffer_add_text(fix, "Look first at the process on ");
        trend_name_gpus(context->result, &idle->named, fix);
        buffer_add_text(fix, ", which the others seem to wait for. ");
    } else if (spinning->longest) {
        buffer_add_text(fix, "Look in each rank's output for one that died or lost the network. ");
    } else if ((end == STALL_SUCCEEDED || end == STALL_RESUMED) &&
               sampled_host_explain(context, finding)) {
        return;
    }
    if (end == STALL_LASTS)
        buffer_add_text(fix, "If the job is still there, see where it stands with gpuwhy monitor "
                             "--pid PID, and end it. ");
    else
        buffer_add_text(fix, "See what the job's output says of that time. ");
    if (spinning->longest)
        buffer_add_text(fix, "A timeout on collectives makes such a job fail instead of waiting.");
    else if (end == STALL_SUCCEEDED || end == STALL_FREED)
        buffer_add_text(fix, "If it was working on the CPU, do that part in a job with no GPU.");
    else
        buffer_add_text(fix, "For a server or a notebook that waits for work, this is no fault.");
}

/* GPUs that never worked, and those whose process or host died, are no sign of life. */
static bool is_of_whole_job(const struct result *result, const struct incident *incident,
                            const struct finding *finding)
{
    size_t working = 0;

    FOR_EACH(gpu, result->telemetry.devices)
        working += (*gpu)->in_job && (*gpu)->history.active.start;
    FOR_EACH(host, result->trends.silent_hosts)
        working -= MIN(host->gpus.count, working);
    return !result->is_live && finding->gpus.count + incident->left.count >= working;
}

static void add_headline(const struct result *result, const struct incident *incident,
                         struct finding *finding)
{
    const struct stall *stall = &incident->main;

    if (!stall_is_fatal(stall) || stall->after_bursts)
        return;
    if (is_of_whole_job(result, incident, finding))
        buffer_add_text(&finding->headline, "The job");
    else
        trend_name_gpus(result, finding, &finding->headline);
    if (result->is_live)
        buffer_printf(&finding->headline, " stalled %s ago.",
                      units_duration(stall->lost.when.end - stall->lost.when.start).text);
    else
        buffer_printf(&finding->headline,
                      " stalled after %s, and did no work in the %s that followed.",
                      trend_time_since_start(result, stall->lost.when.start).text,
                      trend_seconds(stall->lost.seconds).text);
}

static void add_stalls(const struct result *result, const struct incident *incident,
                       struct finding *finding)
{
    FOR_EACH(stall, incident->stalls)
        trend_add_downtime(finding, result_device(result, stall->device), &stall->lost);
}

static void report_incident(struct rule_context *context, const struct incident *incident)
{
    const struct result *result = context->result;
    const struct stall *stall = &incident->main;
    struct group idle = find_group(result, incident, false),
                 spinning = find_group(result, incident, true);
    struct finding finding = rule_new_finding(context);
    struct buffer *message = &finding.message;

    add_stalls(result, incident, &finding);
    trend_sort_gpus(&finding);
    finding.when = stall->lost.when;
    buffer_printf(message, "After %s, ", trend_time_since_start(result, finding.when.start).text);
    if (spinning.longest)
        describe_spinning(result, &spinning, message);
    if (spinning.longest)
        buffer_add_text(message, idle.longest ? ", while " : ", as when a kernel waits for a peer");
    if (idle.longest)
        describe_idle(result, &idle, message);
    buffer_printf(message, ". That lasted %s, %s.", trend_seconds(stall->lost.seconds).text,
                  ending(result, stall));
    if (stall->after_bursts)
        buffer_add_text(message, " The work had come in bursts, but with far shorter pauses.");
    describe_who_left(result, incident, message);
    advise(context, incident, &idle, &spinning, &finding);
    add_headline(result, incident, &finding);
    rule_add_evidence(&finding, "stalled_s", stall->lost.seconds);
    rule_add_evidence(&finding, "idle_gpus", (double)idle.named.gpus.count);
    rule_add_evidence(&finding, "spinning_gpus", (double)spinning.named.gpus.count);
    rule_add_evidence(&finding, "spinning_w",
                      spinning.longest ? spinning.longest->spin_watts : NAN);
    rule_add_evidence(&finding, "working_w", stall->working_watts);
    rule_fire(context, &finding);
    free((void *)idle.named.gpus.at);
    free((void *)spinning.named.gpus.at);
}

static void report_the_rest(struct rule_context *context, const struct incident *incidents,
                            size_t count)
{
    struct finding finding = rule_new_finding(context);

    for (size_t i = 0; i < count; i++)
        add_stalls(context->result, &incidents[i], &finding);
    trend_sort_gpus(&finding);
    finding.when = incidents[0].main.lost.when;
    finding.emphasis = 0;
    rule_name_gpus(context->result, &finding);
    buffer_printf(&finding.message, " had %zu more stall%s. The costliest began after %s.", count,
                  count > 1 ? "s" : "",
                  trend_time_since_start(context->result, finding.when.start).text);
    buffer_add_text(&finding.fix, "Choose a part of the recording with --from and --to.");
    rule_add_evidence(&finding, "stalls", (double)count);
    rule_fire(context, &finding);
}

/* The hang says more of the same time. */
static bool is_the_hang(const struct rule_context *context, const struct stall *stall)
{
    const struct device_result *gpu = result_device(context->result, stall->device);

    return rule_is_explained(context, gpu) &&
           stall->lost.when.end > context->result->hang.when.start;
}

void rule_stalled(struct rule_context *context)
{
    const struct incident *incidents = context->result->trends.incidents.at;
    size_t count = context->result->trends.incidents.count;

    for (size_t i = 0; i < MIN(count, INCIDENTS_DESCRIBED); i++) {
        if (!is_the_hang(context, &incidents[i].main))
            report_incident(context, &incidents[i]);
    }
    if (count > INCIDENTS_DESCRIBED)
        report_the_rest(context, incidents + INCIDENTS_DESCRIBED, count - INCIDENTS_DESCRIBED);
}
