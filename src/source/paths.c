#include "source/paths.h"

#include <string.h>
#include <sys/stat.h>

#include "base/names.h"
#include "base/text.h"
#include "import/twins.h"
#include "source/file_sets.h"
#include "source/folders.h"
#include "source/jobs.h"
#include "source/prepare.h"
#include "source/survey.h"
#include "source/windows.h"

/* The ranks of a job write their traces within about this time of each other. */
#define WRITING_SPREAD (10 * MINUTE)

enum { UNREAD_NAMED = 6 };

bool paths_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void keep_open_files(struct job_files *files)
{
    size_t kept = 0;

    FOR_EACH(file, files->list) {
        if (file->damage)
            ARRAY_PUSH(files->damage, file->damage);
        file->damage = NULL;
        if (file->is_open)
            files->list.at[kept++] = *file;
        else
            job_file_free(file);
    }
    files->list.count = kept;
}

/* A name cannot prove that a poorer form is of the same run, so the first of those is told. */
void paths_drop_twins(struct job_files *files)
{
    struct names paths = {0};
    char twin[PATH_MAX];
    size_t kept = 0;

    FOR_EACH(file, files->list)
        names_add(&paths, file->path);
    FOR_EACH(file, files->list) {
        bool is_poorer = twins_find_richer(file->path, &paths, twin);
        if (is_poorer && !files->twins.size)
            buffer_printf(&files->twins,
                          "%s was left out, as %s is taken for a fuller form of the same trace. "
                          "To read it, name it alone.",
                          text_basename(file->path), text_basename(twin));
        if (is_poorer || twins_find_equal(file->path, &paths, twin))
            job_file_free(file);
        else
            files->list.at[kept++] = *file;
    }
    files->list.count = kept;
    names_free(&paths);
}

/* The folder's newest file that can hold events, or NULL. */
static const struct job_file *find_newest(const struct job_files *files)
{
    const struct job_file *newest = NULL;

    FOR_EACH(file, files->list) {
        if (file->format != FORMAT_LOG && (!newest || file->written > newest->written))
            newest = file;
    }
    return newest;
}

bool paths_name_in_error(const struct job_file *file, struct error *error)
{
    struct error cause = *error;

    if (!text_after(cause.message, file->path))
        error_set(error, "%s: %s", file->path, cause.message);
    return false;
}

/* Identifying a trace takes a good part of the time that converting it does. So those that look
 * like the newest job's are converted first, and the rest only if they are chosen after all. A
 * folder's files that cannot be read are left out, unless TMPDIR is to blame. */
static bool identify_in_folder(struct job_file *file, const void *newest_file, struct error *error)
{
    const struct job_file *newest = newest_file;

    if (newest && file->written > newest->written - WRITING_SPREAD &&
        text_equal_but_for_digits(file->path, newest->path))
        prepare_convert(file, error);
    enum file_fault fault = prepare_identify(file, error);
    if (fault != FAULT_NONE)
        paths_name_in_error(file, error);
    if (fault == FAULT_DAMAGED && !file->is_backup)
        file->damage = memory_checked(strdup(error->message));
    /* A batch job's later steps and attempts move its earlier files aside, if they share a name. */
    file->is_open = fault == FAULT_NONE && (!file->is_backup || *file->job.batch);
    return fault != FAULT_SCRATCH;
}

static bool open_in_folder(struct job_file *file, const void *unused, struct error *error)
{
    (void)unused;
    prepare_open(file, error);
    return true;
}

/* Fails if the folder has only damaged files. */
static bool open_folder(const char *folder, struct job_files *found, struct error *error)
{
    const char *wanted = found->context->options.job;

    if (!folders_list(folder, found, error))
        return false;
    file_sets_join(found);
    paths_drop_twins(found);
    job_files_each(found, open_in_folder, NULL, error);
    keep_open_files(found);
    if (!job_files_each(found, identify_in_folder, wanted ? NULL : find_newest(found), error))
        return false;
    keep_open_files(found);
    if (!windows_join(found, error))
        return false;
    keep_open_files(found);
    return found->list.count > 0 || found->damage.count == 0 ||
           FAIL(error, "%s", found->damage.at[0]);
}

static bool choose_in_folder(const char *folder, struct job_files *found, struct error *error)
{
    struct buffer below = {0};
    bool opened = open_folder(folder, found, error);

    if (opened && found->list.count == 0)
        opened = folders_search(folder, found->context, &below, error) &&
                 (!below.size || open_folder(buffer_text(&below), found, error));
    if (opened && found->list.count == 0)
        opened = FAIL(error, "%s: nothing in this folder can be read; %s", folder,
                      import_expected().text);
    bool chosen = opened && jobs_choose(found, found->context->options.job,
                                        below.size ? buffer_text(&below) : folder, error);
    buffer_free(&below);
    return chosen;
}

