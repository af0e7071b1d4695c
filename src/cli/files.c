#include "cli/files.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/redact.h"
#include "model/validator.h"
#include "store/reader.h"

static bool play_recording(struct input *input, bool start_only, struct sink *sink,
                           struct error *error)
{
    struct store_reader *reader = store_reader_new(input->path, sink);
    bool read;

    do
        read = store_reader_feed(reader, input->bytes.data, input->bytes.size, error);
    while (read && !start_only && input_next_chunk(input));
    store_reader_close(reader);
    return input->failed ? FAIL(error, "%s", input->error.message) : read;
}

bool files_play(const char *path, const struct import_options *options, struct sink *sink,
                struct progress *progress, struct error *error)
{
    struct redactor redactor = redactor_new(sink);
    struct sink *validator = validator_new(&redactor.sink);
    struct input input;
    bool played = input_open(&input, path, error);

    progress->input = &input;
    if (played && input.bytes.size == 0)
        played = FAIL(error, "%s: the file is empty; %s", path, import_expected().text);
    else if (played && store_recognise(input.bytes.data, input.bytes.size))
        played = play_recording(&input, options->start_only, validator, error);
    else if (played)
        played = import_file(&input, options, validator, error);
    validator_free(validator);
    progress->input = NULL;
    input_close(&input);
    return played;
}

struct glance {
    struct sink sink;
    struct job_file *file;
    bool has_job;
};

static void note_job(struct sink *sink, const struct fact *fact)
{
    struct glance *glance = (struct glance *)sink;
    struct job_file *file = glance->file;
    int64_t written = file->job.start;

    if (fact->kind != FACT_JOB || glance->has_job)
        return;
    glance->has_job = true;
    file->job = fact->job;
    file->dated = file->job.clock == JOB_CLOCK_WALL && file->job.start != UNKNOWN;
    file->job.start = file->dated ? file->job.start : written;
    if (!*file->job.id)
        TEXT_COPY(file->job.id, text_basename(file->path));
    job_find_batch(&file->job);
}

/* Reads just enough to learn whose file it is, if `look`. A pipe can be read only once, so it is
 * not. */
static bool glance_at(struct job_file *file, const struct import_options *options, bool look)
{
    struct glance glance = {{.fact = note_job}, file, false};
    struct import_options start = *options;
    struct stat status;
    struct error ignored;

    start.start_only = true;
    file->job = fact_new(FACT_JOB).job;
    file->job.start = 0;
    file->is_regular =
        !text_equal(file->path, "-") && stat(file->path, &status) == 0 && S_ISREG(status.st_mode);
    if (!file->is_regular || !look)
        return false;
    file->job.start = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    return files_play(file->path, &start, &glance.sink, &(struct progress){0}, &ignored);
}

static void note_last_sample(struct sink *sink, const struct samples *samples)
{
    struct job_file *file = ((struct glance *)sink)->file;
    file->end = MAX(file->end, samples->time[samples->rows - 1]);
}

static void note_last_event(struct sink *sink, const struct events *events)
{
    struct job_file *file = ((struct glance *)sink)->file;
    file->end = MAX(file->end, events->at[events->count - 1].end);
}

/* A file that was cut short does not say when it ends, so all its samples are read. */
void files_find_end(struct job_file *file, const struct import_options *options)
{
    struct glance glance = {{.samples = note_last_sample}, file, true};
    struct error ignored;

    if (file->end)
        return;
    file->end = file->job.start;
    glance.sink.events = job_is_recording(&file->job) ? NULL : note_last_event;
    files_play(file->path, options, &glance.sink, &(struct progress){0}, &ignored);
}

/* Another tool's file is slow to read, and its end matters only if it began long before ours. */
static bool are_one_job(struct job_files *files, bool whole_batch, int64_t earliest,
                        const struct import_options *options, struct error *error)
{
    FOR_EACH(file, files->list) {
        if (job_is_recording(&file->job) ||
            (file->dated && file->job.start < earliest - JOB_ZONE_DOUBT))
            files_find_end(file, options);
        file->end = MAX(file->end, file->job.start);
    }
    return job_files_check(files, whole_batch, error);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* A batch job's later steps and attempts move its earlier files aside, if they have one name. */
static bool list_folder(const char *folder, const struct import_options *options,
                        struct job_files *found, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);

    if (count < 0)
        return FAIL(error, "%s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        struct buffer path = {0};
        buffer_printf(&path, "%s/%s", folder, entries[i]->d_name);
        struct job_file file = {buffer_text(&path), .is_backup = path.data[path.size - 1] == '~'};
        if (glance_at(&file, options, true) && (!file.is_backup || *file.job.batch))
            ARRAY_PUSH(found->list, file);
        else
            buffer_free(&path);
        free(entries[i]);
    }
    free((void *)entries);
    return found->list.count > 0 || FAIL(error, "%s: nothing in this folder can be read; %s",
                                         folder, import_expected().text);
}

static bool add_folder(const char *folder, const char *wanted, const struct import_options *options,
                       struct job_files *files, struct error *error)
{
    struct job_files found = {0};
    bool chosen = list_folder(folder, options, &found, error) &&
                  job_files_choose(&found, wanted, folder, error);

    FOR_EACH(file, found.list)
        ARRAY_PUSH(files->list, *file);
    if (!files->other_jobs.size)
        buffer_add_text(&files->other_jobs, buffer_text(&found.other_jobs));
    found.list.count = 0;
    job_files_free(&found);
    return chosen;
}

bool files_choose(char *const *paths, size_t count, const char *wanted,
                  const struct import_options *options, struct job_files *files,
                  struct error *error)
{
    bool passed_over = false;
    int64_t earliest = TIME_MAX; /* of the recordings */

    *files = (struct job_files){0};
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode)) {
            if (!add_folder(paths[i], wanted, options, files, error))
                return false;
            continue;
        }
        struct job_file file = {.path = paths[i]};
        glance_at(&file, options, count > 1 || wanted);
        if (wanted && job_is_recording(&file.job) && !job_is_named(&file.job, wanted)) {
            passed_over = true;
            continue;
        }
        file.path = memory_checked(strdup(paths[i]));
        ARRAY_PUSH(files->list, file);
    }
    FOR_EACH(file, files->list)
        earliest = job_is_recording(&file->job) ? MIN(earliest, file->job.start) : earliest;
    if (passed_over && earliest == TIME_MAX)
        return FAIL(error, "there is no job '%s' in these files", wanted);
    return job_files_arrange(files) <= 1 || earliest == TIME_MAX ||
           are_one_job(files, wanted != NULL, earliest, options, error);
}
