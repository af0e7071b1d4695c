#include "source/jobs.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/names.h"
#include "base/text.h"

enum { NAMED_MAX = 6, COPY = -1 };

/* The files of one run. */
struct run {
    const struct job_file *newest;
    int64_t start, end;
    size_t files;
    struct names hosts;
    bool only_backups;
    bool chosen;
    size_t job; /* the place of its job's first run */
};

struct runs {
    ARRAY(struct run) list; /* by file->run, so the newest first */
};

/* An export began when its original did, and yields to it. */
static int compare_newest_first(const void *a, const void *b)
{
    const struct job_file *x = *(struct job_file *const *)a, *y = *(struct job_file *const *)b;
    int x_yields = x->is_backup || job_is_export(&x->job) || !job_is_recording(&x->job),
        y_yields = y->is_backup || job_is_export(&y->job) || !job_is_recording(&y->job);

    if (x->job.start != y->job.start)
        return x->job.start > y->job.start ? -1 : 1;
    return x_yields != y_yields ? x_yields - y_yields : (x > y) - (x < y);
}

static bool is_copy(const struct job *a, const struct job *b)
{
    return job_is_recording(a) && a->start == b->start && a->rank == b->rank &&
           text_equal(a->id, b->id) && text_equal(a->host, b->host);
}

/* An id can come again, as in a job that is run twice. A rank that comes again begins another run,
 * and so does an allocation's host. */
static size_t find_run(const struct runs *runs, const struct map *ranks, const struct job *job)
{
    for (size_t run = runs->list.count; run-- > 0;) {
        if (!job_same_run(&runs->list.at[run].newest->job, job))
            continue;
        bool again = job->allocation
                         ? names_find(&runs->list.at[run].hosts, job->host) != NAME_ABSENT
                         : job->rank >= 0 && map_find(ranks, map_key((int32_t)run, job->rank));
        return again ? runs->list.count : run;
    }
    return runs->list.count;
}

static void free_runs(struct runs *runs)
{
    FOR_EACH(run, runs->list)
        names_free(&run->hosts);
    free(runs->list.at);
}

/* Sets each file's `run`. */
static struct runs find_runs(const struct job_files *files)
{
    ARRAY(struct job_file *) sorted = {0};
    struct runs runs = {0};
    struct map ranks = {0};

    ARRAY_RESERVE(sorted, files->list.count);
    FOR_EACH(file, files->list)
        ARRAY_PUSH(sorted, file);
    qsort((void *)sorted.at, sorted.count, sizeof(struct job_file *), compare_newest_first);
    FOR_EACH(each, sorted) {
        struct job_file *file = *each;
        file->run = COPY;
        if (each > sorted.at && is_copy(&file->job, &each[-1]->job))
            continue;
        size_t place = find_run(&runs, &ranks, &file->job);
        ARRAY_EXTEND(runs.list, place);
        struct run *run = &runs.list.at[place];
        if (run->files == 0)
            *run = (struct run){file, .only_backups = true, .job = place};
        file->run = (int)place;
        names_add(&run->hosts, file->job.host);
        run->start = file->job.start;
        run->end = MAX(run->end, file->end);
        run->files++;
        run->only_backups &= file->is_backup;
        map_get_or_add(&ranks, map_key(file->run, MAX(file->job.rank, 0)));
    }
    free((void *)sorted.at);
    map_free(&ranks);
    return runs;
}

/* Drops the files of the runs that are not chosen, and copies. */
static void keep_chosen(struct job_files *files, const struct runs *runs)
{
    size_t kept = 0;

    FOR_EACH(file, files->list) {
        if (file->run != COPY && runs->list.at[file->run].chosen)
            files->list.at[kept++] = *file;
        else
            job_file_free(file);
    }
    files->list.count = kept;
}

/* Not every scheduler counts attempts, but a step that comes again shows one. */
static bool was_requeued(const struct runs *runs, const struct run *pick)
{
    const struct job *job = &pick->newest->job;

    FOR_EACH(run, runs->list) {
        const struct job *other = &run->newest->job;
        if (run != pick && job_same_batch(job, other) &&
            (job->attempt != other->attempt || text_equal(job->id, other->id)))
            return true;
    }
    return false;
}

static const struct run *pick_run(const struct runs *runs, const char *wanted)
{
    FOR_EACH(run, runs->list) {
        if (wanted ? job_is_named(&run->newest->job, wanted) : !run->only_backups)
            return run;
    }
    return NULL;
}