static bool add_folder(const char *folder, struct job_files *files, struct error *error)
{
    struct job_files found = {.context = files->context};
    bool chosen = choose_in_folder(folder, &found, error);

    FOR_EACH(file, found.list)
        ARRAY_PUSH(files->list, *file);
    if (!files->other_jobs.size)
        buffer_add_text(&files->other_jobs, buffer_text(&found.other_jobs));
    if (!files->twins.size)
        buffer_add_text(&files->twins, buffer_text(&found.twins));
    FOR_EACH(damage, found.damage)
        ARRAY_PUSH(files->damage, *damage);
    free(found.list.at);
    free((void *)found.damage.at);
    buffer_free(&found.other_jobs);
    buffer_free(&found.twins);
    return chosen;
}

/* Opens a file that was named itself, and closes it again if it is another job's than --job's. A
 * lone log needs no identifying. */
static bool open_named(struct job_file *file, const void *is_alone, struct error *error)
{
    const char *wanted = file->context->options.job;

    if (file->is_open)
        return prepare_convert(file, error) || paths_name_in_error(file, error);
    if (!prepare_open(file, error) || !prepare_convert(file, error))
        return false;
    /* Any other fault shows when the file is replayed. */
    if ((file->format != FORMAT_LOG || wanted || !*(const bool *)is_alone) &&
        prepare_identify(file, error) == FAULT_FOREIGN)
        file->unread = prepare_explain(file);
    file->is_open = !wanted || !job_is_recording(&file->job) || job_is_named(&file->job, wanted) ||
                    job_is_driver(&file->job);
    return true;
}

/* A driver does not know its application's id, so --job keeps it for its executors' sake. */
static void leave_out_other_drivers(struct job_files *files, const char *wanted)
{
    struct names drivers = {0};

    FOR_EACH(file, files->list) {
        if (file->is_open && job_is_named(&file->job, wanted))
            names_add(&drivers, file->job.driver);
    }
    FOR_EACH(file, files->list)
        file->is_open &=
            !job_is_driver(&file->job) || names_find(&drivers, file->job.driver) != NAME_ABSENT;
    names_free(&drivers);
}

/* A shell's pattern takes in the summaries that a profiler writes beside its traces. */
static void leave_out_unread(struct job_files *files)
{
    size_t count = 0;

    FOR_EACH(file, files->list)
        count += file->unread != NULL;
    if (count == files->list.count)
        return;
    count = 0;
    FOR_EACH(file, files->list) {
        if (file->unread && count++ < UNREAD_NAMED)
            buffer_printf(&files->unread, "%s%s", count > 1 ? ", " : "", text_basename(file->path));
        file->is_open &= !file->unread;
    }
    if (count > UNREAD_NAMED)
        buffer_printf(&files->unread, " and %zu more", count - UNREAD_NAMED);
    keep_open_files(files);
}

/* A log is slow to read, and its end matters only if it began long before the recordings. */
static bool find_end(struct job_file *file, const void *earliest_recording, struct error *error)
{
    if (file->format == FORMAT_LOG && file->dated &&
        file->job.start < *(const int64_t *)earliest_recording - JOB_ZONE_DOUBT)
        survey_log(file);
    return survey_file(file, error);
}

bool paths_resolve(char *const *paths, size_t count, const struct source_options *options,
                   struct job_files *files, struct error *error)
{
    int64_t earliest = TIME_MAX; /* of the recordings */

    *files = job_files_new(options);
    for (size_t i = 0; i < count; i++) {
        if (!paths_is_folder(paths[i]))
            ARRAY_PUSH(files->list, job_file_new(paths[i], files->context));
        else if (!add_folder(paths[i], files, error))
            return false;
    }
    file_sets_join(files);
    paths_drop_twins(files);
    size_t named = files->list.count;
    if (!job_files_each(files, open_named, &(bool){count == 1}, error))
        return false;
    if (options->job)
        leave_out_other_drivers(files, options->job);
    keep_open_files(files);
    FOR_EACH(file, files->list)
        earliest = job_is_recording(&file->job) ? MIN(earliest, file->job.start) : earliest;
    if (files->list.count < named && earliest == TIME_MAX)
        return FAIL(error, "there is no job '%s' in these files", options->job);
    leave_out_unread(files);
    if (!windows_join(files, error))
        return false;
    keep_open_files(files);
    if (jobs_arrange(files) <= 1 || earliest == TIME_MAX)
        return true;
    return job_files_each(files, find_end, &earliest, error) &&
           jobs_check(files, options->job != NULL, error);
}
