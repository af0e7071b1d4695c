#include "base/text.h"
#include "cli/inputs.h"
#include "cli/progress.h"
#include "export/export_file.h"
#include "model/job.h"
#include "report/folded.h"

static const char help[] =
    "Usage: gpuwhy export [OPTION]... PATH... -o FILE\n"
    "Writes whatever 'analyze' reads, all ranks on one clock, in the format that FILE's name "
    "says:\n"
    "  .json, .json.gz   Chrome's, for Perfetto\n"
    "  .otf2             for Vampir\n"
    "  .sqlite, .csv     for your own queries\n"
    "  .folded           call stacks, for flame graphs\n"
    "  .gpuwhy           one recording\n";

struct request {
    char **paths;
    struct input_options inputs;
    struct staging staging;
};

/* Faults in the input are printed now, since most formats have no place for them. */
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

static struct source *open_inputs(struct request *request, struct error *error)
{
    const char *output = request->staging.name;
    struct source *source =
        inputs_open(request->paths, cli_count_words(request->paths), &request->inputs, error);

    if (source && source_has_file(source, output)) {
        error_set(error, "%s is one of the inputs; choose another name", output);
        source_close(source);
        return NULL;
    }
    if (source)
        source_limit_mode(source, &request->staging);
    return source;
}

static bool replay(void *context, struct sink *writer, struct error *error)
{
    struct sink nowhere = {0};
    struct tee relay = sink_tee(writer, &nowhere);
    struct source *source = open_inputs(context, error);

    relay.sink.fact = relay_fact;
    bool read = source && source_replay(source, &relay.sink, error);
    source_close(source);
    progress_line_clear();
    return read;
}

/* Which stack launched a kernel is known only from the analysis. */
static bool write_folded(struct request *request, struct error *error)
{
    struct source *source = open_inputs(request, error);
    struct result *result = source ? inputs_analyze(source, &request->inputs, NULL, error) : NULL;
    struct buffer text = {0};

    source_close(source);
    progress_line_clear();
    if (!result)
        return false;
    folded_add(&result->accounts.profile, &text);
    bool written = text.size > 0 ? cli_write(&request->staging, &text, error)
                                 : FAIL(error,
                                        "%s has no call stacks. gpuwhy run and profile take "
                                        "them, as does PyTorch's profiler with with_stack=True",
                                        *request->paths);
    buffer_free(&text);
    result_free(result);
    return written;
}

int export_main(int argc, char **argv)
{
    struct request request = {.inputs = inputs_defaults()};
    struct export_request export = {
        .staging = &request.staging, .replay = replay, .context = &request};
    const char *output = NULL;
    bool has_type = false;
    const struct option_row options[] = {
        {"-o, --output FILE", "what to write", .text = &output},
        THREADS_OPTION(request.inputs),
        INPUT_OPTIONS(request.inputs),
        OVERWRITE_OPTION(export.overwrite),
        {"-t, --type FORMAT", .flag = &has_type}, /* nsys export's */
    };
    struct error error;

    request.paths = inputs_find_recordings(
        options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)}));
    if (has_type)
        cli_usage_error("export takes the format from the name, and writes gpuwhy's tables rather "
                        "than nsys's, as in: gpuwhy export report.nsys-rep -o trace.sqlite");
    request.inputs.causal = true;
    inputs_check(&request.inputs);
    if (!*request.paths || !output)
        cli_usage_error(
            "export needs something to read and -o FILE, as in: gpuwhy export . -o trace.json");
    bool is_folded = request.inputs.keeps_stacks = text_has_extension(output, ".folded");
    if (!is_folded && !export_file_has_format(output))
        cli_usage_error("-o takes a name that ends in .json, .json.gz, .otf2, .sqlite, .csv, "
                        ".folded or .gpuwhy, not '%s'",
                        output);

    bool written =
        staging_begin(&request.staging, output, &error) &&
        (is_folded ? write_folded(&request, &error) : export_file_write(&export, &error));
    if (cli_commit(&request.staging, written, export.overwrite, &error))
        return EXIT_SUCCESS;
    cli_warn("%s", error.message);
    return EXIT_FAILURE;
}
