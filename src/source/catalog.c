#include "source/catalog.h"

#include <string.h>

#include "base/names.h"
#include "base/text.h"
#include "model/job.h"
#include "source/file_sets.h"
#include "source/folders.h"
#include "source/paths.h"
#include "source/prepare.h"

/* Another tool's ranks begin their traces within about this time of each other. */
#define TRACING_SPREAD (10 * MINUTE)

enum { LOOKED_BACK = 64 }; /* runs, for one that a file may be of though its id differs */

struct run {
    const struct job_file *first;
    size_t job;
};

struct sorting {
    struct catalog *catalog;
    ARRAY(struct run) runs;
    struct map runs_by_id;    /* by a hash; the latest run's number plus one */
    struct map jobs_by_batch; /* likewise */
    struct map starts;        /* of the files, by run and rank */
    struct map exports;       /* the hashes of the ids that exports of these jobs would have */
};

static void add_unread(struct catalog *catalog, const char *message)
{
    ARRAY_PUSH(catalog->unread, memory_checked(strdup(message)));
}

/* A folder holds much besides jobs. Only what should have been one is worth a complaint. */
static bool identify(struct job_file *file, const void *named, struct error *error)
{
    enum file_fault fault =
        prepare_open(file, error) ? prepare_identify(file, error) : FAULT_FOREIGN;

    file->is_open = fault == FAULT_NONE;
    if (fault != FAULT_NONE && (fault != FAULT_FOREIGN || folders_is_recording_name(file->path) ||
                                names_find(named, file->path) != NAME_ABSENT)) {
        paths_name_in_error(file, error);
        file->damage = memory_checked(strdup(error->message));
    }
    storage_free(&file->converted);
    file->converted = (struct storage){0};
    return true;
}

static uint64_t hash_of(const char *first, const char *second)
{
    return map_mix(0, text_hash(text_hash(0, first), second));
}

/* Another tool's file is named after what it holds, so only its folder tells two jobs apart. */
static uint64_t hash_id(const struct job_file *file)
{
    char folder[PATH_MAX] = "";

    if (!job_is_recording(&file->job))
        TEXT_FORMAT(folder, "%.*s", (int)(text_basename(file->path) - file->path), file->path);
    return hash_of(job_is_driver(&file->job) ? file->job.driver : file->job.id, folder);
}

static bool are_in_one_folder(const char *a, const char *b)
{
    size_t length = (size_t)(text_basename(a) - a);
    return text_basename(b) == b + length && strncmp(a, b, length) == 0;
}

/* An id can come again, as a pid does in each new container. Then a rank does too. Another tool's
 * id may say no more than how many ranks there were. */
static bool has_room(const struct sorting *sorting, size_t run, const struct job_file *file)
{
    const struct job_file *first = sorting->runs.at[run].first;
    const int64_t *start = map_find(&sorting->starts, map_key((int32_t)run, file->job.rank));

    if (!job_is_recording(&file->job))
        return file->job.start - first->job.start < TRACING_SPREAD &&
               are_in_one_folder(first->path, file->path);
    return !start || *start == file->job.start || file->job.allocation;
}

/* Among many jobs, several may well start together. */
static bool are_launched_alike(const struct job *a, const struct job *b)
{
    return job_same_run(a, b) && (!job_is_recording(a) || (text_equal(a->command, b->command) &&
                                                           text_equal(a->labels, b->labels)));
}

/* Returns the run's number plus one, or 0. */
static size_t find_run(const struct sorting *sorting, const struct job_file *file)
{
    const int64_t *namesake = map_find(&sorting->runs_by_id, hash_id(file));
    const int64_t *driver = map_find(&sorting->runs_by_id, hash_of(file->job.driver, ""));

    if (sorting->runs.count == 0)
        return 0;
    if (namesake || (driver && *file->job.driver)) {
        size_t run = (size_t)(namesake ? *namesake : *driver);
        return has_room(sorting, run - 1, file) ? run : 0;
    }
    for (size_t run = sorting->runs.count; run > 0 && run + LOOKED_BACK > sorting->runs.count;
         run--) {
        const struct job_file *first = sorting->runs.at[run - 1].first;
        if (are_launched_alike(&first->job, &file->job) && has_room(sorting, run - 1, file))
            return run;
    }
    return 0;
}

