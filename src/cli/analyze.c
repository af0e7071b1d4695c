#include <math.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "report/chart.h"
#include "report/event_list.h"
#include "report/html/report.h"
#include "report/json.h"
#include "report/text.h"

static const char help[] =
    "Usage: gpuwhy analyze [OPTION]... PATH...\n"
    "Summarises recordings, logs from nvidia-smi, gpu_monitor or HWEnergyTracer, nsys SQLite\n"
    "exports, PyTorch and Chrome traces, or a folder of them. Files may be gzipped; '-' is\n"
    "standard input.\n";

struct request {
    char *const *words; /* the whole command line */
    char *const *paths;
    size_t path_count;
    const char *picture;
    bool as_html; /* the picture is the report */
    int fail_on;  /* a severity, or one above them all */
    bool json;
    const char *csv; /* the table to print */
    bool events;
    size_t top; /* if one was given */
    struct table_options tables;
    struct input_options inputs;
    struct common_options common;
};

static int parse_severity(const char *word)
{
    for (enum severity severity = SEVERITY_INFO; severity <= SEVERITY_ERROR; severity++) {
        if (text_equal(word, severity_name(severity)))
            return (int)severity;
    }
    cli_usage_error("--fail-on takes info, warning or error, not '%s'", word);
}

static struct work_units parse_units(struct option_values *values)
{
    struct work_units units = {0};

    FOR_EACH(value, values->list) {
        const char *equals = strchr(*value, '=');
        char *end;
        if (!equals || equals == *value || !equals[1])
            cli_usage_error("--per takes NAME=COUNT, such as sample=50000; not '%s'", *value);
        double count = strtod(equals + 1, &end);
        if (!*end && !(isfinite(count) && count > 0))
            cli_usage_error("--per takes a count above 0, not '%s'", equals + 1);
        ARRAY_PUSH(units.list,
                   (struct work_unit){.range = *end ? equals + 1 : NULL, .count = count});
        TEXT_FORMAT(units.list.at[units.list.count - 1].name, "%.*s", (int)(equals - *value),
                    *value);
    }
    free((void *)values->list.at);
    return units;
}

static struct request parse(int argc, char **argv)
{
    struct request request = {.words = argv,
                              .tables = cli_tables(STDOUT_FILENO),
                              .inputs = inputs_defaults(),
                              .common = cli_defaults()};
    const char *fail_on = NULL;
    struct option_values units = {0};
    bool has_top = false;
    const struct option_row options[] = {
        {"-o, --output FILE", "also write a report to explore (.html), or a .png, .svg or .pdf",
         .text = &request.picture},
        {"--fail-on SEVERITY",
         "exit with 1 if there is an info, warning or error finding, or worse", .text = &fail_on},
        JSON_OPTION(request.json),
        {"--csv TABLE", "print one table of the JSON, such as kernels or steps, as CSV",
         .text = &request.csv},
        {"--per NAME=COUNT",
         "add the rate and the joules of each unit of work, such as token=1e6;\nCOUNT may name a "
         "range, for the sum of its payloads",
         .values = &units},
        TOP_OPTION(request.tables, has_top),
        {"--events", "list the events in time order, in place of the tables",
         .flag = &request.events},
        STEP_OPTIONS(request.inputs),
        THREADS_OPTION(request.inputs),
        INPUT_OPTIONS(request.inputs),
        COMMON_OPTIONS(request.common),
    };

    request.paths = inputs_find_recordings(
        options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)}));
    request.path_count = cli_count_words(request.paths);
    request.top = has_top ? request.tables.top : 0;
    request.fail_on = fail_on ? parse_severity(fail_on) : SEVERITY_ERROR + 1;
    request.inputs.causal = request.events;
    inputs_check(&request.inputs);
    if (request.csv && (request.json || request.events))
        cli_usage_error("--csv cannot be given with --json or --events");
    request.inputs.units = parse_units(&units);
    if (request.path_count == 0)
        cli_usage_error("analyze needs a recording, a log or a folder");
    request.as_html = request.picture && text_has_extension(request.picture, ".html");
    request.inputs.keeps_evidence = request.as_html;
    if (request.picture && !request.as_html && canvas_format_for(request.picture) == PICTURE_NONE)
        cli_usage_error("-o takes a name that ends in .html, .png, .svg or .pdf, not '%s'",
                        request.picture);
    return request;
}

/* What is gathered beside the summary. */
struct extras {
    const struct source *source;
    struct chart_series *charts;
    struct html *html;
    struct event_listing listing;
};

