#include <unistd.h>

#include "base/output.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/sources.h"
#include "report/chart.h"
#include "report/event_list.h"
#include "report/json.h"
#include "report/text.h"

static const char help[] =
    "Usage: gpuwhy analyze [OPTION]... PATH...\n"
    "Summarises recordings, logs from nvidia-smi, gpu_monitor or HWEnergyTracer, nsys SQLite "
    "exports,\n"
    "PyTorch and Chrome traces, or a folder of them. Files may be gzipped; '-' is standard "
    "input.\n\n"
    "  -o, --output FILE           also draw a picture: .png, .svg or .pdf\n"
    "      --json                  print JSON instead of text\n"
    "      --top N                 rows in each table (default 10, and all in JSON; 0 for all)\n"
    "      --events                list the events in time order, in place of the "
    "tables\n" SOURCES_HELP;

enum { OPTION_JSON = OPTION_AFTER_SOURCES, OPTION_TOP, OPTION_EVENTS };

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"top", required_argument, NULL, OPTION_TOP},
    {"events", no_argument, NULL, OPTION_EVENTS},
    SOURCES_OPTIONS,
    COMMON_OPTIONS,
};

struct request {
    char *const *words; /* the whole command line */
    char *const *paths;
    size_t path_count;
    const char *picture;
    bool json;
    bool events;
    size_t top; /* if one was given */
    struct table_options tables;
    struct sources_options sources;
    struct common_options common;
};

static struct request parse(int argc, char **argv)
{
    struct command_line line = {argc, argv, ":ho:i:", options, help, cli_defaults()};
    struct request request = {
        .words = argv, .tables = cli_tables(STDOUT_FILENO), .sources.rank = -1};

    for (int option; (option = cli_next_option(&line)) != -1;) {
        if (option == 'o')
            request.picture = optarg;
        else if (option == OPTION_TOP)
            request.top = request.tables.top = cli_count("--top", optarg, 0);
        else if (option == OPTION_EVENTS)
            request.events = request.sources.causal = true;
        else if (!sources_take_option(&request.sources, option))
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

static void add_text(const struct request *request, const struct summary *summary,
                     const struct listing *listing, struct buffer *out)
{
    report_text(summary, request->common.tariff, NULL, out);
    if (listing)
        event_list_add(summary, listing, request->tables.width, out);
    else
        tables_add(summary, &request->tables, out);
}

static int report(const struct request *request, const struct summary *summary,
                  const struct timeline *timeline, const struct listing *listing)
{
    struct buffer out = {0};
    struct error error;
    bool saved = !request->picture || save_picture(request, summary, timeline, &error);

    if (request->json)
        report_json(summary, &(struct json_options){request->common.tariff, request->top, listing},
                    &out);
    else
        add_text(request, summary, listing, &out);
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
    struct sources sources;
    struct listing listing;
    struct sink unwanted = {0};
    struct tee extras = sink_tee(request.picture ? timeline_sink(timeline) : &unwanted,
                                 request.events ? &listing.sink : &unwanted);
    struct tee all = sink_tee(&summary->sink, &extras.sink);
    struct error error;
    int status = EXIT_FAILURE;

    listing_init(&listing, request.top ? MIN(request.top, LISTING_MAX) : LISTING_MAX);
    if (sources_open(&sources, request.paths, request.path_count, &request.sources, &error) &&
        sources_play(&sources, &all.sink, &error)) {
        summary_finish(summary);
        listing_finish(&listing);
        summary_play_busy(summary, timeline_sink(timeline));
        status = report(&request, summary, timeline, request.events ? &listing : NULL);
    } else {
        cli_warn("%s", error.message);
    }
    sources_close(&sources);
    listing_free(&listing);
    timeline_free(timeline);
    summary_free(summary);
    return status;
}
