#include "base/output.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/sources.h"
#include "report/chart.h"
#include "report/json.h"
#include "report/text.h"

static const char help[] =
    "Usage: gpuwhy analyze [OPTION]... PATH...\n"
    "Summarises recordings, logs from nvidia-smi, gpu_monitor or HWEnergyTracer, or a folder of\n"
    "them. Files may be gzipped; '-' is standard input.\n\n"
    "  -o, --output FILE           also draw a picture: .png, .svg or .pdf\n"
    "      --json                  print JSON instead of text\n"
    "  -i, --interval SECONDS      between the samples of a log that has no times\n"
    "      --columns LIST          the fields of nvidia-smi CSV that has no header; '-' skips one\n"
    "      --gpus N                how many GPUs take turns in a log whose rows name none\n"
    "      --job ID                 which job to take from a folder (default: the newest)\n";

enum { OPTION_JSON = OPTION_OWN, OPTION_COLUMNS, OPTION_GPUS, OPTION_JOB };

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"interval", required_argument, NULL, 'i'},
    {"columns", required_argument, NULL, OPTION_COLUMNS},
    {"gpus", required_argument, NULL, OPTION_GPUS},
    {"job", required_argument, NULL, OPTION_JOB},
    COMMON_OPTIONS,
};

struct request {
    char *const *words; /* the whole command line */
    char *const *paths;
    size_t path_count;
    const char *picture;
    bool json;
    struct sources_options sources;
    struct common_options common;
};

static struct request parse(int argc, char **argv)
{
    struct command_line line = {argc, argv, ":ho:i:", options, help, cli_defaults()};
    struct request request = {.words = argv};

    for (int option; (option = cli_next_option(&line)) != -1;) {
        if (option == 'o')
            request.picture = optarg;
        else if (option == 'i')
            request.sources.import.interval = cli_interval("-i", optarg, SECOND);
        else if (option == OPTION_COLUMNS)
            request.sources.import.columns = optarg;
        else if (option == OPTION_GPUS)
            request.sources.import.gpus = cli_count("--gpus", optarg, 1);
        else if (option == OPTION_JOB)
            request.sources.job = optarg;
        else
            request.json = true;
    }
    if (optind == argc)
        cli_usage_error("analyze needs a recording, a log or a folder");
    if (request.picture && canvas_format_for(request.picture) == PICTURE_NONE)
        cli_usage_error("-o takes a name that ends in .png, .svg or .pdf, not '%s'",
                        request.picture);
    request.paths = argv + optind;
    request.path_count = (size_t)(argc - optind);
    request.common = line.common;
    return request;
}

static bool save_picture(const struct request *request, const struct summary *summary,
                         const struct timeline *timeline, struct error *error)
{
    struct buffer bytes = {0};
    struct output output;
    bool drawn = chart_draw(summary, timeline, canvas_format_for(request->picture), &bytes, error);

    if (drawn) {
        output_open(&output, request->picture, request->common.overwrite);
        output_write(&output, bytes.data, bytes.size);
        output_close(&output);
    }
    buffer_free(&bytes);
    return drawn && output_check(&output, error);
}

static void add_last_line(const struct request *request, struct buffer *out)
{
    struct buffer line = {0};

    if (request->picture) {
        buffer_printf(&line, "The picture is in %s", request->picture);
    } else {
        buffer_add_text(&line, "For a picture: gpuwhy analyze -o report.png");
        for (char *const *word = request->words + 1; *word; word++) {
            buffer_add_char(&line, ' ');
            text_add_shell_word(&line, *word);
        }
    }
    buffer_add_char(out, '\n');
    text_add_printable(out, buffer_text(&line), SIZE_MAX);
    buffer_add_char(out, '\n');
    buffer_free(&line);
}

static int report(const struct request *request, const struct summary *summary,
                  const struct timeline *timeline)
{
    struct buffer out = {0};
    struct error error;
    bool saved = !request->picture || save_picture(request, summary, timeline, &error);

    if (request->json)
        report_json(summary, request->common.tariff, &out);
    else
        report_text(summary, request->common.tariff, NULL, &out);
    if (!request->json && saved)
        add_last_line(request, &out);
    int status = cli_print(out.data, out.size);
    buffer_free(&out);
    if (!saved)
        cli_warn("%s", error.message);
    return saved ? status : EXIT_FAILURE;
}

int analyze_main(int argc, char **argv)
{
    struct request request = parse(argc, argv);
    struct summary *summary = summary_new();
    struct timeline *timeline = timeline_new(chart_metrics());
    struct tee both = sink_tee(&summary->sink, timeline_sink(timeline));
    struct error error;
    int status = EXIT_FAILURE;

    if (sources_play(request.paths, request.path_count, &request.sources,
                     request.picture ? &both.sink : &summary->sink, &error)) {
        summary_finish(summary);
        status = report(&request, summary, timeline);
    } else {
        cli_warn("%s", error.message);
    }
    timeline_free(timeline);
    summary_free(summary);
    return status;
}