static bool save_picture(const struct request *request, const struct result *result,
                         struct extras *extras, struct error *error)
{
    struct buffer bytes = {0};
    struct staging staging = {0};
    bool drawn = request->as_html || chart_draw(result, extras->charts,
                                                canvas_format_for(request->picture), &bytes, error);

    if (request->as_html)
        html_add_page(extras->html, result, request->common.tariff, false, &bytes);
    bool staged = drawn && staging_begin(&staging, request->picture, error);
    source_limit_mode(extras->source, &staging);
    bool written = staged && cli_write(&staging, &bytes, error);
    buffer_free(&bytes);
    return cli_commit(&staging, written, request->common.overwrite, error);
}

static void add_last_line(const struct request *request, const struct result *result,
                          struct buffer *out)
{
    struct buffer line = {0};

    if (request->picture) {
        buffer_printf(&line, "The %s is in %s", request->as_html ? "report" : "picture",
                      request->picture);
    } else {
        buffer_add_text(&line, result->events.count
                                   ? "For a timeline: gpuwhy analyze -o report.html"
                                   : "For a picture: gpuwhy analyze -o report.png");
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

static void add_text(const struct request *request, const struct result *result,
                     const struct event_listing *listing, struct buffer *out)
{
    report_text(result, request->common.tariff, NULL, out);
    if (listing)
        event_list_add(result, listing, request->tables.width, out);
    else
        tables_add(result, &request->tables, out);
}

/* A rule that should have judged the job, and had nothing to go by, is no pass. */
static bool passes(const struct findings *findings, int fail_on)
{
    bool has_passed = true;

    FOR_EACH(finding, findings->list) {
        if ((int)finding->severity >= fail_on) {
            cli_warn("failing, as --fail-on asks, because of %s", finding->id);
            has_passed = false;
            break;
        }
    }
    FOR_EACH(outcome, findings->outcomes) {
        if (outcome->shortfall == SHORTFALL_TOTAL && (int)outcome->severity >= fail_on) {
            cli_warn(
                "failing, as --fail-on asks, because of a lack of evidence: could not judge %s",
                outcome->unjudged);
            return false;
        }
    }
    return has_passed;
}

static int report(const struct request *request, const struct result *result, struct extras *extras)
{
    const struct event_listing *listing = request->events ? &extras->listing : NULL;
    struct buffer out = {0};
    struct error error;
    bool saved = !request->picture || save_picture(request, result, extras, &error);

    if (request->json || request->csv)
        report_json(result,
                    &(struct json_options){request->common.tariff, request->top, listing,
                                           request->inputs.selection_text},
                    &out);
    else
        add_text(request, result, listing, &out);
    if (!request->json && !request->csv && saved)
        add_last_line(request, result, &out);
    int status = request->csv ? cli_print_csv(&out, request->csv) : cli_print(out.data, out.size);
    buffer_free(&out);
    if (!saved)
        cli_warn("%s", error.message);
    return passes(&result->findings, request->fail_on) && saved ? status : EXIT_FAILURE;
}

int analyze_main(int argc, char **argv)
{
    struct request request = parse(argc, argv);
    struct error error;
    struct source *source = inputs_open(request.paths, request.path_count, &request.inputs, &error);
    struct extras extras = {
        .source = source, .charts = chart_series_new(chart_metrics()), .html = html_new(NULL)};
    struct sink unwanted = {0};
    struct tee both = sink_tee(request.as_html   ? html_sink(extras.html)
                               : request.picture ? chart_series_sink(extras.charts)
                                                 : &unwanted,
                               request.events ? &extras.listing.sink : &unwanted);
    int status = EXIT_FAILURE;

    event_listing_init(&extras.listing,
                       request.top ? MIN(request.top, EVENT_LISTING_MAX) : EVENT_LISTING_MAX);
    if (!request.as_html && !request.events)
        both.sink.events = NULL;
    struct result *result =
        source ? inputs_analyze(source, &request.inputs, &both.sink, &error) : NULL;
    if (result) {
        event_listing_finish(&extras.listing);
        status = report(&request, result, &extras);
    } else {
        cli_warn("%s", error.message);
    }
    source_close(source);
    step_selection_free(&request.inputs.selected_steps);
    free(request.inputs.units.list.at);
    event_listing_free(&extras.listing);
    chart_series_free(extras.charts);
    html_free(extras.html);
    result_free(result);
    return status;
}
