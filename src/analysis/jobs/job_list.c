#include "analysis/jobs/job_list.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static char *copy(const char *text)
{
    return memory_checked(strdup(text));
}

struct job_row job_list_row_of(const struct result *result, const char *path)
{
    const struct job *job = result->telemetry.jobs.at;

    return (struct job_row){copy(result_job_id(result)),
                            copy(*job->name ? job->name : job->command),
                            copy(job->user),
                            copy(job->account),
                            copy(job->partition),
                            copy(job->batch),
                            copy(job->labels),
                            copy(path),
                            result->findings.list.count ? result->findings.list.at[0].id : NULL,
                            job->clock == JOB_CLOCK_WALL ? result->telemetry.start : UNKNOWN,
                            summary_of(result),
                            .is_all_clear = result->findings.all_clear,
                            .is_allocation = job->allocation};
}

static void mark_runs_in_allocations(struct job_list *list)
{
    struct names allocations = {0};

    FOR_EACH(row, list->rows) {
        if (row->is_allocation)
            names_add(&allocations, row->batch);
    }
    FOR_EACH(row, list->rows)
        row->is_within_allocation =
            !row->is_allocation && names_find(&allocations, row->batch) != NAME_ABSENT;
    names_free(&allocations);
}

static struct job_group new_group(const char *name)
{
    return (struct job_group){copy(name), .gpu_seconds = NAN, .idle_gpu_seconds = NAN,
                              .joules = NAN};
}

static void add_to_group(struct job_group *group, const struct summary *job)
{
    group->jobs++;
    group->jobs_without_energy +=
        job->gpus > 0 && (isnan(job->joules) || summary_energy_is_partial(job));
    group->gpu_seconds = add_known(group->gpu_seconds, job->gpu_seconds);
    group->idle_gpu_seconds = add_known(group->idle_gpu_seconds, job->idle_gpu_seconds);
    group->joules = add_known(group->joules, job->joules);
}

static const char *find_field(const struct job_row *row, const char *key)
{
    return text_equal(key, "user")        ? row->user
           : text_equal(key, "account")   ? row->account
           : text_equal(key, "partition") ? row->partition
                                          : NULL;
}

bool job_list_is_field(const char *key)
{
    return find_field(&(struct job_row){.user = "", .account = "", .partition = ""}, key) != NULL;
}

/* The name of the row's group, or NULL if another row stands for it there. An allocation does not
 * know its runs' labels. */
static const char *group_name(const struct job_row *row, const char *key, struct label *label)
{
    const char *field = find_field(row, key);

    if (!field && labels_find(row->labels, key, label))
        return label->value;
    return row->is_within_allocation ? NULL : field ? field : "";
}

static int compare_groups(const void *a, const void *b)
{
    const struct job_group *x = a, *y = b;
    return x->gpu_seconds != y->gpu_seconds ? (x->gpu_seconds < y->gpu_seconds ? 1 : -1)
                                            : strverscmp(x->name, y->name);
}

void job_list_add_up(struct job_list *list, const char *key)
{
    struct names names = {0};
    struct label label;

    mark_runs_in_allocations(list);
    list->total = new_group("");
    FOR_EACH(row, list->rows) {
        const char *name = key ? group_name(row, key, &label) : NULL;
        if (!row->is_within_allocation)
            add_to_group(&list->total, &row->summary);
        if (!name)
            continue;
        uint32_t number = names_add(&names, name);
        if (number == list->groups.count)
            ARRAY_PUSH(list->groups, new_group(name));
        add_to_group(&list->groups.at[number], &row->summary);
    }
    if (list->groups.count > 0)
        qsort(list->groups.at, list->groups.count, sizeof *list->groups.at, compare_groups);
    names_free(&names);
}

void job_list_free(struct job_list *list)
{
    FOR_EACH(row, list->rows) {
        char *texts[] = {row->id,        row->name,  row->user,   row->account,
                         row->partition, row->batch, row->labels, row->path};
        for (size_t i = 0; i < LENGTH(texts); i++)
            free(texts[i]);
    }
    FOR_EACH(group, list->groups)
        free(group->name);
    free(list->total.name);
    free(list->rows.at);
    free(list->groups.at);
}
