#include "cli/files.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/names.h"
#include "base/text.h"
#include "model/redact.h"
#include "model/validator.h"
#include "store/reader.h"

/* How far apart the hosts of one job may start, where only that says that they are one. */
#define LAUNCH_SPREAD MINUTE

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
        played = FAIL(error, "%s: the file is empty; %s", path, import_expected);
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
    bool done;
};

static void note_job(struct sink *sink, const struct fact *fact)
{
    struct glance *glance = (struct glance *)sink;
    struct job_file *file = glance->file;
    const struct job *job = &fact->job;

    if (fact->kind != FACT_JOB || glance->done)
        return;
    glance->done = true;
    TEXT_COPY(file->job, *job->id ? job->id : text_basename(file->path));
    TEXT_COPY(file->host, job->host);
    file->rank = job->rank;
    file->ranks = job->ranks;
    file->is_recording = text_after(job->format, "gpuwhy ");
    file->dated = job->clock == JOB_CLOCK_WALL && job->start != UNKNOWN;
    if (file->dated)
        file->start = job->start;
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
    file->rank = file->ranks = -1;
    file->is_regular =
        !text_equal(file->path, "-") && stat(file->path, &status) == 0 && S_ISREG(status.st_mode);
    if (!file->is_regular || !look)
        return false;
    file->start = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    return files_play(file->path, &start, &glance.sink, &(struct progress){0}, &ignored);
}

static bool is_job(const struct job_file *file, const char *wanted)
{
    const char *step = text_after(file->job, wanted);
    return step && (*step == '\0' || *step == '.');
}

static const struct job_file *find_newest(const struct job_files *found, const char *wanted)
{
    const struct job_file *newest = NULL;

    FOR_EACH(file, found->list) {
        bool newer =
            !newest || file->start > newest->start ||
            (file->start == newest->start && file->is_recording && !strstr(file->job, "-export"));
        if (newer && (!wanted || is_job(file, wanted)))
            newest = file;
    }
    return newest;
}

/* An id with an '@' is shared only by the ranks of one host. */
static bool may_be_one_job(const struct job_file *a, const struct job_file *b)
{
    return text_equal(a->job, b->job) ||
           (strchr(a->job, '@') && strchr(b->job, '@') && a->ranks == b->ranks &&
            !text_equal(a->host, b->host) && llabs(a->start - b->start) < LAUNCH_SPREAD);
}

/* Of several files that could be one rank, the one that began nearest the anchor is. Sets `group`.
 */
static void mark_job(struct job_files *found, const struct job_file *anchor)
{
    struct map by_rank = {0};

    FOR_EACH(file, found->list) {
        file->group = anchor && may_be_one_job(file, anchor);
        int64_t *place =
            file->group && file->rank >= 0 ? map_reach(&by_rank, (uint64_t)file->rank) : NULL;
        struct job_file *rival = place && *place ? &found->list.at[*place - 1] : NULL;
        if (rival && llabs(rival->start - anchor->start) <= llabs(file->start - anchor->start))
            file->group = false;
        else if (rival)
            rival->group = false;
        if (place && file->group)
            *place = file - found->list.at + 1;
    }
    map_free(&by_rank);
}

static void name_other_jobs(const struct job_files *found, struct buffer *out)
{
    enum { NAMED_MAX = 8 };
    struct names jobs = {0};

    FOR_EACH(file, found->list) {
        if (file->group)
            names_add(&jobs, file->job);
    }
    size_t ours = jobs.list.count;
    FOR_EACH(file, found->list)
        names_add(&jobs, file->job);
    for (size_t i = ours; i < MIN(jobs.list.count, ours + NAMED_MAX); i++)
        buffer_printf(out, "%s%s", out->size ? ", " : "", jobs.list.at[i]);
    if (jobs.list.count > ours + NAMED_MAX)
        buffer_printf(out, " and %zu more", jobs.list.count - ours - NAMED_MAX);
    names_free(&jobs);
}

static int is_candidate(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_name[strlen(entry->d_name) - 1] != '~';
}

static bool list_folder(const char *folder, const struct import_options *options,
                        struct job_files *found, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_candidate, versionsort);

    if (count < 0)
        return FAIL(error, "%s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        struct buffer path = {0};
        buffer_printf(&path, "%s/%s", folder, entries[i]->d_name);
        struct job_file file = {.path = buffer_text(&path)};
        if (glance_at(&file, options, true))
            ARRAY_PUSH(found->list, file);
        else
            buffer_free(&path);
        free(entries[i]);
    }
    free((void *)entries);
    return found->list.count > 0 ||
           FAIL(error, "%s: nothing in this folder can be read; %s", folder, import_expected);
}

static bool add_folder(const char *folder, const char *wanted, const struct import_options *options,
                       struct job_files *files, struct error *error)
{
    struct job_files found = {0};

    if (!list_folder(folder, options, &found, error))
        return false;
    const struct job_file *anchor = find_newest(&found, wanted);
    mark_job(&found, anchor);
    name_other_jobs(&found, &files->other_jobs);
    if (!anchor)
        error_set(error, "%s: there is no job '%s' here, only %s", folder, wanted,
                  buffer_text(&files->other_jobs));
    FOR_EACH(file, found.list) {
        if (file->group)
            ARRAY_PUSH(files->list, *file);
        else
            free(file->path);
    }
    free(found.list.at);
    return anchor != NULL;
}

static bool comes_before(const struct job_file *a, const struct job_file *b)
{
    if (a->group != b->group)
        return a->group < b->group;
    return a->dated && (!b->dated || a->start < b->start);
}

/* A host's files go by their starts, as merging needs. Hosts go by rank, so that messages between
 * neighbours are soon paired. Files with no date come last, in the order in which they were named.
 */
static void put_in_order(struct job_files *files)
{
    struct names hosts = {0};
    ARRAY(int) lowest = {0};

    ARRAY_RESERVE(lowest, files->list.count);
    FOR_EACH(file, files->list) {
        uint32_t host = names_add(&hosts, file->host);
        if (host == lowest.count)
            ARRAY_PUSH(lowest, file->rank);
        lowest.at[host] = MIN(lowest.at[host], file->rank);
    }
    FOR_EACH(file, files->list)
        file->group = *file->host ? MAX(lowest.at[names_find(&hosts, file->host)], 0) : 0;
    for (size_t next = 1; next < files->list.count; next++) {
        struct job_file *list = files->list.at, moving = list[next];
        size_t at = next;
        for (; at > 0 && comes_before(&moving, &list[at - 1]); at--)
            list[at] = list[at - 1];
        list[at] = moving;
    }
    names_free(&hosts);
    free(lowest.at);
}

bool files_choose(char *const *paths, size_t count, const char *wanted,
                  const struct import_options *options, struct job_files *files,
                  struct error *error)
{
    *files = (struct job_files){0};
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode)) {
            if (!add_folder(paths[i], wanted, options, files, error))
                return false;
            continue;
        }
        struct job_file file = {.path = memory_checked(strdup(paths[i]))};
        glance_at(&file, options, count > 1);
        ARRAY_PUSH(files->list, file);
    }
    put_in_order(files);
    return true;
}

void files_free(struct job_files *files)
{
    FOR_EACH(file, files->list)
        free(file->path);
    free(files->list.at);
    buffer_free(&files->other_jobs);
}