/* Those with the id `except` are left out. */
static void list_other_ids(const struct runs *runs, const char *except, struct buffer *out)
{
    struct names ids = {0};

    FOR_EACH(run, runs->list) {
        if (!run->chosen && !run->only_backups && !text_equal(run->newest->job.id, except))
            names_add(&ids, run->newest->job.id);
    }
    for (size_t i = 0; i < MIN(ids.list.count, NAMED_MAX); i++)
        buffer_printf(out, "%s%s", i ? ", " : "", ids.list.at[i]);
    if (ids.list.count > NAMED_MAX)
        buffer_printf(out, " and %zu more", ids.list.count - NAMED_MAX);
    names_free(&ids);
}

static void describe_choice(const struct runs *runs, const struct job *pick, struct buffer *out)
{
    struct buffer others = {0};
    size_t chosen = 0, of_batch = 0, namesakes = 0;

    FOR_EACH(run, runs->list) {
        chosen += run->chosen;
        of_batch += job_same_batch(pick, &run->newest->job);
        namesakes +=
            !run->chosen && !run->only_backups && text_equal(run->newest->job.id, pick->id);
    }
    list_other_ids(runs, pick->id, &others);
    if (others.size || namesakes || of_batch > chosen)
        buffer_printf(out, "This is job %s.", chosen > 1 ? pick->batch : pick->id);
    if (others.size)
        buffer_printf(out, " The folder also holds %s; --job chooses.", buffer_text(&others));
    if (namesakes)
        buffer_printf(out,
                      " %zu earlier run%s of that name %s left out; name a run's files to see it.",
                      namesakes, namesakes > 1 ? "s" : "", namesakes > 1 ? "are" : "is");
    if (of_batch > chosen)
        buffer_printf(out, " --job %s adds up all %zu runs of its batch job.", pick->batch,
                      of_batch);
    buffer_free(&others);
}

bool jobs_choose(struct job_files *files, const char *wanted, const char *folder,
                 struct error *error)
{
    struct runs runs = find_runs(files);
    const struct run *pick = pick_run(&runs, wanted);
    bool several = pick && (wanted || was_requeued(&runs, pick));
    struct buffer others = {0};

    FOR_EACH(run, runs.list) {
        const struct job *job = &run->newest->job;
        run->chosen = run == pick || (several && job_same_batch(&pick->newest->job, job) &&
                                      (!wanted || job_is_named(job, wanted)));
    }
    list_other_ids(&runs, "", &others);
    if (pick)
        describe_choice(&runs, &pick->newest->job, &files->other_jobs);
    else if (wanted)
        error_set(error, "%s: there is no job '%s' here, only %s", folder, wanted,
                  buffer_text(&others));
    else
        error_set(error, "%s: this folder holds only backups", folder);
    keep_chosen(files, &runs);
    buffer_free(&others);
    free_runs(&runs);
    return pick != NULL;
}

static bool comes_before(const struct job_file *a, const struct job_file *b)
{
    if (a->place != b->place)
        return a->place < b->place;
    return a->dated && (!b->dated || a->job.start < b->job.start);
}

static int compare_places(const void *a, const void *b)
{
    const struct job_file *x = *(struct job_file *const *)a, *y = *(struct job_file *const *)b;
    return comes_before(x, y) ? -1 : comes_before(y, x) ? 1 : (x > y) - (x < y);
}

/* A host's files go by their starts, as merging needs. Hosts go by rank, so that messages between
 * neighbours are soon paired. Files with no date come last, in the order in which they were named.
 */
static void put_in_order(struct job_files *files)
{
    struct names hosts = {0};
    ARRAY(int) lowest = {0};
    ARRAY(struct job_file *) sorted = {0};
    struct job_file *list = memory_new((files->list.count + 1) * sizeof *list);

    ARRAY_RESERVE(lowest, files->list.count);
    ARRAY_RESERVE(sorted, files->list.count);
    FOR_EACH(file, files->list) {
        uint32_t host = names_add(&hosts, file->job.host);
        if (host == lowest.count)
            ARRAY_PUSH(lowest, file->job.rank);
        lowest.at[host] = MIN(lowest.at[host], file->job.rank);
        ARRAY_PUSH(sorted, file);
    }
    FOR_EACH(file, files->list)
        file->place = *file->job.host ? MAX(lowest.at[names_find(&hosts, file->job.host)], 0) : 0;
    qsort((void *)sorted.at, sorted.count, sizeof(struct job_file *), compare_places);
    for (size_t i = 0; i < sorted.count; i++)
        list[i] = *sorted.at[i];
    free(files->list.at);
    files->list.at = list;
    files->list.capacity = files->list.count + 1;
    names_free(&hosts);
    free(lowest.at);
    free((void *)sorted.at);
}