/* A batch job's steps and attempts are one job, unless their labels differ, as in a sweep. Its
 * allocation is another. */
static size_t find_job(struct sorting *sorting, const struct job *job)
{
    struct catalog *catalog = sorting->catalog;
    bool is_of_batch = *job->batch && (job->step >= 0 || job->allocation) && !job_is_export(job);
    uint64_t key = map_mix(hash_of(job->batch, job->user),
                           hash_of(job->labels, job->allocation ? "allocation" : ""));
    int64_t alone = 0,
            *number = is_of_batch ? map_get_or_add(&sorting->jobs_by_batch, key) : &alone;

    if (*number == 0) {
        ARRAY_PUSH(
            catalog->jobs,
            (struct catalog_job){.batch = is_of_batch ? memory_checked(strdup(job->batch)) : NULL,
                                 .start = job->start});
        *number = (int64_t)catalog->jobs.count;
    }
    return (size_t)*number - 1;
}

static void add_file(struct sorting *sorting, const struct job_file *file)
{
    size_t run = find_run(sorting, file);

    if (run == 0) {
        ARRAY_PUSH(sorting->runs, (struct run){file, find_job(sorting, &file->job)});
        run = sorting->runs.count;
    }
    *map_get_or_add(&sorting->runs_by_id, hash_id(file)) = (int64_t)run;
    *map_get_or_add(&sorting->starts, map_key((int32_t)run - 1, file->job.rank)) = file->job.start;
    ARRAY_PUSH(sorting->catalog->jobs.at[sorting->runs.at[run - 1].job].paths,
               memory_checked(strdup(file->path)));
}

static int compare_starts(const void *a, const void *b)
{
    const struct job_file *x = a, *y = b;
    return x->job.start != y->job.start ? (x->job.start > y->job.start ? 1 : -1)
                                        : strverscmp(x->path, y->path);
}

static void sort_into_jobs(struct job_files *files, struct catalog *catalog)
{
    struct sorting sorting = {.catalog = catalog};

    FOR_EACH(file, files->list) {
        struct job marked = file->job;
        job_mark_as_export(&marked);
        if (file->damage)
            add_unread(catalog, file->damage);
        if (file->is_open && !job_is_export(&file->job))
            map_get_or_add(&sorting.exports, hash_of(marked.id, ""));
    }
    if (files->list.count > 0)
        qsort(files->list.at, files->list.count, sizeof *files->list.at, compare_starts);
    FOR_EACH(file, files->list) {
        if (file->is_open && !map_find(&sorting.exports, hash_of(file->job.id, "")))
            add_file(&sorting, file);
    }
    free(sorting.runs.at);
    map_free(&sorting.runs_by_id);
    map_free(&sorting.jobs_by_batch);
    map_free(&sorting.starts);
    map_free(&sorting.exports);
}

struct catalog catalog_make(char *const *paths, size_t count, const struct source_options *options)
{
    struct job_files files = job_files_new(options);
    struct catalog catalog = {0};
    struct names named = {0};
    struct error error;

    for (size_t i = 0; i < count; i++) {
        names_add(&named, paths[i]);
        if (paths_is_folder(paths[i]))
            folders_list_all(paths[i], &files);
        else
            ARRAY_PUSH(files.list, job_file_new(paths[i], files.context));
    }
    FOR_EACH(damage, files.damage)
        add_unread(&catalog, *damage);
    file_sets_join(&files);
    paths_drop_twins(&files);
    job_files_each(&files, identify, &named, &error);
    sort_into_jobs(&files, &catalog);
    job_files_free(&files);
    names_free(&named);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    FOR_EACH(job, catalog->jobs) {
        FOR_EACH(path, job->paths)
            free(*path);
        free((void *)job->paths.at);
        free(job->batch);
    }
    FOR_EACH(message, catalog->unread)
        free(*message);
    free(catalog->jobs.at);
    free((void *)catalog->unread.at);
}
