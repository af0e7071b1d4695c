#include <unistd.h>

#include "base/text.h"
#include "cli/inputs.h"
#include "report/comparison/comparison.h"
#include "report/comparison/gate_report.h"
#include "report/comparison/saved_analysis.h"
#include "source/saved.h"

static const char help[] =
    "Usage: gpuwhy diff [OPTION]... BEFORE AFTER\n"
    "Says how the time and energy changed, and which causes and kernels explain that. Each is\n"
    "anything that analyze reads, or what analyze --json printed.\n";

/* What a compared job points into: one or the other. */
struct loaded {
    struct result *result;
    struct saved_analysis saved;
    struct source *source; /* of the result; kept only for a page's file mode */
};

static bool load(char *path, struct input_options wanted, bool keeps_source, struct loaded *loaded,
                 struct compared_job *job, struct error *error)
{
    struct source_options shown = inputs_show_progress(&wanted);
    struct source *source = NULL;
    struct buffer json = {0};
    bool done = saved_read_or_open(path, &shown, &json, &source, error);

    if (done && !source)
        done = saved_analysis_read(path, buffer_text(&json), &loaded->saved, job, error);
    else if (done)
        done = inputs_select(source, &wanted, error) &&
               (loaded->result = inputs_analyze(source, &wanted, NULL, error));
    if (loaded->result)
        *job = side_of_result(loaded->result);
    if (keeps_source)
        loaded->source = source;
    else
        source_close(source);
    buffer_free(&json);
    step_selection_free(&wanted.selected_steps);
    return done;
}

/* The options do not apply to a saved analysis, which must have been made with the same. */
static bool check_selections(char *const *paths, const struct loaded loaded[SIDES],
                             const char *given, struct error *error)
{
    const char *chosen[SIDES];

    for (enum side side = BEFORE; side < SIDES; side++)
        chosen[side] = loaded[side].result ? given : loaded[side].saved.selection;
    enum side saved = loaded[BEFORE].result ? AFTER : BEFORE,
              other = saved == BEFORE ? AFTER : BEFORE;
    return text_equal(chosen[BEFORE], chosen[AFTER]) ||
           FAIL(
               error,
               "%s was saved for %s, but %s is read for %s. Give analyze and diff the same options",
               paths[saved], *chosen[saved] ? chosen[saved] : "the whole job", paths[other],
               *chosen[other] ? chosen[other] : "the whole job");
}

static struct gate parse_gate(struct option_values *limits)
{
    struct gate gate = {0};
    struct error error;

    FOR_EACH(text, limits->list) {
        if (!gate_parse(&gate, *text, &error))
            cli_usage_error("%s", error.message);
    }
    free((void *)limits->list.at);
    return gate;
}

static void warn_of_checks(const struct gate *gate)
{
    struct buffer line = {0};

    FOR_EACH(check, gate->checks) {
        line.size = 0;
        gate_report_describe(check, &line);
        if (check->outcome != GATE_PASSES)
            cli_warn("%s", buffer_text(&line));
    }
    buffer_free(&line);
}

static bool save_page(const char *name, bool overwrite, char *const *paths,
                      const struct loaded loaded[SIDES], const struct compared_job jobs[SIDES],
                      const struct gate *gate, struct error *error)
{
    struct buffer subject = {0}, page = {0};
    struct staging staging;
    bool staged = staging_begin(&staging, name, error);

    buffer_printf(&subject, "%s → %s", paths[BEFORE], paths[AFTER]);
    comparison_add_page(jobs, gate, buffer_text(&subject), &page);
    for (enum side side = BEFORE; side < SIDES; side++) {
        if (loaded[side].source)
            source_limit_mode(loaded[side].source, &staging);
        else
            staging_limit_mode(&staging, paths[side]);
    }
    bool written = staged && cli_write(&staging, &page, error);
    buffer_free(&subject);
    buffer_free(&page);
    return cli_commit(&staging, written, overwrite, error);
}

static int compare(const struct compared_job jobs[SIDES], struct gate *gate, bool as_json,
                   const struct table_options *tables)
{
    struct buffer out = {0};

    gate_judge(gate, jobs);
    if (as_json)
        comparison_add_json(jobs, gate, tables->top, &out);
    else
        comparison_add_text(jobs, gate, tables, &out);
    int status = cli_print(out.data, out.size);
    buffer_free(&out);
    warn_of_checks(gate);
    return gate_outcome(gate) == GATE_FAILS ? EXIT_FAILURE : status;
}

int diff_main(int argc, char **argv)
{
    struct input_options inputs = inputs_defaults();
    struct table_options tables = cli_tables(STDOUT_FILENO);
    struct option_values limits = {0};
    const char *page = NULL;
    bool json = false, has_top = false, overwrite = false;
    const struct option_row options[] = {
        {"--fail-if LIMITS",
         "exit with 1 if a figure grew past its limit, as in 'step.time>5%';\nalso step.energy, "
         "time and energy, with commas between",
         .values = &limits},
        PAGE_OPTION(page),
        JSON_OPTION(json),
        TOP_OPTION(tables, has_top),
        STEP_OPTIONS(inputs),
        THREADS_OPTION(inputs),
        INPUT_OPTIONS(inputs),
        OVERWRITE_OPTION(overwrite),
    };
    char **paths = options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)});
    struct gate gate = parse_gate(&limits);
    struct loaded loaded[SIDES] = {0};
    struct compared_job jobs[SIDES] = {0};
    struct error error;

    inputs_check(&inputs);
    cli_check_page_name(page);
    if (cli_count_words(paths) != SIDES)
        cli_usage_error("diff needs two recordings, logs or folders: before and after");
    inputs.finds_overlaps = true;
    tables.top = json && !has_top ? 0 : tables.top;

    bool read = load(paths[BEFORE], inputs, page, &loaded[BEFORE], &jobs[BEFORE], &error) &&
                load(paths[AFTER], inputs, page, &loaded[AFTER], &jobs[AFTER], &error) &&
                check_selections(paths, loaded, inputs.selection_text, &error);
    int status = read ? compare(jobs, &gate, json, &tables) : EXIT_FAILURE;
    if (!read || (page && !save_page(page, overwrite, paths, loaded, jobs, &gate, &error))) {
        cli_warn("%s", error.message);
        status = EXIT_FAILURE;
    }
    for (enum side side = BEFORE; side < SIDES; side++) {
        names_free(&jobs[side].gpu_models);
        saved_analysis_free(&loaded[side].saved);
        result_free(loaded[side].result);
        source_close(loaded[side].source);
    }
    free(gate.checks.at);
    return status;
}