int jobs_arrange(struct job_files *files)
{
    struct runs runs = find_runs(files);
    int count = (int)runs.list.count;

    FOR_EACH(run, runs.list)
        run->chosen = true;
    keep_chosen(files, &runs);
    put_in_order(files);
    free_runs(&runs);
    return count;
}

static bool overlap(const struct run *a, const struct run *b, int64_t slack)
{
    return a->start - slack <= b->end && b->start - slack <= a->end;
}

static bool share_a_host(const struct run *a, const struct run *b)
{
    FOR_EACH(host, a->hosts.list) {
        if (names_find(&b->hosts, *host) != NAME_ABSENT)
            return true;
    }
    return false;
}

/* Another tool's file does not say whose it is, so only its date can part it from a recording. */
static bool is_of_another_time(const struct runs *runs, const struct run *foreign)
{
    bool has_recording = false;

    FOR_EACH(run, runs->list) {
        if (!job_is_recording(&run->newest->job))
            continue;
        if (overlap(run, foreign, JOB_ZONE_DOUBT))
            return false;
        has_recording = true;
    }
    return has_recording && foreign->newest->dated;
}

enum relation { APART, UNRELATED, TOGETHER };

/* Ranks that nothing ties together are taken for one job if their hosts ran at the same time. */
static enum relation find_relation(const struct run *a, const struct run *b, bool whole_batch)
{
    const struct job *x = &a->newest->job, *y = &b->newest->job;
    bool same_host = share_a_host(a, b);

    if (text_equal(x->id, y->id) || job_are_siblings(x, y) || (whole_batch && job_same_batch(x, y)))
        return TOGETHER;
    if (*x->batch && *y->batch && !text_equal(x->batch, y->batch))
        return APART;
    if (job_has_command(x) && job_has_command(y) && same_host)
        return APART;
    bool watch_one_host = same_host && !job_has_command(x) && !job_has_command(y);
    return overlap(a, b, 0) || watch_one_host ? TOGETHER : UNRELATED;
}

static bool joins(const struct runs *runs, const struct run *run, size_t job, bool whole_batch)
{
    bool together = false;

    for (const struct run *member = runs->list.at + job; member < run; member++) {
        enum relation relation = member->job == job && job_is_recording(&member->newest->job)
                                     ? find_relation(member, run, whole_batch)
                                     : UNRELATED;
        if (relation == APART)
            return false;
        together |= relation == TOGETHER;
    }
    return together;
}

static void describe_run(const struct run *run, struct buffer *out)
{
    const struct job *job = &run->newest->job;
    time_t start = run->start / SECOND;
    struct tm local;
    char date[32] = "";

    if (localtime_r(&start, &local))
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S", &local);
    buffer_printf(out, "%s%s (", out->size ? "; " : "", job->id);
    text_add_printable(out, text_basename(run->newest->path), 30);
    buffer_printf(out, "%s, from %s)", run->files > 1 ? " and more" : "", date);
}

bool jobs_check(const struct job_files *files, bool whole_batch, struct error *error)
{
    struct runs runs = find_runs(files);
    struct buffer list = {0};
    size_t jobs = 0;

    FOR_EACH(run, runs.list) {
        size_t own = run->job;
        bool ours = job_is_recording(&run->newest->job);
        for (size_t job = 0; ours && job < own && run->job == own; job++) {
            if (runs.list.at[job].job == job && joins(&runs, run, job, whole_batch))
                run->job = job;
        }
        if ((ours ? run->job == own : is_of_another_time(&runs, run)) && jobs++ < NAMED_MAX)
            describe_run(run, &list);
    }
    if (jobs > 1)
        error_set(error,
                  "these files are of %zu jobs, not one: %s%s. Give one job's files, choose with "
                  "--job ID, or compare two with gpuwhy diff",
                  jobs, buffer_text(&list), jobs > NAMED_MAX ? "; and more" : "");
    buffer_free(&list);
    free_runs(&runs);
    return jobs <= 1;
}
