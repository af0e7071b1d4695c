#include "cli/sources.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/progress.h"
#include "merge/merge.h"
#include "store/reader.h"

struct source {
    char *path;
    char job[sizeof((struct job *)0)->id];
    int64_t start; /* or, if the file has no date, when it was last written */
    bool dated;
};

struct source_list {
    ARRAY(struct source) list;
    struct buffer other_jobs;
};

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

static bool play_file(const char *path, const struct import_options *options, struct sink *sink,
                      struct progress *progress, struct error *error)
{
    struct input input;
    bool played = input_open(&input, path, error);

    progress->input = &input;

    if (played && input.bytes.size == 0)
        played = FAIL(error, "%s: the file is empty; %s", path, import_expected);
    else if (played && store_recognise(input.bytes.data, input.bytes.size))
        played = play_recording(&input, options->start_only, sink, error);
    else if (played)
        played = import_file(&input, options, sink, error);
    progress->input = NULL;
    input_close(&input);
    return played;
}

struct glance {
    struct sink sink;
    struct source *source;
};

static void note_job(struct sink *sink, const struct fact *fact)
{
    struct source *source = ((struct glance *)sink)->source;

    if (fact->kind != FACT_JOB)
        return;
    TEXT_COPY(source->job, *fact->job.id ? fact->job.id : text_basename(source->path));
    source->dated = fact->job.clock == JOB_CLOCK_WALL && fact->job.start != UNKNOWN;
    if (source->dated)
        source->start = fact->job.start;
}

/* Reads just enough to learn whose file it is. A pipe can be read only once, so it is not. */
static bool glance_at(struct source *source, const struct sources_options *options)
{
    struct glance glance = {{.fact = note_job}, source};
    struct import_options start = options->import;
    struct stat status;
    struct error ignored;

    start.start_only = true;
    if (stat(source->path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    source->start = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    return play_file(source->path, &start, &glance.sink, &(struct progress){0}, &ignored);
}

static bool is_job(const struct source *source, const char *wanted)
{
    const char *step = text_after(source->job, wanted);
    return step && (*step == '\0' || *step == '.');
}

static const struct source *choose_job(const struct source_list *found, const char *wanted)
{
    const struct source *newest = NULL;

    FOR_EACH(source, found->list) {
        if ((!wanted || is_job(source, wanted)) && (!newest || source->start > newest->start))
            newest = source;
    }
    return newest;
}

static void name_other_jobs(const struct source_list *found, const char *chosen, struct buffer *out)
{
    enum { NAMED_MAX = 8 };
    size_t count = 0;

    FOR_EACH(source, found->list) {
        const struct source *first = found->list.at;
        while (!text_equal(first->job, source->job))
            first++;
        if (first == source && !text_equal(source->job, chosen) && count++ < NAMED_MAX)
            buffer_printf(out, "%s%s", out->size ? ", " : "", source->job);
    }
    if (count > NAMED_MAX)
        buffer_printf(out, " and %zu more", count - NAMED_MAX);
}

static int is_candidate(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_name[strlen(entry->d_name) - 1] != '~';
}

static bool list_folder(const char *folder, const struct sources_options *options,
                        struct source_list *found, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_candidate, versionsort);

    if (count < 0)
        return FAIL(error, "%s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        struct buffer path = {0};
        buffer_printf(&path, "%s/%s", folder, entries[i]->d_name);
        struct source source = {.path = buffer_text(&path)};
        if (glance_at(&source, options))
            ARRAY_PUSH(found->list, source);
        else
            buffer_free(&path);
        free(entries[i]);
    }
    free((void *)entries);
    return found->list.count > 0 ||
           FAIL(error, "%s: nothing in this folder can be read; %s", folder, import_expected);
}

static bool add_folder(const char *folder, const struct sources_options *options,
                       struct source_list *sources, struct error *error)
{
    struct source_list found = {0};

    if (!list_folder(folder, options, &found, error))
        return false;
    const struct source *chosen = choose_job(&found, options->job);
    name_other_jobs(&found, chosen ? chosen->job : "", &sources->other_jobs);
    if (!chosen)
        error_set(error, "%s: there is no job '%s' here, only %s", folder, options->job,
                  buffer_text(&sources->other_jobs));
    FOR_EACH(source, found.list) {
        if (chosen && text_equal(source->job, chosen->job))
            ARRAY_PUSH(sources->list, *source);
        else
            free(source->path);
    }
    free(found.list.at);
    return chosen != NULL;
}

/* Files with no date come last, and keep the order in which they were named. */
static void sort_by_start(struct source_list *sources)
{
    for (size_t next = 1; next < sources->list.count; next++) {
        struct source *list = sources->list.at, moving = list[next];
        size_t at = next;
        for (; at > 0 && moving.dated && (!list[at - 1].dated || list[at - 1].start > moving.start);
             at--)
            list[at] = list[at - 1];
        list[at] = moving;
    }
}

static bool play_all(struct source_list *sources, const struct sources_options *options,
                     struct sink *sink, struct error *error)
{
    struct progress progress = progress_start(sources->list.count);
    struct excerpt excerpt;
    struct tee tee = sink_tee(excerpt_init(&excerpt, options->excerpt, sink), &progress.sink);
    struct merge *merge = merge_new(&tee.sink);
    bool played = true;

    sort_by_start(sources);
    for (; played && progress.file < progress.files; progress.file++)
        played = play_file(sources->list.at[progress.file].path, &options->import,
                           merge_next(merge), &progress, error);
    progress_end(&progress);
    merge_free(merge);
    excerpt_free(&excerpt);
    if (played && sources->other_jobs.size)
        sink_note(sink, "other-jobs", "This is job %s. The folder also holds %s; --job chooses.",
                  sources->list.at[0].job, buffer_text(&sources->other_jobs));
    return played;
}

bool sources_play(char *const *paths, size_t count, const struct sources_options *options,
                  struct sink *sink, struct error *error)
{
    struct source_list sources = {0};
    bool listed = true;

    for (size_t i = 0; i < count && listed; i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode)) {
            listed = add_folder(paths[i], options, &sources, error);
            continue;
        }
        struct source source = {.path = memory_checked(strdup(paths[i]))};
        if (count > 1)
            glance_at(&source, options);
        ARRAY_PUSH(sources.list, source);
    }
    bool played = listed && play_all(&sources, options, sink, error);

    FOR_EACH(source, sources.list)
        free(source->path);
    free(sources.list.at);
    buffer_free(&sources.other_jobs);
    return played;
}
