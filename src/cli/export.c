#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/inputs.h"
#include "cli/progress.h"
#include "export/chrome.h"
#include "export/csv.h"
#include "export/otf2.h"
#include "export/sqlite.h"
#include "model/job.h"
#include "store/writer.h"

static const char help[] = "Usage: gpuwhy export [OPTION]... PATH... -o FILE\n"
                           "Writes whatever 'analyze' reads, all ranks on one clock, in the format "
                           "that FILE's name says:\n"
                           "  .json, .json.gz   Chrome's, for Perfetto\n"
                           "  .otf2             for Vampir\n"
                           "  .sqlite, .csv     for your own queries\n"
                           "  .gpuwhy           one recording\n";

struct request {
    struct source *source;
    const char *path;
    bool overwrite;
    struct staging staging;
};

/* Faults in the input are told now,
 * since most formats have no place for them. */
static void relay_fact(struct sink *sink, const struct fact *original)
{
    struct fact fact = *original;

    if (fact.kind == FACT_JOB)
        job_mark_as_export(&fact.job);
    if (fact.kind == FACT_NOTE &&
        (text_equal(fact.note.code, "damaged") || text_after(fact.note.code, "bad-") ||
         text_equal(fact.note.code, "other-jobs")))
        cli_warn("%s", fact.note.text);
    if (fact.kind != FACT_NOTE || !text_equal(fact.note.code, "other-jobs"))
        sink_fact(((struct tee *)sink)->first, &fact);
}

static bool play(struct request *request, struct sink *writer, struct error *error)
{
    struct sink nowhere = {0};
    struct tee relay = sink_tee(writer, &nowhere);

    relay.sink.fact = relay_fact;
    return source_replay(request->source, &relay.sink, error);
}

static bool export_stream(struct request *request, struct error *error)
{
    bool gzipped = text_has_extension(request->path, ".gz");
    void (*close_writer)(struct sink *) = chrome_writer_close;
    struct output output;
    struct sink *writer;

    staging_open(&request->staging, &output);
    if (!output_check(&output, error))
        return false;
    if (text_has_extension(request->path, ".csv")) {
        writer = csv_writer_new(&output, true);
        close_writer = csv_writer_close;
    } else if (text_has_extension(request->path, ".gpuwhy")) {
        writer = store_writer_new(&output);
        close_writer = store_writer_close;
    } else {
        writer = chrome_writer_new(&output, gzipped);
    }
    bool played = play(request, writer, error);
    close_writer(writer);
    output_close(&output);
    return played && output_check(&output, error);
}

static sqlite3 *fill_database(struct request *request, const char *path, struct error *error)
{
    struct sink *writer = sqlite_writer_new(path);
    struct error failure;
    bool played = play(request, writer, error);
    sqlite3 *database = sqlite_writer_close(writer, &failure);

    if (played && !database)
        error_set(error, "cannot write %s: %s", *path ? request->path : "a working copy in TMPDIR",
                  failure.message);
    if (!played)
        sqlite3_close(database);
    return played ? database : NULL;
}

static bool export_sqlite(struct request *request, struct error *error)
{
    sqlite3 *database = fill_database(request, request->staging.path, error);

    sqlite3_close(database);
    return database != NULL;
}

static int is_otf2_part(const struct dirent *entry)
{
    const char *rest = entry->d_name + strspn(entry->d_name, "0123456789");
    return rest > entry->d_name && (text_equal(rest, ".evt") || text_equal(rest, ".def"));
}

static void remove_otf2_folder(const char *folder)
{
    struct dirent **entries = NULL;
    char path[2 * PATH_MAX];

    for (int count = scandir(folder, &entries, is_otf2_part, NULL); count-- > 0;
         free(entries[count])) {
        TEXT_FORMAT(path, "%s/%s", folder, entries[count]->d_name);
        unlink(path);
    }
    free((void *)entries);
    rmdir(folder);
}

/* An archive is three things. A folder is only taken for part of one if its other two are there. */
static bool export_otf2(struct request *request, struct error *error)
{
    char folder[PATH_MAX], definitions[PATH_MAX + 8];
    struct error cause;

    if (!otf2_is_available)
        return otf2_write(NULL, request->path, error);
    TEXT_FORMAT(folder, "%.*s", (int)(strlen(request->path) - strlen(".otf2")), request->path);
    TEXT_FORMAT(definitions, "%s.def", folder);
    if (access(folder, F_OK) == 0 &&
        (access(request->path, F_OK) != 0 || access(definitions, F_OK) != 0))
        return FAIL(
            error,
            "cannot write %s: OTF2 needs the name %s for a folder of its own; choose another",
            request->path, folder);
    sqlite3 *database = fill_database(request, "", error);
    bool written = database && (otf2_write(database, request->staging.path, &cause) ||
                                FAIL(error, "cannot write %s: %s", request->path, cause.message));
    sqlite3_close(database);
    if (written && request->overwrite)
        remove_otf2_folder(folder);
    return written;
}

static const struct format {
    const char *extension;
    bool (*export)(struct request *request, struct error *error);
} formats[] = {
    {".json", export_stream},   {".json.gz", export_stream}, {".csv", export_stream},
    {".gpuwhy", export_stream}, {".sqlite", export_sqlite},  {".otf2", export_otf2},
};

static bool open_inputs(struct request *request, char *const *paths, size_t count,
                        const struct input_options *inputs, struct error *error)
{
    request->source = inputs_open(paths, count, inputs, error);
    if (!request->source)
        return false;
    source_limit_mode(request->source, &request->staging);
    return !source_has_file(request->source, request->path) ||
           FAIL(error, "%s is one of the inputs; choose another name", request->path);
}

int export_main(int argc, char **argv)
{
    struct input_options inputs = inputs_defaults();
    struct request request = {0};
    const struct option_row options[] = {
        {"-o, --output FILE", "what to write", .text = &request.path},
        THREADS_OPTION(inputs),
        INPUT_OPTIONS(inputs),
        OVERWRITE_OPTION(request.overwrite),
    };
    char **paths = options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)});
    const struct format *format = formats;
    struct error error;

    inputs_check(&inputs);
    inputs.causal = true;
    if (!*paths || !request.path)
        cli_usage_error(
            "export needs something to read and -o FILE, as in: gpuwhy export . -o trace.json");
    while (format < formats + LENGTH(formats) &&
           !text_has_extension(request.path, format->extension))
        format++;
    if (format == formats + LENGTH(formats))
        cli_usage_error("-o takes a name that ends in .json, .json.gz, .otf2, .sqlite, .csv or "
                        ".gpuwhy, not '%s'",
                        request.path);

    bool written = staging_begin(&request.staging, request.path, &error) &&
                   open_inputs(&request, paths, cli_count_words(paths), &inputs, &error) &&
                   format->export(&request, &error);
    bool exported = cli_commit(&request.staging, written, request.overwrite, &error);
    source_close(request.source);
    progress_line_clear();
    if (!exported)
        cli_warn("%s", error.message);
    return exported ? EXIT_SUCCESS : EXIT_FAILURE;
}
